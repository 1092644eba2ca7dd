import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from spi.text.hashing import MISSING, HashIndex
from spi.text.lexicon import Lexicon
from spi.text.terms import factorised, ranks

# Small numbers all fall in one slot.
HASHES = st.integers(0, 20) | st.integers(0, 2**64 - 1)
WORDS = st.sampled_from(["a", "b", "ab", "ba", "é"])


@given(st.lists(HASHES, unique=True), st.lists(HASHES))
def test_the_index_finds_what_a_list_does(keys, others):
    wanted = [*others, *keys]
    found = HashIndex(np.array(keys, np.uint64)).find(np.array(wanted, np.uint64))
    assert found.tolist() == [keys.index(each) if each in keys else MISSING for each in wanted]


@given(st.lists(st.text(max_size=2)))
def test_values_are_numbered_by_appearance_and_ranked_by_spelling(values):
    distinct, numbers = factorised(pl.Series(values, dtype=pl.String))
    assert distinct.to_list() == list(dict.fromkeys(values))
    assert distinct.gather(numbers).to_list() == values
    assert ranks(pl.Series(values, dtype=pl.String)).tolist() == [
        sorted(set(values)).index(each) for each in values
    ]


@given(
    st.lists(st.lists(WORDS, max_size=5), min_size=1),
    st.sets(st.lists(WORDS, min_size=1, max_size=2).map(" ".join)),
)
def test_a_line_holds_its_words_and_its_own_pairs(lines, terms):
    terms = sorted(terms)
    distinct, uses = factorised(pl.Series([word for line in lines for word in line], dtype=pl.String))
    rows = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    matrix = Lexicon(pl.Series(terms, dtype=pl.String)).matrix(distinct, uses, rows, len(lines))
    assert matrix.toarray().tolist() == [
        [f" {term} " in f" {' '.join(line)} " for term in terms] for line in lines
    ]
