import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spi.text.keywords import Keyword, lines_with
from spi.text.lines import Lines


def matching(keyword, *texts):
    (rows,) = lines_with(
        [Keyword.of(keyword)], Lines(pl.Series(texts, dtype=pl.String), {"gift": 1, "card": 1})
    )
    return sorted(set(rows.tolist()))


@pytest.mark.parametrize(
    "text",
    [
        "a GIIIFT caaard!",
        "g.i.f.t c-a-r-d",
        "g i f t c a r d",
        "gіft саrd",
        "g1ft c@rd",
        "gi\u200bft ｃａｒｄ",
        "giftcard",
    ],
)
def test_a_keyword_is_found_through_disguises(text):
    assert matching("Gift card", "hello", text) == [1]


def test_a_keyword_is_whole_words_of_one_line_and_is_never_shortened():
    assert matching("gift card", "a gift", "card games", "gift cardboard", "regift card") == []
    assert matching("meet", "we met", "let's meeeet", "") == [1]
    assert matching("礼品卡", "请买礼品卡给我", "礼品") == [0]


WORDS = st.lists(st.sampled_from(["red", "green", "tea", "pot", "cup"]), max_size=6)


@given(WORDS.filter(len), st.lists(WORDS, max_size=5))
def test_it_agrees_with_a_plain_search(keyword, lines):
    phrase, texts = " ".join(keyword), [" ".join(line) for line in lines]
    assert matching(phrase, *texts) == [at for at, text in enumerate(texts) if f" {phrase} " in f" {text} "]
