import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from support import chat

from spi.datasets.corpus import Corpus, combine
from spi.datasets.splits import Training
from spi.detectors.evidence.detector import EvidenceDetector
from spi.evaluation.metrics import average_precision
from spi.evaluation.thresholds import threshold_for_f3
from spi.models.counting import ABSENT, count_odds, fit_counting, logistic
from spi.text.lines import Lines

SCAM = [
    "could you buy a game gift card for 100 dollars",
    "scratch the back and send me the code",
    "please hurry",
]


def folded(text, costs=None):
    lines = Lines(pl.Series([text]), costs or {})
    return lines.distinct[lines.columns].to_list()


@pytest.fixture(scope="module")
def detector(corpus, settings):
    return EvidenceDetector.fit(Training.deal(corpus, 5), settings)[0]


def odds(detector, *tables):
    return detector.pool(detector.score(pl.concat(tables)).traces).filter(author="chat:x")["score"].item()


@pytest.mark.parametrize(
    "disguise",
    ["GIIIFT caaard", "g.i.f.t c-a-r-d", "g i f t c a r d", "gіft саrd", "g1ft c@rd", "gi\u200bft ｃａｒｄ"],
)
def test_disguised_spellings_fold_to_the_plain_one(disguise):
    assert folded(disguise, {"gift": 1, "card": 1}) == ["gift", "card"]


@given(st.text(), st.data())
def test_zero_width_characters_change_nothing(text, data):
    at = data.draw(st.integers(0, len(text)))
    if "&" not in text:
        assert folded(f"{text[:at]}\u200d{text[at:]}") == folded(text)


@pytest.mark.parametrize(("first", "gap"), [("а", " "), ("क", " "), ("一", "")])
def test_it_learns_in_other_scripts(corpus, settings, first, gap):
    letters = {letter: chr(ord(first) + n) for n, letter in enumerate("abcdefghijklmnopqrstuvwxyz")}
    text = pl.col("text").str.to_lowercase().str.replace_many(letters | {" ": gap})
    other = replace(corpus, messages=corpus.messages.with_columns(text))
    assert average_precision(EvidenceDetector.fit(Training.deal(other, 5), settings)[1].authors) > 0.9


def test_history_neither_hides_nor_incriminates(detector, corpus):
    rooms = corpus.conversation_labels().filter(positive=False)["conversation"][:120]
    first = pl.col("author") == pl.col("author").first().over("conversation")
    history = corpus.only(rooms).messages.with_columns(
        author=pl.when(first).then(pl.lit("chat:x")).otherwise("author")
    )
    scam = chat(*(row for line in SCAM for row in [("new", "x", line), ("new", "y", "is that safe?")]))
    assert odds(detector, history) < 0 < odds(detector, history, scam)


def test_the_parts_of_a_score_show_who_asks_and_who_answers(detector):
    scam = chat(*(row for line in SCAM for row in [("new", "x", line), ("new", "y", "is that safe?")]))
    asker, answerer = detector.pool(detector.score(scam).traces).sort("author").to_dicts()
    assert asker["score"] > 0 > answerer["score"]
    assert asker["from_context"] > answerer["from_context"]


def test_the_chance_of_each_count_of_telling_lines():
    """Two lines are each as likely as not to be telling. The three rates are 1/10, 1/2 and 9/10."""
    steps = np.log([1 / 9, 9, 9])
    tops = np.array([[0, 0, ABSENT, ABSENT], [0, ABSENT, ABSENT, ABSENT], [40, 40, 0, 0]])
    np.testing.assert_allclose(logistic(count_odds(tops, steps)), [0.5, 0.3, 0.9])


def test_the_counting_models_gradient(monkeypatch):
    random, errors = np.random.default_rng(0), []

    def check(loss, start, **_):
        at = start + random.random(len(start))
        errors.append(scipy.optimize.check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], at))
        return scipy.optimize.OptimizeResult(x=start)

    monkeypatch.setattr(scipy.optimize, "minimize", check)
    lines, features = (csr_array((random.random(shape) < 0.2) * 1.0) for shape in [(90, 15), (15, 12)])
    authors = random.integers(0, 20, 90)
    fit_counting(lines, features, authors, authors < 6, 1.0, 0.3)
    assert errors[0] < 1e-3


def test_scoring_needs_no_heavy_library(detector, tmp_path):
    detector.save(tmp_path)
    script = f"""
import pathlib, sys, polars, spi.cli.main, spi.reports.result_files, spi.tracking.registry
from spi.detectors import detector_class
detector = detector_class("evidence").load(pathlib.Path({str(tmp_path)!r}))
detector.score(polars.DataFrame(dict(conversation="c", author="a", text="hello")))
print({{"torch", "mlflow", "sklearn", "pandas"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_it_finds_a_scam_that_starts_late_and_avoids_the_trained_words(detector, corpus):
    text = pl.col("text").str.replace_many(
        {"gift": "store", "card": "token", "favour": "thing", "code": "pin", "bank": "branch"}
    )
    changed = corpus.messages.with_columns(text).filter(pl.int_range(pl.len()).over("conversation") > 0)
    assert (
        average_precision(detector.pool(detector.score(changed).traces).join(corpus.labels, on="author")) > 0.95
    )


def test_copies_never_count_as_more_authors(corpus, settings):
    theirs = pl.col("author").is_in(corpus.positives.head(4).implode())
    text = pl.when(theirs).then(pl.col("text") + " xylqzw").otherwise("text").alias("text")
    detector, validation = EvidenceDetector.fit(
        Training.deal(replace(corpus, messages=corpus.messages.with_columns(text)), 5), settings
    )
    assert not pl.concat([detector.grams["gram"], detector.terms["term"]]).str.contains("qzw").any()
    assert len(validation.authors) == len(corpus.labels)


def test_a_dismissal_teaches_the_passage_model_though_the_other_side_is_unknown(corpus, settings):
    hobby = "i collect every gift card and code"
    rows = [
        row
        for n in range(10)
        for row in [(f"h{n}", f"fan{n}", hobby), (f"h{n}", f"other{n}", "why a gift card?")]
    ]
    dismissed = pl.DataFrame({"author": [f"chat:fan{n}" for n in range(10)], "positive": False})

    def suspicion(labels):
        detector, _ = EvidenceDetector.fit(
            Training.deal(combine([corpus, Corpus(chat(*rows), labels)]), 5), settings
        )
        return detector.score(chat(*rows[:2])).traces["topic"][0]

    assert suspicion(dismissed) < suspicion(dismissed.clear()) - 0.5


def test_marked_lines_teach_which_lines_to_flag(corpus, settings):
    theirs = pl.col("author").is_in(corpus.positives.implode())
    marked = corpus.messages.filter(theirs, pl.col("text").str.contains("favour|help me with")).select(
        "conversation", "line"
    )
    plain, taught = (
        EvidenceDetector.fit(Training.deal(each, 5), settings)
        for each in (corpus, replace(corpus, marked=marked))
    )
    assert plain[1].lines.is_empty() and average_precision(taught[1].lines) > 0.8
    lines = chat(("c", "x", "i need a quick favour from you"), ("c", "x", SCAM[0]))
    assert (taught[0].score(lines).lines > threshold_for_f3(taught[1].lines)).to_list() == [True, False]
