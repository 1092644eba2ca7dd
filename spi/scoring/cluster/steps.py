"""What a worker does. A shuffle is a `send_` step, and the step after it, which receives and writes a shard.

Rows go by conversation to be examined, by author and conversation to be pooled, and by score to be ranked.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from spi.errors import InputError, SpiError, scrubbed
from spi.readers.assembling import assemble, check_line_numbers
from spi.readers.formats.base import Reading
from spi.readers.messages import SCHEMA, chunks
from spi.readers.partitions import Piece, read_piece
from spi.readers.spool import ALREADY_READ, oldest_first, time_direction
from spi.scoring.cluster.shards import Shards, as_parquet
from spi.scoring.cluster.shuffle import split, split_by_key
from spi.scoring.model import Model
from spi.scoring.results import conversations_of
from spi.scoring.scores import (
    CHUNK,
    Examined,
    author_table,
    author_totals,
    conversation_table,
    examine_ordered,
    highest_first,
    merge,
    tallied,
)

# How many scores of each shard are used to choose where the ranking is split.
SAMPLE = 20


class NeedsOneReader(SpiError):
    """A piece of a file cannot be read rightly without the rest."""


@dataclass(frozen=True)
class Job:
    shards: Shards
    identity: str

    @property
    def model(self) -> Model:
        return self.shards.get_model(self.identity)


class Rows(NamedTuple):
    """What one reader has for one partition. `directions` is as `time_direction` gives it, by export."""

    rows: pl.DataFrame | None
    directions: Counter[int]
    skipped: Counter[str]
    empty_conversations: set[str]


def examine_chunk(job: Job, messages: pl.DataFrame) -> Examined:
    with scrubbed():
        return examine_ordered(job.model, messages)


def send_rows(reading: Reading, done: Sequence[bool], pieces: Sequence[Piece]) -> list[Rows]:
    """Read some pieces of files. A partition that is `done` gets nothing, and the first gets the tally."""
    reading = replace(reading, skipped=Counter(), notes=[], empty_conversations=set(), set_aside=[])
    tables, directions = [], Counter[int]()
    try:
        for piece in pieces:
            for rows in read_piece(piece, reading):
                directions[piece.export] += time_direction(rows)
                tables.append(rows.with_columns(export=pl.lit(piece.export, pl.Int32)))
    except InputError, FileNotFoundError, PermissionError:
        raise NeedsOneReader from None
    if reading.notes or not tables:  # Something was guessed, and the other pieces might be guessed otherwise.
        raise NeedsOneReader
    parts = split_by_key(pl.concat(tables, how="diagonal"), pl.col("conversation"), len(done))
    parcels = [
        Rows(None if skip else rows, directions, Counter(), set())
        for rows, skip in zip(parts, done, strict=True)
    ]
    parcels[0] = parcels[0]._replace(skipped=reading.skipped, empty_conversations=reading.empty_conversations)
    return parcels


def examine_rows(job: Job, names: Sequence[str], silence: float, target: int, parcels: list[Rows]) -> None:
    # Dask runs a lost worker's finished tasks again.
    if job.shards.has(f"{names[target]}/done"):
        return
    directions, skipped = Counter[int](), Counter[str]()
    for parcel in parcels:
        directions.update(parcel.directions)
        skipped.update(parcel.skipped)
    rows = pl.concat(
        [parcel.rows for parcel in parcels if parcel.rows is not None], how="diagonal", rechunk=True
    )
    try:
        check_line_numbers(rows)
    except InputError:
        raise NeedsOneReader from None
    messages = assemble(oldest_first(rows, directions), silence=silence) if len(rows) else SCHEMA.to_frame()
    skipped[ALREADY_READ] += len(rows) - len(messages)
    empty = [name for parcel in parcels for name in parcel.empty_conversations]
    _examine(job, names[target], messages, {"skipped": skipped, "empty_conversations": empty})


def examine_messages(job: Job, name: str) -> None:
    """For messages that the client has read."""
    with scrubbed():
        if job.model and not job.shards.has(f"{name}/done"):
            _examine(job, name, job.shards.get_table(f"{name}/messages"), {})


def _examine(job: Job, name: str, messages: pl.DataFrame, tally: dict[str, Any]) -> None:
    """Completion is marked last, so a partition that was cut short is done again."""
    found = merge(examine_ordered(job.model, chunk) for chunk in chunks(messages, CHUNK))
    tallies = tallied(found.lines)
    conversations = conversation_table(job.model, tallies, found.conversations).collect()
    tables = {"lines": found.lines, "traces": found.traces, "tallies": tallies, "conversations": conversations}
    for kind, table in tables.items():
        job.shards.put_table(f"{name}/{kind}", table)
    job.shards.put(f"{name}/tally.json", json.dumps(tally | {"participants": len(tallies)}).encode())
    job.shards.put(f"{name}/done", b"")


def send_by_key(job: Job, key: str, targets: int, name: str) -> list[tuple[str, pl.DataFrame]]:
    """Each parcel has the shard's name, and some of its rows."""
    return [(name, rows) for rows in split_by_key(job.shards.get_table(name), pl.col(key), targets)]


def pool(job: Job, step: int, target: int, parcels: list[tuple[str, pl.DataFrame]]) -> str:
    """Take one of the detector's pooling steps. The last gets the tallies too, and gives scored authors."""
    tallies = [rows for name, rows in parcels if name.endswith("/tallies")]
    traces = [rows for name, rows in parcels if not name.endswith("/tallies")]
    pooled = job.model.detector.pooling_steps()[step].apply(pl.concat(traces, rechunk=True))
    if tallies:
        pooled = author_table(job.model, author_totals(pl.concat(tallies)), pooled).collect()
    job.shards.put_table(f"pooled/{step}/{target}", pooled)
    return f"pooled/{step}/{target}"


def sample_scores(job: Job, name: str) -> list[float]:
    with scrubbed():
        scores = job.shards.get_table(name)["score"].drop_nulls().sort()
        return scores.gather_every(1 + len(scores) // SAMPLE).to_list()


def send_by_score(job: Job, bounds: Sequence[float], name: str) -> list[pl.DataFrame]:
    """`bounds` rise. The highest scores go to the first target, and rows without one to the last."""
    bounds_under = pl.lit(pl.Series(bounds, dtype=pl.Float64)).search_sorted(pl.col("score").fill_null(-1))
    return split(job.shards.get_table(name), len(bounds) - bounds_under, len(bounds) + 1)


def rank_rows(job: Job, kind: str, target: int, parcels: list[pl.DataFrame]) -> str:
    job.shards.put_table(f"ranked/{kind}/{target}", highest_first(pl.concat(parcels).lazy()).collect())
    return f"ranked/{kind}/{target}"


def lines_of(job: Job, people: pl.Series, name: str) -> bytes:
    """Return Parquet, which keeps nothing of the table that the lines were taken from."""
    with scrubbed():
        lines = pl.scan_parquet(job.shards.get(f"{name}/lines.parquet"))
        return as_parquet(conversations_of(people, lines).collect())
