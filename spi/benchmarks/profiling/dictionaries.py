"""Baker's model: a pruned dictionary of proportional weights for each genre and language, and a vote."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array, hstack

from spi.benchmarks.profiling.dataset import TRAITS
from spi.benchmarks.profiling.tokens import tokens
from spi.text.terms import numbered, shared_terms

CLASSES = [label for labels in TRAITS.values() for label in labels]
SPANS = {"gender": slice(0, 2), "age": slice(2, None)}

# Documents are tokenised this many at a time. Between batches the counts are pruned, to bound memory.
BATCH, INTERIM = 20_000, 20_000


@dataclass(frozen=True)
class Dictionaries:
    """`entries` has a `dictionary` and `term` for each row of `weights`, whose columns are `CLASSES`."""

    entries: pl.DataFrame
    weights: np.ndarray

    @classmethod
    def fit(cls, documents: pl.DataFrame, size: int) -> Self:
        entries, weights = [], []
        for names, texts in documents.sort("genre", "language").group_by(
            "genre", "language", maintain_order=True
        ):
            terms, truth = _commonest(texts, size), memberships(texts)
            frequencies = _counts(texts["text"], terms).T @ truth / truth.sum(0).clip(1)
            entries.append(terms.to_frame().with_columns(dictionary=pl.lit(" ".join(names))))
            weights.append(proportional(frequencies))
        return cls(pl.concat(entries), np.vstack(weights))

    def hits(self, texts: pl.Series) -> csr_array:
        """Count each text's tokens in each dictionary, times that dictionary's share of all its hits."""
        terms = self.entries["term"].unique(maintain_order=True)
        counts, places = _counts(texts, terms), numbered(self.entries["term"])
        which = numbered(self.entries["dictionary"])
        blocks = [counts[:, places[which == each]] for each in np.unique(which)]
        total = np.sum([block.sum(1) for block in blocks], axis=0).clip(1)
        return hstack([diags_array(block.sum(1) / total) @ block for block in blocks], format="csr")

    def profile(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Return each `key`'s gender and age: those that most of their texts get."""
        hits = self.hits(documents["text"])
        scores = hits @ self.weights
        votes = documents.select("key").with_columns(
            pl.Series(trait, np.take(TRAITS[trait], scores[:, span].argmax(1))) for trait, span in SPANS.items()
        )
        return votes.filter(hits.sum(1) > 0).group_by("key").agg(pl.col(*TRAITS).mode().sort().first())

    def save(self, folder: Path) -> None:
        self.entries.hstack(pl.DataFrame(self.weights, CLASSES, orient="row")).write_parquet(
            folder / "weights.parquet"
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        table = pl.read_parquet(folder / "weights.parquet", glob=False)
        return cls(table.drop(CLASSES), table.select(CLASSES).to_numpy())


def memberships(documents: pl.DataFrame) -> np.ndarray:
    """Return a column of ones and zeros for each class."""
    tests = ((pl.col(trait) == label).alias(label) for trait, labels in TRAITS.items() for label in labels)
    return documents.select(tests).to_numpy().astype(np.float64)


def proportional(weights: np.ndarray) -> np.ndarray:
    """Make each token's weights for the genders sum to one, and likewise for the ages."""
    parts = (weights[:, span].clip(0) for span in SPANS.values())
    return np.hstack([part / part.sum(1, keepdims=True).clip(1e-12) for part in parts])


def _commonest(texts: pl.DataFrame, size: int) -> pl.Series:
    def pruned(counts: pl.DataFrame, most: int) -> pl.DataFrame:
        totals = counts.group_by("kind", "term").sum().sort("len", "term", descending=True)
        return totals.filter(pl.int_range(pl.len()).over("kind") < most)

    counts = pl.DataFrame()
    for batch in texts.iter_slices(BATCH):
        counts = pruned(counts.vstack(tokens(batch["text"]).group_by("kind", "term").len()), max(INTERIM, size))
    terms = pruned(counts, size)["term"]
    rows, columns = _counts(texts["text"], terms).nonzero()
    return shared_terms(pl.DataFrame({"row": rows, "term": terms[columns]}), numbered(texts["key"]))


def _counts(texts: pl.Series, terms: pl.Series) -> csr_array:
    columns = terms.to_frame().with_row_index("column")
    used = pl.concat(
        tokens(texts[at : at + BATCH]).join(columns, on="term").select(pl.col("row") + at, "column")
        for at in range(0, len(texts), BATCH)
    )
    return csr_array((np.ones(len(used)), used.cast(pl.Int32).to_numpy().T), (len(texts), len(terms)))
