"""Splits that keep a positive author, their conversations and their counterparts on one side."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from spi.datasets.corpus import Corpus, combine

# In a larger conversation the others are bystanders. Linking them too would join everyone into one circle.
SMALL_CONVERSATION = 4

FOLDS = pl.Schema({"conversation": pl.String, "fold": pl.Int64})


@dataclass(frozen=True)
class Training:
    """A training corpus whose labels have a `fold` too, and the `FOLDS` of its conversations."""

    corpus: Corpus
    folds: pl.DataFrame

    @classmethod
    def deal(cls, corpus: Corpus, count: int) -> Training:
        """Deal the circles round the folds, so that each has positives; the rest fall by hash."""
        members = circles(corpus)
        dealt = members.select("circle").unique().sort(draw("circle", "fold"))
        dealt = dealt.with_columns(fold=pl.int_range(pl.len()) % count)

        def folded(table: pl.DataFrame, by: str) -> pl.DataFrame:
            drawn = (draw(by, "fold") * count).cast(pl.Int64)
            table = table.join(dealt, on="circle", how="left", maintain_order="left")
            return table.with_columns(pl.col("fold").fill_null(drawn))

        labels = corpus.labels.select("author", "positive")
        authors = folded(labels.join(members, on="author", how="left", maintain_order="left"), "author")
        conversations = folded(_units(corpus, members), "unit").select("conversation", "fold")
        return cls(replace(corpus, labels=authors.drop("circle")), conversations)

    def keeping_folds_of(self, other: Training) -> Training:
        """Put the positives of another dealing, and their conversations, back in the folds that they had."""
        theirs = other.corpus.labels.filter("positive")
        conversations = other.folds.join(
            other.corpus.participants().filter("positive"), on="conversation", how="semi"
        )
        labels = self.corpus.labels.update(theirs.select("author", "fold"), on="author")
        return Training(
            replace(self.corpus, labels=labels), self.folds.update(conversations, on="conversation")
        )

    def validation(self) -> Corpus:
        """The first fold, for detectors too slow to cross-validate."""
        return self.corpus.only(self.folds.filter(fold=0)["conversation"])

    def save(self, folder: Path) -> None:
        self.corpus.save(folder)
        self.folds.write_parquet(folder / "folds.parquet")

    @classmethod
    def load(cls, folder: Path) -> Training:
        return cls(Corpus.load(folder), pl.read_parquet(folder / "folds.parquet", glob=False))


def sides(arrivals: list[Corpus], share: float, pinned: pl.DataFrame | None = None) -> pl.DataFrame:
    """Say if each `conversation` is `test`. Arrivals are placed in turn, so a later one moves nothing out."""
    known = Corpus()
    placed = pl.DataFrame(pinned, {"conversation": pl.String, "test": pl.Boolean})
    for arrival in arrivals:
        known = combine([known, replace(arrival, messages=_without_text(arrival.messages))])
        units = _units(known, circles(known)).join(placed, on="conversation", how="left")
        drawn, in_circle = draw("unit", "test"), pl.col("circle").is_not_null()
        # However few the circles are, one of them is tested.
        first = (drawn == drawn.filter(in_circle).min()) & ~(pl.col("test") & in_circle).any()
        side = pl.coalesce("test", pl.col("test").max().over("unit"), (drawn < share) | first.fill_null(False))
        placed = pl.concat([placed, units.select("conversation", test=side)]).unique(
            "conversation", keep="first"
        )
    return placed.sort("conversation")


def carve(arrivals: list[Corpus], share: float, pinned: pl.DataFrame | None = None) -> tuple[Corpus, Corpus]:
    """Split into train and test."""
    whole, placed = combine(arrivals), sides(arrivals, share, pinned)
    test = whole.only(placed.filter("test")["conversation"])
    # Later data can link the sides. What it links to a tested circle is then left out of training.
    participants = whole.participants().join(placed, on="conversation")
    linked = participants.join(circles(test), on="author")["conversation"]
    kept = placed.filter(~pl.col("test"), ~pl.col("conversation").is_in(linked.implode()))
    return whole.only(kept["conversation"]), test


def circles(corpus: Corpus) -> pl.DataFrame:
    """Return each positive author and counterpart with their `circle`, named after its first positive."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    positive = pl.col("positive").fill_null(False)
    close = positive.any().over("conversation") & (
        positive | (pl.len().over("conversation") <= SMALL_CONVERSATION)
    )
    participants = corpus.participants().filter(close)
    conversations, people = (
        participants[column].rank("dense").to_numpy() for column in ("conversation", "author")
    )
    size = len(participants) + 1
    links = coo_array((np.ones(len(participants)), (people, conversations + size)), shape=(2 * size, 2 * size))
    component = pl.Series(connected_components(links, directed=False)[1][people])
    named = participants.with_columns(component=component).select(
        "author", circle=pl.col("author").filter(positive).min().over("component")
    )
    return named.unique()


def _units(corpus: Corpus, members: pl.DataFrame) -> pl.DataFrame:
    """Name what each conversation moves with: a circle, or else all talk among the same people."""
    return (
        corpus.participants()
        .join(members, on="author", how="left")
        .group_by("conversation")
        .agg(
            circle=pl.coalesce(pl.col("circle").filter("positive").min(), pl.col("circle").min()),
            people=pl.col("author").sort().str.join(" "),
        )
        .select("conversation", "circle", unit=pl.coalesce("circle", "people"))
        .sort("conversation")
    )


def _without_text(messages: pl.DataFrame) -> pl.DataFrame:
    return messages.unique(["conversation", "author"]).with_columns(text=pl.lit(""))


def sample_conversations(corpus: Corpus, messages: int, purpose: str) -> pl.Series:
    """Draw whole conversations, at least one, with about this many messages in all."""
    names = corpus.messages.select(pl.col("conversation").unique()).sort(draw("conversation", purpose))
    return names.to_series().head(math.ceil(len(names) * messages / len(corpus.messages)))


def draw(column: str, purpose: str) -> pl.Expr:
    """A number in [0, 1) for each name. Polars' own hash changes between its releases."""

    def draws(names: pl.Series) -> pl.Series:
        digests = (hashlib.sha256(f"{purpose} {name}".encode()).digest()[:6] for name in names)
        return pl.Series([int.from_bytes(digest) / 2**48 for digest in digests], dtype=pl.Float64)

    return pl.col(column).map_batches(draws, pl.Float64, is_elementwise=True)
