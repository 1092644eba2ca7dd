"""Learning from examples and from few labels, without the pipeline around it."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import MARKER, chat, files_holding, pretrained_encoder

from spi.datasets.corpus import Corpus
from spi.datasets.demo import demo_signals
from spi.datasets.examples import EXAMPLES
from spi.datasets.splits import Training
from spi.detectors.evidence.detector import EvidenceDetector
from spi.detectors.signals.distilling import fit_signals
from spi.detectors.signals.encoded import EncodedLines, Words, sample_lines
from spi.detectors.signals.student import SHOWN
from spi.detectors.signals.teacher import Teacher
from spi.detectors.signals.teaching import Teaching
from spi.errors import InputError
from spi.evaluation.metrics import average_precision
from spi.models.fetching import fetch_encoder


def taught(corpus, examples, encoder=None, tokens=500_000):
    sample, words = EncodedLines.of(sample_lines(corpus, tokens), encoder), Words.of(corpus.messages, encoder)
    given = examples.join(sample.lines, on="text", how="anti").with_columns(
        conversation=pl.lit(None, pl.String), ordinary=False
    )
    teacher = Teacher(sample + EncodedLines.of(given.filter(~pl.col("is_keyword")), encoder), words)
    return teacher, Teaching(sample, words, fit_signals(teacher, words, examples))


def examples_of(name, *texts, keyword=False):
    return pl.DataFrame([(name, text, keyword, True, "file", None) for text in texts], EXAMPLES, orient="row")


def ranking_quality(detector, corpus, without=()):
    authors = detector.pool(detector.score(corpus.messages).traces).join(corpus.labels, on="author")
    return average_precision(authors.remove(pl.col("author").is_in(list(without))))


@pytest.fixture(scope="module")
def lesson(corpus):
    return taught(Corpus(corpus.messages), demo_signals())


def test_a_signal_reaches_past_its_examples(lesson):
    texts = [
        "scratch the back and send me the code",
        "my bank card is blocked until friday",
        "nice weather",
        " ",
    ]
    scores = lesson[1].signals.score(pl.Series(texts))
    assert (scores["asks for a code"] >= SHOWN).to_list() == [True, False, False, None]
    assert (scores["money trouble"] >= SHOWN).to_list() == [False, True, False, None]


def test_a_keyword_alone_shows_its_signal_and_nothing_else_does(lesson):
    scores = lesson[1].signals.score(pl.Series(["a v0ucher", "g i f t c a r d", "a gift"]))["gift cards"]
    assert (scores >= SHOWN).to_list() == [True, True, False]


def test_authors_are_ranked_from_examples_alone(lesson, corpus, settings):
    detector, validation = EvidenceDetector.fit(Training.deal(Corpus(corpus.messages), 5), settings, lesson[1])
    assert ranking_quality(detector, corpus) > 0.85
    assert validation.authors.is_empty() and len(validation.guessed)


def test_authors_are_ranked_from_three_positives(corpus, settings):
    known = corpus.labels.filter("positive").tail(3)
    detector, _ = EvidenceDetector.fit(Training.deal(Corpus(corpus.messages, known), 5), settings)
    assert ranking_quality(detector, corpus, without=known["author"]) > 0.8


def test_labels_take_the_weight_from_a_signal_that_misleads(corpus, settings):
    greetings = examples_of("greets", "hey there", "hello", "hi how are you", "hey how is it going")
    teaching = taught(corpus, pl.concat([demo_signals(), greetings]))[1]
    detector, _ = EvidenceDetector.fit(Training.deal(corpus, 5), settings, teaching)
    says = dict(zip(teaching.signals.names, detector.signal_weights, strict=True))
    assert says["greets"] < says["asks for a code"] / 2


@pytest.mark.parametrize("labels", [[], [False, False, False]])
def test_a_tiny_corpus_without_positives_still_ranks_by_keyword(settings, labels):
    messages = chat(("c", "ann", "a voucher please"), ("c", "bob", "no thanks"), ("d", "cy", "hello"))
    known = pl.DataFrame(
        {"author": messages["author"].head(len(labels)), "positive": pl.Series(labels, dtype=pl.Boolean)}
    )
    teaching = taught(Corpus(messages), examples_of("cards", "voucher", keyword=True))[1]
    detector, _ = EvidenceDetector.fit(Training.deal(Corpus(messages, known), 5), settings, teaching)
    assert detector.pool(detector.score(messages).traces).sort("score")["author"][-1] == "chat:ann"


def test_a_model_keeps_no_example_or_keyword_and_scores_without_the_encoders_libraries(
    corpus, settings, tmp_path
):
    secret = [examples_of("a", f"{MARKER} card", f"send the {MARKER}"), examples_of("b", MARKER, keyword=True)]
    detector, _ = EvidenceDetector.fit(Training.deal(corpus, 5), settings, taught(corpus, pl.concat(secret))[1])
    detector.save(tmp_path)
    assert not files_holding(MARKER, tmp_path)
    script = f"""
