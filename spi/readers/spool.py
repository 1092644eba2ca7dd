"""Rows that have been read, kept on disk once they are many, and handed on in whole channels."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import polars as pl

from spi.readers.assembling import adopt_names, assemble, check_line_numbers
from spi.readers.cutting import channel_among
from spi.readers.entries import Entry
from spi.readers.formats.base import Reading
from spi.readers.messages import SCHEMA, source_of

# About this many rows are in memory at a time.
HELD = 500_000
BUCKETS = 1024

ALREADY_READ = "messages already read"

NO_ROWS = pl.DataFrame(schema={**SCHEMA, "endless": pl.Boolean, "export": pl.Int32, "bucket": pl.Int16})


class Spool:
    def __init__(self, folder: Path, reading: Reading) -> None:
        self.folder, self.reading, self.rows = folder, reading, 0
        self.passed_over: list[Entry] = []
        self._held: list[pl.DataFrame] = []
        self._parts: list[Path] = []
        self._exports: dict[str, int] = {}
        self._endless_sources: set[str] = set()
        self._directions = Counter[int]()

    def add(self, rows: pl.DataFrame, export: str) -> None:
        number = self._exports.setdefault(export, len(self._exports))
        if rows["endless"].any():
            self._endless_sources.add(rows["author"][0].partition(":")[0])
        self._directions[number] += time_direction(rows)
        if sum(map(len, self._held)) > HELD:
            self._parts.append(self.folder / f"{len(self._parts)}.parquet")
            ordered = pl.concat(self._held, how="diagonal").sort("bucket", maintain_order=True)
            ordered.write_parquet(self._parts[-1], compression="uncompressed", row_group_size=8192)
            self._held = []
        bucket = (pl.col("conversation").hash() % BUCKETS).cast(pl.Int16)
        self._held.append(rows.with_columns(export=pl.lit(number, pl.Int32), bucket=bucket))
        self.rows += len(rows)

    def drop_last_row(self) -> None:
        """For a file that may have been read in the middle of a line."""
        if self._held and len(self._held[-1]):
            self._held[-1] = self._held[-1][:-1]
            self.rows -= 1

    def scan(self) -> pl.LazyFrame:
        parts = [pl.scan_parquet(part, glob=False) for part in self._parts]
        return pl.concat([*parts, pl.concat(self._held or [NO_ROWS], how="diagonal").lazy()], how="diagonal")

    def check(self) -> None:
        """Raise now whatever `channels` would raise part of the way through."""
        for _ in self.channels(lambda rows: SCHEMA.to_frame()):
            pass

    def channels(self, known_near: Callable[[pl.DataFrame], pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Yield the rows by whole channels.

        `known_near` gives the known messages of some rows' time and people.
        """
        endless = source_of(pl.col("conversation")).is_in(self._endless_sources)
        tables = self.scan().filter(~endless) if self._endless_sources else self.scan()
        width = max(1, BUCKETS * HELD // max(1, self.rows))
        for start in range(0, BUCKETS, width):
            if len(rows := tables.filter(pl.col("bucket").is_between(start, start + width - 1)).collect()):
                check_line_numbers(rows, list(self._exports))
                yield oldest_first(rows, self._directions)
        if self._endless_sources:
            rows = oldest_first(self.scan().filter(endless).collect(), self._directions)
            yield adopt_names(rows, known_near(rows.filter("endless")))

    def new_messages(self, known: pl.LazyFrame | None = None) -> Iterator[pl.DataFrame]:
        """Yield, by whole conversations, the messages that neither `known` nor an earlier file has."""
        stored = SCHEMA.to_frame().lazy() if known is None else known

        def known_near(rows: pl.DataFrame) -> pl.DataFrame:
            first, last = rows["time"].min(), rows["time"].max()
            during = stored.filter(pl.col("time").is_between(pl.lit(first), pl.lit(last)))
            return stored.join(during.select("conversation").unique(), on="conversation", how="semi").collect()

        if not self.rows:
            yield SCHEMA.to_frame()
        for rows in self.channels(known_near):
            channels = rows["conversation"].unique()
            namesakes = stored.filter(channel_among(channels).is_in(channels.implode())).collect()
            fresh = assemble(rows, namesakes, self.reading.silence)
            self.reading.skipped[ALREADY_READ] += len(rows) - len(fresh)
            yield fresh


def oldest_first(rows: pl.DataFrame, directions: Mapping[int, int]) -> pl.DataFrame:
    """Turn round each export whose `time_direction` is negative, so that tied rows are in order too."""
    if not (backwards := [export for export, net in directions.items() if net < 0]):
        return rows
    place = pl.int_range(pl.len())
    return rows.sort("export", pl.when(pl.col("export").is_in(backwards)).then(-place).otherwise(place))


def time_direction(rows: pl.DataFrame) -> int:
    """Return how often time rises from one row to the next, less how often it falls.

    Steps within a conversation count for far more, since conversations may be listed in any order.
    """
    if not rows["line"].has_nulls():
        return 0
    time = pl.when(pl.col("time").str.contains(r"^\d{4}-\d\d-\d\d")).then("time")
    step = (time > time.shift()).cast(pl.Int64) - (time < time.shift()).cast(pl.Int64)
    weight = pl.when(pl.col("conversation") == pl.col("conversation").shift()).then(1000).otherwise(1)
    return rows.select((step * weight).sum()).item()
