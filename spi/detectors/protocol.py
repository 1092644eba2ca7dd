"""What every detector does."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from spi.datasets.corpus import Corpus
    from spi.datasets.splits import Training
    from spi.settings import Settings

# Scores here are log-odds. A detector may add columns of its own to `POOLED`.
CONVERSATION_ODDS = pl.Schema({"conversation": pl.String, "score": pl.Float64})
POOLED = pl.Schema({"author": pl.String, "score": pl.Float64})


class Findings(NamedTuple):
    """What a detector saw in some whole conversations.

    lines: a score from 0 to 1 for each message, in the order given; null where it could not read.
    conversations: the `CONVERSATION_ODDS`.
    traces: rows with a `conversation` and an `author`, for `pool`. Those of separate calls can be concatenated.
    signals: a column for each signal and a row for each message, if the detector has scored them on its way.
    """

    lines: pl.Series
    conversations: pl.DataFrame
    traces: pl.DataFrame
    signals: pl.DataFrame | None = None


@dataclass(frozen=True)
class Validation:
    """Log-odds `score`s of labelled authors and conversations, each from a model that did not train on it.

    `guessed` has such scores for the unknown authors whom training took as positive. `lines` has the
    scores, from 0 to 1, of the lines of authors who have marked ones. Either may be empty.
    """

    authors: pl.DataFrame
    conversations: pl.DataFrame
    guessed: pl.DataFrame = field(
        default_factory=pl.Schema({"author": pl.String, "score": pl.Float64}).to_frame
    )
    lines: pl.DataFrame = field(
        default_factory=pl.Schema({"positive": pl.Boolean, "score": pl.Float64}).to_frame
    )

    @classmethod
    def of(cls, corpus: Corpus, authors: pl.DataFrame, conversations: pl.DataFrame) -> Validation:
        """Set scores beside the labels. What has a label and no score stays, as unreadable."""

        def beside(labels: pl.DataFrame, scores: pl.DataFrame, key: str) -> pl.DataFrame:
            return (
                labels.select(key, "positive").join(scores.select(key, "score"), on=key, how="left").sort(key)
            )

        return cls(
            beside(corpus.labels, authors, "author"),
            beside(corpus.conversation_labels(), conversations, "conversation"),
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for table in fields(self):
            getattr(self, table.name).write_parquet(folder / f"{table.name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> Validation:
        return cls(*(pl.read_parquet(folder / f"{table.name}.parquet", glob=False) for table in fields(cls)))


class PoolingStep(NamedTuple):
    """`apply` gives the same rows for a whole table as for parts of it that each hold whole `key`s."""

    key: Literal["author", "conversation"]
    apply: Callable[[pl.DataFrame], pl.DataFrame]


class Detector(Protocol):
    @classmethod
    def fit(cls, training: Training, settings: Settings) -> tuple[Self, Validation]: ...

    def score(self, messages: pl.DataFrame) -> Findings:
        """Read whole conversations, given in order."""

    def pool(self, traces: pl.DataFrame) -> pl.DataFrame:
        """Return the `POOLED` score of each author with a readable line."""

    def pooling_steps(self) -> list[PoolingStep]:
        """Return `pool` as steps that a cluster can share out. The last is by author."""

    def save(self, folder: Path) -> None: ...

    @classmethod
    def load(cls, folder: Path) -> Self: ...


class Outlook(NamedTuple):
    """Arrays with one value an author. `score` and `ceiling` are log-odds.

    conversation: the decisive one.
    influence: a number that changes whenever this author may have changed another's score.
    ceiling: the highest score that others could bring about.
    """

    author: np.ndarray
    score: np.ndarray
    conversation: np.ndarray
    influence: np.ndarray
    ceiling: np.ndarray


class Summariser(Protocol):
    """Pools from a bounded summary of each author, whatever their history.

    A detector may have one as `summariser`.
    Traces and summaries are arrays of `record`, whose `conversation` and `author` are whole numbers. A score
    follows from the author's own summary, and those of the people beside them in one decisive conversation.
    """

    @property
    def record(self) -> np.dtype: ...

    def records(self, traces: pl.DataFrame) -> np.ndarray: ...

    def traces(self, records: np.ndarray) -> pl.DataFrame: ...

    def summarise(self, summaries: np.ndarray, removed: np.ndarray, added: np.ndarray) -> np.ndarray:
        """Return the summaries, in order of author, after whole conversations' traces were replaced."""

    def incomplete(self, summaries: np.ndarray) -> np.ndarray:
        """Return the authors whose summaries, as `summarise` gave them, must be made again from every trace."""

    def decisive(self, summaries: np.ndarray) -> np.ndarray:
        """Return each author's record in their decisive conversation."""

    def beside(self, decisive: np.ndarray, traces: np.ndarray) -> np.ndarray:
        """Return those of the decisive conversations' traces that bear on the decisive records."""

    def pool(self, summaries: np.ndarray, beside: np.ndarray) -> Outlook: ...


def strongest(participants: pl.DataFrame) -> pl.DataFrame:
    """Give each conversation the highest `score` that a participant earns in it alone."""
    return participants.group_by("conversation", maintain_order=True).agg(pl.col("score").max())
