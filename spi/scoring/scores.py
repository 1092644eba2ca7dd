"""Scoring: examine conversations a chunk at a time, then judge each author on all of their evidence."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from spi.detectors.protocol import Findings
from spi.detectors.signals.student import SHOWN
from spi.processes import threaded
from spi.progress import Progress
from spi.readers.cutting import find_piece_starts, position_in
from spi.readers.messages import chunks, in_order
from spi.scoring.columns import CONVERSATIONS
from spi.scoring.model import Model

CHUNK = 32_000

# A table with this column is from the store, where each conversation is already one piece.
IS_SEGMENTED = "is_segmented"

# An author with fewer readable characters than this has the status `brief`.
BRIEF = 50

# Lines and authors have a column for each signal, whose name starts with this. An author has their highest
# line's.
SIGNAL = "signal_"
SIGNALS = cs.starts_with(SIGNAL)


class Examined(NamedTuple):
    """A detector's findings, with the line scores beside their messages."""

    lines: pl.DataFrame
    conversations: pl.DataFrame
    traces: pl.DataFrame


Examiner = Callable[[Model, Iterable[pl.DataFrame]], Iterator[Examined]]


class Scores(NamedTuple):
    """`AUTHORS` and `CONVERSATIONS`, highest first, and all the `LINES` in order (see `columns`)."""

    authors: pl.DataFrame
    conversations: pl.DataFrame
    lines: pl.DataFrame


def score(model: Model, messages: pl.DataFrame, chunk: int = CHUNK) -> Scores:
    return judge(model, examine(model, messages, chunk))


def examine(model: Model, messages: pl.DataFrame, chunk: int = CHUNK) -> Examined:
    if len(messages) <= chunk:
        return examine_ordered(model, in_order(messages))
    return merge(examine_here(model, chunks(in_order(messages), chunk)))


def examine_here(model: Model, chunks: Iterable[pl.DataFrame]) -> Iterator[Examined]:
    with Progress(desc="Scoring", unit=" messages", unit_scale=True, delay=3) as progress:
        for examined in threaded(partial(examine_ordered, model), chunks):
            progress.update(len(examined.lines))
            yield examined


def examine_ordered(model: Model, messages: pl.DataFrame) -> Examined:
    """Read whole conversations that are in order. A long one is read in pieces, and scores as its worst."""
    if "edits" in messages:
        messages = at_worst_wording(model, messages)
    if (piece := _number_pieces(messages)) is None:
        lines, conversations, traces, signals = model.detector.score(messages)
    else:
        # No id holds a NUL.
        key = pl.col("conversation") + pl.when(piece > 0).then("\0" + piece.cast(pl.String)).otherwise(
            pl.lit("")
        )
        lines, pieces, traces, signals = _score_in_chunks(model, messages.with_columns(key))
        whole = pl.col("conversation").str.replace(r"\x00\d+$", "")
        conversations = pieces.group_by(whole, maintain_order=True).agg(pl.col("score").max())
    if model.signals and signals is None:
        signals = model.signals.score(messages["text"])
    by_signal = [each.alias(SIGNAL + each.name) for each in (() if signals is None else signals)]
    return Examined(messages.hstack([lines.alias("score"), *by_signal]), conversations, traces)


def _number_pieces(messages: pl.DataFrame) -> pl.Series | None:
    """Return each message's piece within its conversation, or None if no conversation needs cutting."""
    if IS_SEGMENTED in messages:
        return None
    count = pl.lit(find_piece_starts(messages, "conversation")).cum_sum()
    first_count = pl.when(position_in("conversation") == 0).then(count).forward_fill()
    pieces = messages.select(count - first_count).to_series()
    return pieces if pieces.max() else None


def _score_in_chunks(model: Model, pieces: pl.DataFrame) -> Findings:
    """One conversation can be longer than any chunk should be, and its pieces owe nothing to each other."""
    if len(pieces) < 2 * CHUNK:
        return model.detector.score(pieces)
    parts = zip(*threaded(model.detector.score, chunks(pieces, CHUNK)), strict=True)
    return Findings(*(None if tables[0] is None else pl.concat(tables) for tables in parts))  # type: ignore[arg-type]


def signal_scores(table: pl.DataFrame) -> pl.DataFrame:
    """Return a table's scores by signal, each under the signal's own name."""
    return table.select(SIGNALS).rename(lambda name: name.removeprefix(SIGNAL))


