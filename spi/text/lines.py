"""The words of many lines at once."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spi.text.folding import TOKEN, fold, skeletons
from spi.text.lexicon import Lexicon
from spi.text.terms import expanded, factorised, incidence, shared_terms, term_matrix, uses

GRAM_SIZES = (4, 5, 6)


class Lines:
    """The words of some texts. Work on a word's letters is done once, however often it is used."""

    def __init__(self, texts: pl.Series, rarity: Mapping[str, float]) -> None:
        spans = fold(texts, rarity).str.split(" ")
        distinct_spans, span_of_use = factorised(spans.explode())
        tokens, sizes = _tokens(distinct_spans)
        # Each distinct word as it was spelt, and its skeleton, which disguised spellings share.
        self.spelt, numbers = factorised(tokens)
        self.distinct = skeletons(self.spelt)
        self.count = len(texts)
        # Each use of a word: its line, and its place in `distinct`.
        line_of_span = np.repeat(np.arange(len(texts), dtype=np.int32), _lengths(spans))
        self.rows = np.repeat(line_of_span, sizes.take(span_of_use))
        self.columns = numbers.take(expanded(sizes, span_of_use))

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.bincount(self.rows, minlength=self.count)

    @property
    def readable(self) -> np.ndarray:
        return self.word_counts > 0

    def commonest_first(self) -> pl.Series:
        """Return the spellings in order of use."""
        return self.spelt[np.argsort(-np.bincount(self.columns, minlength=len(self.spelt)), kind="stable")]

    def shared_terms(self, authors: np.ndarray) -> pl.Series:
        """Return the words and pairs that enough authors used. `authors` numbers each line's."""
        spellings, numbers = factorised(self.distinct)
        used = pl.DataFrame({"row": self.rows, "term": numbers[self.columns]})
        follows = pl.col("row") == pl.col("row").shift()
        pairs = used.with_columns(term=pl.col("term").shift() * len(spellings) + pl.col("term")).filter(follows)
        words, both = shared_terms(used, authors), shared_terms(pairs, authors)
        spelt = spellings[both // len(spellings)] + " " + spellings[both % len(spellings)]
        return pl.concat([spellings[words], spelt]).sort()

    def term_matrix(self, lexicon: Lexicon) -> csr_array:
        return lexicon.matrix(self.distinct, self.columns, self.rows, self.count)

    @cached_property
    def words(self) -> csr_array:
        return incidence(self.rows, self.columns, (self.count, len(self.distinct)))

    def only_words(self, wanted: np.ndarray) -> csr_array:
        """Return `words` with the columns emptied that are not `wanted`. This is quick if few are."""
        kept = np.flatnonzero(wanted.take(self.columns))
        return incidence(self.rows[kept], self.columns[kept], (self.count, len(self.distinct)))

    def gram_matrix(self, grams: pl.Series) -> csr_array:
        """Return which distinct words hold each gram. A space marks a word's edge."""
        found = (" " + self.distinct + " ").str.extract_many(grams.to_list() or ["\n"], overlapping=True)
        return term_matrix(uses(found), len(self.distinct), grams)

    def grams_of(self, chosen: np.ndarray) -> pl.Series:
        """Return the grams, whole words among them, that are in at least two of the chosen lines."""
        counts = np.bincount(self.columns[chosen[self.rows]], minlength=len(self.distinct))
        table = pl.DataFrame({"gram": " " + self.distinct + " ", "count": counts}).filter(pl.col("count") > 0)
        starts = table.with_columns(at=pl.int_ranges(pl.col("gram").str.len_chars() - 2)).explode("at")
        pieces = (starts.select(pl.col("gram").str.slice("at", size), "count") for size in GRAM_SIZES)
        totals = pl.concat([table, *pieces]).group_by("gram").sum()
        return totals.filter(pl.col("count") > 1)["gram"].sort()


def _tokens(spans: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Return the spans' words and marks in order, and how many each span has. Most are one plain word."""
    mixed = (~spans.str.contains("^[a-z0-9]+$")).arg_true()
    found = spans.gather(mixed).str.extract_all(TOKEN)
    sizes = np.ones(len(spans), np.int64)
    sizes[mixed.to_numpy()] = _lengths(found)
    in_mixed = np.zeros(len(spans), bool)
    in_mixed[mixed.to_numpy()] = True
    places = np.repeat(np.arange(len(spans)), sizes)
    places[np.repeat(in_mixed, sizes)] = len(spans) + np.arange(sizes[in_mixed].sum())
    return pl.concat([spans, found.explode().drop_nulls()]).gather(places), sizes


def _lengths(lists: pl.Series) -> np.ndarray:
    return lists.list.len().to_numpy().astype(np.int64)
