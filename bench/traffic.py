"""Real chat laid out as live traffic: tables of `conversation`, `line`, `author`, `time` and `text`, in order
of time.
"""

from pathlib import Path

import numpy as np
import polars as pl

from spi.readers.chats import read_chats
from spi.readers.writing import as_given

MONDAY = pl.datetime(2026, 3, 2)
ISO = "%Y-%m-%dT%H:%M:%SZ"
WEEK = 7 * 86_400

# The mean pause between two messages of a conversation, in seconds.
PAUSE = 30


def real(chats: Path) -> pl.DataFrame:
    """Each conversation starts at a random moment of one week, so many are under way at once."""
    rows = as_given(read_chats(chats)).select("conversation", "line", "author", "text")
    draw = np.random.default_rng(0)
    pauses = pl.lit(pl.Series(1 + draw.exponential(PAUSE - 1, len(rows))))
    rows = rows.with_columns(start=pl.Series(draw.uniform(0, WEEK, len(rows))), pause=pauses)
    start = pl.col("start").first() + pl.col("pause").cum_sum()
    return _timed(rows.with_columns(second=start.over("conversation")))


def earlier_weeks(week: pl.DataFrame, size: int) -> pl.DataFrame:
    """So many messages before the week: copies of it, each with other conversations and people."""
    copies = [
        week.with_columns(
            pl.col("conversation", "author") + f"-{back}",
            (pl.col("time").str.to_datetime(time_zone="UTC") - pl.duration(days=8 * back)).dt.to_string(ISO),
        )
        for back in range(1 + size // len(week), 0, -1)
    ]
    return pl.concat(copies).tail(size)


def with_bot(rows: pl.DataFrame) -> pl.DataFrame:
    """One bot greets in every room."""
    greetings = rows.unique("conversation", keep="first", maintain_order=True).with_columns(
        line=pl.col("line") - 1, author=pl.lit("greeter"), text=pl.lit("welcome to the room, please be kind")
    )
    return pl.concat([greetings, rows]).sort("time", maintain_order=True)


def busy_rooms(rows: pl.DataFrame) -> pl.DataFrame:
    """Ten rooms that are never silent, and 300 people who speak in all of them."""
    room, person = (pl.col(name).rank("dense") for name in ("conversation", "author"))
    return _numbered(
        rows.with_columns(conversation=pl.format("room-{}", room % 10), author=pl.format("p{}", person % 300))
    )


def endless(rows: pl.DataFrame) -> pl.DataFrame:
    """One channel that everyone speaks in."""
    return _numbered(rows.with_columns(conversation=pl.lit("lobby")))


SHAPES = {"real": lambda rows: rows, "bot": with_bot, "busy": busy_rooms, "endless": endless}


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(line=pl.int_range(1, pl.len() + 1).over("conversation"))


def _timed(rows: pl.DataFrame) -> pl.DataFrame:
    time = (MONDAY + pl.duration(seconds=pl.col("second").cast(pl.Int64))).dt.to_string(ISO)
    return rows.sort("second").select("conversation", "line", "author", time.alias("time"), "text")