def signals_shown(table: pl.DataFrame) -> pl.Series:
    """Name the signals that each row shows."""
    rows = signal_scores(table).iter_rows(named=True)
    return pl.Series(
        [", ".join(name for name in row if (row[name] or 0) >= SHOWN) for row in rows], dtype=pl.String
    )


def at_worst_wording(model: Model, messages: pl.DataFrame) -> pl.DataFrame:
    """Make each edited message's `text` the wording that scores highest alone. The others are its `edits`."""
    edited = messages.with_row_index("row").drop_nulls("edits")
    if edited.is_empty():
        return messages
    wordings = edited.select("row", text=pl.concat_list("text", "edits")).explode("text")
    wordings = wordings.with_columns(score=score_alone(model, wordings["text"]))
    ranked = wordings.sort("score", "text", descending=True, nulls_last=True)
    worst = ranked.group_by("row").agg(pl.col("text").first(), edits=pl.col("text").slice(1))
    return messages.with_row_index("row").update(worst, on="row").drop("row")


def score_alone(model: Model, texts: pl.Series) -> pl.Series:
    """Score each text as a conversation of one line."""
    alone = texts.to_frame("text").with_columns(
        conversation=pl.format("alone:{}", pl.int_range(pl.len())), author=pl.lit("alone:")
    )
    return model.detector.score(alone).lines


def merge(pieces: Iterable[Examined]) -> Examined:
    return Examined(*(pl.concat(tables, how="diagonal") for tables in zip(*pieces, strict=True)))


def judge(model: Model, examined: Examined) -> Scores:
    return Scores(
        *rank(model, tallied(examined.lines), examined.conversations, examined.traces), examined.lines
    )


def tallied(lines: pl.DataFrame) -> pl.DataFrame:
    """Return the `TALLIES`, with each participant's highest score by signal."""
    readable = pl.col("text").str.len_chars() * pl.col("score").is_not_null()
    return lines.group_by("conversation", "author").agg(
        SIGNALS.max(), messages=pl.len(), characters=readable.sum()
    )


def rank(
    model: Model, tallies: pl.DataFrame, conversations: pl.DataFrame, traces: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the tables of authors and of conversations."""
    tables = [
        author_table(model, author_totals(tallies), model.detector.pool(traces)),
        conversation_table(model, tallies, conversations),
    ]
    authors, conversations = pl.collect_all(map(highest_first, tables), engine="in-memory")
    return authors, conversations


def author_totals(tallies: pl.DataFrame) -> pl.LazyFrame:
    return tallies.lazy().group_by("author").agg(pl.col("messages", "characters").sum(), SIGNALS.max())


def author_table(model: Model, totals: pl.LazyFrame, pooled: pl.DataFrame) -> pl.LazyFrame:
    """Join the detector's log-odds to the `author_totals`, as probabilities and flags."""
    status = (
        pl.when(pl.col("score").is_null())
        .then(pl.lit("unreadable"))
        .when(pl.col("characters") < BRIEF)
        .then(pl.lit("brief"))
        .otherwise(pl.lit("scored"))
    )
    others = cs.exclude("author", "score", "flagged", "characters", SIGNALS)
    return (
        totals.join(pooled.lazy(), on="author", how="left")
        .pipe(model.card.authors.apply)
        .select("author", "score", "flagged", status.alias("status"), others, SIGNALS)
    )


def conversation_table(model: Model, tallies: pl.DataFrame, log_odds: pl.DataFrame) -> pl.LazyFrame:
    return (
        tallies.lazy()
        .group_by("conversation")
        .agg(pl.col("messages").sum())
        .join(log_odds.lazy(), on="conversation", how="left")
        .pipe(model.card.conversations.apply)
        .select(*CONVERSATIONS)
    )


def highest_first(table: pl.LazyFrame) -> pl.LazyFrame:
    """Ties go by the key, which is the first column."""
    return table.sort("score", pl.first(), descending=[True, False], nulls_last=True)


def flagged_lines(model: Model, scores: Scores) -> pl.DataFrame:
    """Return every line of the flagged authors. Those that stand out are `flagged`, the top one always."""
    lines = scores.lines.join(scores.authors.filter("flagged"), on="author", how="semi", maintain_order="left")
    line = pl.col("score")
    stands_out = (line > model.card.line_threshold) | (line == line.max().over("author"))
    return lines.with_columns(flagged=stands_out.fill_null(False))
