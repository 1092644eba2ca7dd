"""Messages with their labels, which stay apart so that no feature can see them."""

from dataclasses import dataclass, field, fields
from pathlib import Path

import polars as pl

from spi.readers.messages import SCHEMA

LABELS = pl.Schema({"author": pl.String, "positive": pl.Boolean})
PARTICIPANTS = pl.Schema({"conversation": pl.String, "author": pl.String, "positive": pl.Boolean})
MARKED = pl.Schema({"conversation": pl.String, "line": pl.Int64})


@dataclass(frozen=True)
class Corpus:
    """An author without a row in `labels` is unknown. `marked` lists lines known to be evidence."""

    messages: pl.DataFrame = field(default_factory=SCHEMA.to_frame)
    labels: pl.DataFrame = field(default_factory=LABELS.to_frame)
    marked: pl.DataFrame = field(default_factory=MARKED.to_frame)

    @property
    def positives(self) -> pl.Series:
        return self.labels.filter("positive")["author"]

    def participants(self) -> pl.DataFrame:
        """Return the `PARTICIPANTS`: who takes part in each conversation, with their label or null."""
        participants = self.messages.select("conversation", "author").unique(maintain_order=True)
        return participants.join(self.labels, on="author", how="left", maintain_order="left")

    def conversation_labels(self) -> pl.DataFrame:
        """Positive with any positive author, negative with only negative ones, else absent."""
        positive = pl.col("positive").any(ignore_nulls=False)
        return self.participants().group_by("conversation", maintain_order=True).agg(positive).drop_nulls()

    def line_labels(self, messages: pl.DataFrame) -> pl.DataFrame:
        """Give some messages `positive`: whether each is marked, or null if no line of its author is."""
        is_marked = pl.struct(*MARKED).is_in(self.marked.to_struct().implode())
        return messages.with_columns(positive=pl.when(is_marked.any().over("author")).then(is_marked))

    def only(self, conversations: pl.Series) -> Corpus:
        kept = pl.col("conversation").is_in(conversations.implode())
        messages = self.messages.filter(kept)
        labels = self.labels.join(messages, on="author", how="semi", maintain_order="left")
        return Corpus(messages, labels, self.marked.filter(kept))

    def counts(self) -> dict[str, int]:
        return {
            "conversations": self.messages["conversation"].n_unique(),
            "messages": len(self.messages),
            "authors": self.messages["author"].n_unique(),
            "positives": len(self.positives),
        }

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for table in fields(Corpus):
            getattr(self, table.name).write_parquet(folder / f"{table.name}.parquet")

    @staticmethod
    def load(folder: Path) -> Corpus:
        return Corpus(
            *(pl.read_parquet(folder / f"{table.name}.parquet", glob=False) for table in fields(Corpus))
        )


def combine(parts: list[Corpus]) -> Corpus:
    """Join corpora. An author who is positive in any of them is positive."""
    parts = [Corpus(), *parts]
    labels = pl.concat(part.labels for part in parts).group_by("author").agg(pl.col("positive").any())
    marked = pl.concat(part.marked for part in parts).unique(maintain_order=True)
    return Corpus(pl.concat(part.messages for part in parts), labels.sort("author"), marked)
