"""The words a model knows, in the TF-IDF order of Liu (2018)."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

# Models leave the workspace, so they keep no term that fewer authors than this have used.
MIN_AUTHORS = 5

# The id that opens every message; words follow from 1.
START = 0


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]

    @classmethod
    def fit(cls, texts: pl.DataFrame, min_count: int, max_size: int) -> Vocabulary:
        """Rank the frequent `words` of a table with an `author`, and a `conversation` as the document."""
        documents = texts["conversation"].n_unique()
        inverse_frequency = ((1 + documents) / (1 + pl.col("documents"))).log() + 1
        ranked = (
            texts.lazy()
            .select(pl.col("conversation", "author").hash(), word=pl.col("words").str.split(" "))
            .explode("word")
            .group_by("word")
            .agg(pl.len(), documents=pl.col("conversation").n_unique(), authors=pl.col("author").n_unique())
            .filter(pl.col("word") != "", pl.col("len") >= min_count, pl.col("authors") >= MIN_AUTHORS)
            .sort(pl.col("len") * inverse_frequency, "word", descending=[True, False])
            .head(max_size)
        )
        return cls(ranked.collect()["word"].to_list())

    def encode(self, words: pl.Expr) -> pl.Expr:
        """Return each text as a list of ids. Unknown words are dropped as noise."""
        known = pl.element().cast(pl.Enum(self.words), strict=False).to_physical().cast(pl.Int32) + 1
        return words.str.split(" ").list.eval(known).list.drop_nulls()

    def save(self, path: Path) -> None:
        path.write_text("\n".join(self.words), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Vocabulary:
        return cls(path.read_text(encoding="utf-8").split())
