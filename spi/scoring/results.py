"""The scores of more messages than memory holds. Tables wait on disk, and only the flagged are taken out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from spi.evaluation.thresholds import threshold_for_budget
from spi.files import scratch
from spi.readers.messages import in_order
from spi.scoring.in_force import with_threshold
from spi.scoring.model import Model
from spi.scoring.scores import Examined, Scores, rank, tallied

# Lines are kept in memory up to this many.
HELD = 500_000


class Results(NamedTuple):
    """The tables of `Scores`, unread. `lines` gives those of some people's conversations or, for None, all."""

    authors: pl.LazyFrame
    conversations: pl.LazyFrame
    lines: Callable[[pl.Series | None], pl.LazyFrame]

    @classmethod
    def of(cls, authors: pl.DataFrame, conversations: pl.DataFrame, lines: pl.LazyFrame) -> Results:
        return cls(authors.lazy(), conversations.lazy(), lambda people: conversations_of(people, lines))

    def around_flagged(self) -> Scores:
        """Return the conversations of the flagged authors, their lines, and everyone in them."""
        flagged = self.authors.filter("flagged").select("author").collect().to_series()
        lines = in_order(self.lines(flagged).collect())
        people = pl.concat([flagged, *(lines[name] for name in ("author", "to") if name in lines)]).unique()
        return Scores(
            self.authors.filter(pl.col("author").is_in(people.implode())).collect(),
            self.conversations.filter(
                pl.col("conversation").is_in(lines["conversation"].unique().implode())
            ).collect(),
            lines,
        )

    def including(self, empty: set[str]) -> Results:
        """List the conversations that had no message too."""
        if not empty:
            return self
        listed = self.conversations.filter(pl.col("conversation").is_in(list(empty))).collect()["conversation"]
        rows = pl.Series("conversation", sorted(empty - set(listed)), pl.String).to_frame().lazy()
        rows = rows.with_columns(flagged=False, messages=pl.lit(0, pl.UInt32))
        return self._replace(conversations=pl.concat([self.conversations, rows], how="diagonal"))


def conversations_of(people: pl.Series | None, lines: pl.LazyFrame) -> pl.LazyFrame:
    """Return the lines of every conversation that any of the people wrote in."""
    if people is None:
        return lines
    theirs = lines.filter(pl.col("author").is_in(people.implode())).select("conversation").unique().collect()
    return lines.filter(pl.col("conversation").is_in(theirs.to_series().implode()))


def within_budget(model: Model, results: Results, cases: int) -> tuple[Model, Results]:
    """Move the threshold so that at most `cases` authors are flagged."""
    top = results.authors.head(cases + 1).collect()["score"]
    model = with_threshold(model, threshold_for_budget(top, cases))
    return model, results._replace(authors=model.card.authors.flag(results.authors))


@contextmanager
def gathered(model: Model, chunks: Iterable[Examined]) -> Iterator[Results]:
    """Rank the authors of some examined chunks, in this process."""
    with scratch() as folder:
        lines, findings, count = [], [], 0
        for number, chunk in enumerate(chunks):
            findings.append((tallied(chunk.lines), chunk.conversations, chunk.traces))
            count += len(chunk.lines)
            lines.append(chunk.lines.lazy() if count <= HELD else _spilt(chunk.lines, folder / str(number)))
        authors, conversations = rank(model, *(pl.concat(tables) for tables in zip(*findings, strict=True)))
        findings.clear()
        yield Results.of(authors, conversations, pl.concat(lines, how="diagonal"))


def _spilt(lines: pl.DataFrame, path: Path) -> pl.LazyFrame:
    lines.write_parquet(path, compression="uncompressed", statistics=False)
    return pl.scan_parquet(path, glob=False)
