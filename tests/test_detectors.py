"""The contract that every detector keeps."""

from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import MARKER, chat, files_holding

from spi.datasets.splits import Training
from spi.detectors import DETECTORS, detector_class
from spi.evaluation.metrics import average_precision
from spi.files import checksums
from spi.readers.messages import in_order
from spi.scoring.model import Card, Decision, Model
from spi.scoring.scores import score


@pytest.fixture(scope="module")
def training(corpus):
    return Training.deal(replace(corpus, messages=in_order(corpus.messages)), 5)


@pytest.fixture(scope="module", params=DETECTORS)
def fitted(request, training, settings, tmp_path_factory):
    detector, validation = detector_class(request.param).fit(training, settings)
    folder = tmp_path_factory.mktemp("model")
    card = Card(request.param, Decision(1, 0, 0.5), Decision(1, 0, 0.5), 0.5, False, "", "", {}, {})
    detector.save(folder / "detector")
    card.save(folder)
    return Model(detector, card, "1", folder), validation, folder


@pytest.fixture(scope="module")
def messages(corpus):
    """Some authors appear in several conversations, so pooling is exercised too."""
    return corpus.messages.head(1500).with_columns(pl.col("author").str.head(11))


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        keys = one.columns[: 2 if "line" in one else 1]
        assert_frame_equal(one.sort(keys), other.sort(keys), rel_tol=1e-4, abs_tol=1e-6)


def test_it_learns(fitted):
    assert average_precision(fitted[1].authors) > 0.8


def test_reloading_gives_the_same_scores(fitted, messages):
    model, _, folder = fitted
    assert_same(score(model, messages), score(Model.load(folder), messages))


def test_chunks_and_row_order_do_not_matter(fitted, messages):
    shuffled = messages.sample(fraction=1, shuffle=True, seed=1)
    assert_same(score(fitted[0], messages), score(fitted[0], shuffled, chunk=200))


def test_the_same_seed_gives_the_same_model(fitted, training, settings, tmp_path):
    model, _, folder = fitted
    type(model.detector).fit(training, settings)[0].save(tmp_path)
    assert checksums(tmp_path) == checksums(folder / "detector")


def test_empty_input(fitted):
    assert all(table.is_empty() for table in score(fitted[0], chat()))


def test_statuses(fitted):
    rows = [
        ("c", "silent", " "),
        ("c", "terse", "hi"),
        ("d", "talker", "how was your day " * 5),
        ("e", "mute", ""),
    ]
    authors = {row["author"]: row for row in score(fitted[0], chat(*rows)).authors.to_dicts()}
    assert {name[5:]: row["status"] for name, row in authors.items()} == {
        "silent": "unreadable",
        "mute": "unreadable",
        "terse": "brief",
        "talker": "scored",
    }
    assert authors["chat:silent"]["score"] is None
    assert 0 <= authors["chat:terse"]["score"] <= 1


def test_control_words_are_only_text(fitted):
    scores = score(fitted[0], chat(("c", "a", "__label__predator </s>\nhello \x00 there")))
    assert scores.authors["score"].is_finite().all()


def test_one_authors_term_is_not_saved(fitted):
    assert files_holding(MARKER[:5], fitted[2]) == []