import pathlib, sys, polars, spi.cli.main, spi.reports.result_files
from spi.detectors import detector_class
detector = detector_class("evidence").load(pathlib.Path({str(tmp_path)!r}))
found = detector.score(polars.DataFrame(dict(conversation="c", author="a", text={MARKER!r})))
heavy = {{"torch", "transformers", "tokenizers", "huggingface_hub"}} & set(sys.modules)
print(found.signals["b"][0] > 0.99, heavy)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True set()"


def test_answers_change_the_questions_and_are_not_asked_again(lesson):
    teacher, own = lesson[0], demo_signals().filter(signal="gift cards")
    texts = teacher.encoded.lines["text"]
    first = texts[teacher.questions(own)[:5]]
    assert first.str.contains("card").all()
    answers = examples_of("gift cards", *first).with_columns(positive=False, origin=pl.lit("asked"))
    assert not set(first) & set(texts[teacher.questions(pl.concat([own, answers]))])


def test_a_sample_keeps_to_its_budget_and_is_rich_in_positives(corpus):
    sample = sample_lines(corpus, 10_000)
    assert 500 < len(sample) < 1500 and sample["text"].is_unique().all()
    assert sample["author"].is_in(corpus.positives.implode()).mean() > 0.3
    assert sample.filter("ordinary")["author"].is_in(corpus.positives.implode()).mean() < 0.15


def test_the_encoder_teaches_words_that_no_example_or_chat_has(corpus):
    from spi.models.encoder import Encoder

    encoder = Encoder(pretrained_encoder())
    fruit = examples_of("fruit", "i ate an apple", "bananas are tasty", "a ripe peach", "some grapes please")
    corpus = replace(corpus, messages=corpus.messages.filter(~pl.col("text").str.contains("(?i)mango|tractor")))
    signals = taught(corpus, fruit, encoder, 15_000)[1].signals
    mango, tractor = signals.score(pl.Series(["mango", "tractor"]))["fruit"]
    assert mango > 2 * tractor
    alone, beside = encoder.encode(["hello"]), encoder.encode(["hello", "a far longer line than that"])
    np.testing.assert_allclose(alone[0], beside[0], atol=0.05)


@pytest.mark.parametrize("name", ["./absent", "empty"])
def test_a_folder_that_is_no_encoder_is_refused_with_the_remedy(tmp_path, name):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="to null to train without"):
        fetch_encoder(name, tmp_path)


@pytest.mark.parametrize("damage", ["renamed", "reshaped"])
def test_encoder_with_mismatched_weights_is_refused(tmp_path, damage):
    from safetensors.torch import load_file, save_file

    from spi.models.encoder import Encoder

    directory = shutil.copytree(pretrained_encoder(), tmp_path / "encoder")
    weights = load_file(directory / "model.safetensors")
    if damage == "renamed":
        weights = {f"student.{name}": weight for name, weight in weights.items()}
    else:
        weights["embeddings.LayerNorm.bias"] = weights["embeddings.LayerNorm.bias"][:5].clone()
    save_file(weights, directory / "model.safetensors")
    with pytest.raises(InputError, match=r"weights do not match.*embeddings\.LayerNorm\.bias"):
        Encoder(directory)
