"""Putting a channel's messages in order and cutting it into conversations, whatever brought them.

The result depends only on which messages there are, never on how they were split or when they arrived.
"""

import polars as pl

from spi.readers.messages import LONGEST_PIECE, MAX_PIECE_LENGTH

# Minutes without a message that end a conversation.
SILENCE = 25

# A conversation's key is its channel's, then `@start` if the channel is cut by time, or `@part2` if its line
# numbers started again. Imports of format 1 may also have `~2` after the source.
SUFFIX = r"(@\d{4}-\d\d-\d\dT[\d:]+|@part\d+)$"
CHANNEL = pl.col("conversation").str.replace(SUFFIX, "").str.replace(r"^([^:~]*)~\d+:", "$1:")

ISO = "%Y-%m-%dT%H:%M:%S%.f"
MOMENT = pl.col("time").str.to_datetime(ISO, strict=False, time_unit="us")


def channel_among(channels: pl.Series) -> pl.Expr:
    """A conversation's channel. One of `channels` that only looks as if it had been cut is left as it is."""
    return pl.when(pl.col("conversation").is_in(channels.implode())).then("conversation").otherwise(CHANNEL)


def arrange(rows: pl.DataFrame, silence: float) -> pl.DataFrame:
    """Return the rows in order, with a `moment`, and a number for each `stretch` and each `piece` of one.

    The rows need `conversation` (still the channel), `line`, `numbered`, `numbering`, `time` and `text`.
    A stretch ends at a silence or, without dates, where the line numbers start again.
    """
    rows = rows.with_columns(moment=MOMENT)
    dated = rows["moment"].null_count() < len(rows)
    rows = _by_time(rows) if dated else rows.sort("conversation", "numbering", "line", maintain_order=True)
    quiet = pl.col("moment").diff() > pl.duration(seconds=silence * 60)
    restarted = pl.col("moment").is_null() & _changes("numbering")
    rows = rows.with_columns(stretch=(_changes("conversation") | quiet.fill_null(False) | restarted).cum_sum())
    rows = rows.with_columns(piece=find_piece_starts(rows, "stretch").cum_sum())
    return _by_line(rows) if dated else rows


def find_piece_starts(rows: pl.DataFrame, column: str) -> pl.Series:
    """Return whether each row starts a piece of its run of equal values in `column`.

    A piece ends at `LONGEST_PIECE` messages, or with the one that brings it to `MAX_PIECE_LENGTH` characters.
    """
    length = pl.col("text").str.len_chars().cast(pl.Int64)
    if "edits" in rows:
        length += pl.col("edits").list.eval(pl.element().str.len_chars()).list.sum().fill_null(0)
    table = rows.select(length=length, position=position_in(column))
    is_start = pl.col("position") % LONGEST_PIECE == 0
    offset = pl.col("length").cum_sum() - pl.col("length")
    offset_in_piece = offset - pl.when(is_start).then(offset).forward_fill()
    if table.select((offset_in_piece < MAX_PIECE_LENGTH).all()).item():
        return table.select(is_start).to_series()

    starts = []
    message_count = piece_length = 0
    for message_length, position in table.iter_rows():
        starts.append(position == 0 or message_count == LONGEST_PIECE or piece_length >= MAX_PIECE_LENGTH)
        if starts[-1]:
            message_count = piece_length = 0
        message_count += 1
        piece_length += message_length
    return pl.Series(starts)


def conversation_key(cut_by_time: pl.Expr) -> pl.Expr:
    """Name each row's stretch after its channel."""
    start = pl.col("moment").min().over("stretch").dt.to_string("%Y-%m-%dT%H:%M:%S")
    return (
        pl.when(cut_by_time & pl.col("moment").is_not_null())
        .then(pl.format("{}@{}", "conversation", start))
        .when(pl.col("moment").is_null() & (pl.col("numbering") > 0))
        .then(pl.format("{}@part{}", "conversation", pl.col("numbering") + 1))
        .otherwise("conversation")
        .alias("conversation")
    )


def shown_line(within: str) -> pl.Expr:
    """The line numbers as they were given if they rise through each run of `within`, or else a count."""
    rises = _changes(within) | (pl.col("line").diff() > 0)
    given = ((pl.col("numbered") | pl.col("moment").is_null()) & rises).all().over(within)
    return pl.when(given).then("line").otherwise(position_in(within) + 1).alias("line")


def position_in(column: str) -> pl.Expr:
    """Count from 0 within each run of equal values."""
    row = pl.int_range(pl.len())
    return row - pl.when(_changes(column)).then(row).forward_fill()


def _changes(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def _by_time(rows: pl.DataFrame) -> pl.DataFrame:
    """A message without a date takes its neighbour's. Ties go by line, or else by ids that rise with time."""
    if rows["moment"].has_nulls():
        distinct = (pl.col("line").n_unique() == pl.len()).over("conversation")
        rows = rows.sort(pl.when(distinct).then("line"), maintain_order=True).with_columns(
            pl.col("moment").forward_fill().backward_fill().over("conversation")
        )
    numbering = pl.when(pl.col("moment").is_null()).then("numbering")
    rows = rows.sort("conversation", "moment", numbering, "line", maintain_order=True)
    if "id" not in rows or rows["numbered"].all():
        return rows
    serial = pl.when(~pl.col("numbered") & pl.col("moment").is_not_null()).then(
        pl.col("id").cast(pl.Int64, strict=False)
    )
    rises = (pl.col("moment").sort_by(serial).dt.epoch().diff() >= 0).all() & serial.is_not_null().all()
    tie = pl.when(rises.over("conversation")).then(serial)
    return rows.sort("conversation", "moment", tie, maintain_order=True)


def _by_line(rows: pl.DataFrame) -> pl.DataFrame:
    """Clocks can disagree, so within a piece the line numbers win, unless they start again in it."""
    line = pl.col("line")
    if not rows.select((pl.col("numbered") & ~_changes("piece") & (line.diff() < 0)).any()).item():
        return rows
    restarts = (line.n_unique() < pl.len()) | ((line.min() <= 1) & (line.first() > pl.len()))
    trusted = (pl.col("numbered").all() & ~restarts).over("piece")
    return rows.sort("piece", pl.when(trusted).then(line), maintain_order=True)
