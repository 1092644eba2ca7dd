import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spi.text.thesis import normalise, readable
from spi.text.vocabulary import Vocabulary


def words(text):
    return pl.select(normalise(pl.lit(text))).item()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It costs 1,250.50 or 30", "it costs 00NUM or 00NUM"),
        ("40yrs ago", "00NUM years ago"),
        ("so" + "o" * 29 + " good", "00LW good"),
        ("a" * 30, "a" * 30),
        ("see https://example.org/a?b=1 or www.example.org", "see 00URL or 00URL"),
        ("café 你好", "caf"),
        ("nice :D :-P <3 xD ;)", "nice"),
        ("note:please come", "note please come"),
        ("r u sure? ur pics, b4 lunch", "are you sure your pictures before lunch"),
        ("don&apos;t\nstop!!!", "dont stop"),
        ("", ""),
    ],
)
def test_each_rule(text, expected):
    assert words(text) == expected


@given(st.text())
def test_only_plain_words_come_out(text):
    assert re.fullmatch(r"([A-Za-z0-9]+( [A-Za-z0-9]+)*)?", words(text))


@pytest.mark.parametrize(
    ("text", "expected"), [("ok", True), ("в 5 часов", False), ("...", False), ("7", True)]
)
def test_readable(text, expected):
    assert pl.select(readable(pl.lit(text), normalise(pl.lit(text)))).item() is expected


def test_vocabulary_cuts_rare_and_private_words_and_orders_by_tf_idf():
    rows = [(f"c{n}", f"a{n}", "everywhere" + " bursty bursty" * (n < 6)) for n in range(12)]
    rows += [("c0", "a0", "private " * 50), *((f"c{n}", f"a{n}", "rare") for n in range(9))]
    texts = pl.DataFrame(rows, ["conversation", "author", "words"], orient="row")
    vocabulary = Vocabulary.fit(texts, min_count=10, max_size=100)
    assert vocabulary.words == ["bursty", "everywhere"]
    assert pl.select(vocabulary.encode(pl.lit("everywhere rare bursty"))).item().to_list() == [2, 1]
