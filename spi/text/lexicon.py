"""A model's words and word pairs, and which of them some lines hold."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spi.text.hashing import MISSING, HashIndex, hashes, pair_hashes
from spi.text.terms import incidence


class Lexicon:
    def __init__(self, terms: pl.Series) -> None:
        """A pair is two words with a space between."""
        first, second = terms.str.splitn(" ", 2).struct.unnest()
        as_word = hashes(first)
        as_pair = pair_hashes(as_word, hashes(second))
        self.size = len(terms)
        self.index = HashIndex(np.where(second.is_null().to_numpy(), as_word, as_pair))

    def matrix(self, distinct: pl.Series, uses: np.ndarray, rows: np.ndarray, count: int) -> csr_array:
        """Return which terms each row holds. Shape: (count, terms).

        `uses` and `rows` have a value for each word, in order: its place in `distinct`, and its row.
        """
        distinct_hashes = hashes(distinct)
        words = self.index.find(distinct_hashes).take(uses)
        used = distinct_hashes.take(uses)
        pairs = self.index.find(pair_hashes(used[:-1], used[1:]))
        known_words = np.flatnonzero(words != MISSING)
        known_pairs = np.flatnonzero((pairs != MISSING) & (rows[1:] == rows[:-1]))
        return incidence(
            np.concatenate([rows.take(known_words), rows.take(known_pairs)]),
            np.concatenate([words.take(known_words), pairs.take(known_pairs)]),
            (count, self.size),
        )


def word_costs(terms: pl.Series, rarity: pl.Series) -> dict[str, float]:
    """Return the rarity of each term that is one word, as `fold` takes it."""
    is_word = ~terms.str.contains(" ", literal=True)
    return dict(zip(terms.filter(is_word).to_list(), rarity.filter(is_word).to_list(), strict=True))
