"""Directing one `spi score` on Dask. The client handles the names of shards, and holds only the flagged."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from spi.errors import scrubbed
from spi.files import fingerprint, scratch
from spi.readers.chats import in_chunks, spooled
from spi.readers.entries import Entry
from spi.readers.formats.base import Reading
from spi.readers.partitions import PARTITION_BYTES, Piece, grouped, pieces_of
from spi.readers.spool import HELD, Spool
from spi.scoring.cluster import steps
from spi.scoring.cluster.connection import Cluster
from spi.scoring.cluster.shards import as_parquet
from spi.scoring.cluster.shuffle import shuffle
from spi.scoring.cluster.steps import Job, NeedsOneReader
from spi.scoring.model import Model
from spi.scoring.results import Results

# A participant is one author in one conversation. After the first shuffle, a shard has about this many.
SHARD_PARTICIPANTS = 250_000

READ_HERE = "The workers could not read the files in pieces, so this process read them. That is slower."


@contextmanager
def scored_on(
    cluster: Cluster, model: Model, chats: Spool | list[Entry], reading: Reading, name: str
) -> Iterator[Results]:
    """Score some files, or a spool of rows that have been read already."""
    job = Job(cluster.shards, model.identity)
    with cluster.working_with(model) as client, scratch() as folder:
        if isinstance(chats, Spool):
            partitions = _examine_spool(client, job, chats)
        else:
            try:
                partitions = _examine_files(client, job, chats, reading)
            except NeedsOneReader:
                with spooled(chats, reading, name) as spool:
                    partitions = _examine_spool(client, job, spool)
                reading.notes.append(READ_HERE)

        def lines(people: pl.Series | None) -> pl.LazyFrame:
            if people is None:
                return _fetched(job, [f"{partition}/lines" for partition in partitions], folder)
            found = client.gather(client.map(partial(steps.lines_of, job, people), partitions, pure=False))
            return pl.concat(map(pl.read_parquet, found), how="diagonal").lazy()

        participants = sum(tally["participants"] for tally in _tallies(job, partitions))
        count = max(len(client.nthreads()), math.ceil(participants / SHARD_PARTICIPANTS))
        authors = _ranked(client, job, "authors", _pooled(client, job, model, partitions, count), count)
        conversations = [f"{partition}/conversations" for partition in partitions]
        conversations = _ranked(client, job, "conversations", conversations, count)
        yield Results(_fetched(job, authors, folder), _fetched(job, conversations, folder), lines)


def _examine_files(client: Any, job: Job, files: Sequence[Entry], reading: Reading) -> list[str]:
    """Have the workers read the files. Return the partitions, which are named after all that they depend on."""
    if not files or not all(entry.stamp and not entry.is_attachment for entry in files):
        raise NeedsOneReader
    found = client.gather(client.map(partial(_pieces, reading), range(len(files)), files, pure=False))
    pieces = [piece for each in found for piece in each]
    count = math.ceil(sum(piece.size for piece in pieces) / PARTITION_BYTES)
    options = [
        reading.format,
        reading.source,
        reading.columns,
        reading.encoding,
        reading.dates,
        reading.silence,
    ]
    stamps = [(str(entry.path), entry.stamp) for entry in files]
    # Another Polars may hash conversations to other partitions.
    origin = fingerprint([job.identity, stamps, options, reading.erased, count, pl.__version__])
    names = [f"{origin}/{number}" for number in range(count)]
    done = [job.shards.has(f"{name}/done") for name in names]
    if not all(done):
        examine = partial(steps.examine_rows, job, names, reading.silence)
        shuffle(client, grouped(pieces), partial(steps.send_rows, reading, done), examine, count)
    tallies = _tallies(job, names)
    if not any(tally["participants"] for tally in tallies):
        raise NeedsOneReader
    for tally in tallies:
        reading.skipped.update(tally["skipped"])
        reading.empty_conversations.update(tally["empty_conversations"])
    return names


def _tallies(job: Job, partitions: Sequence[str]) -> list[dict[str, Any]]:
    return [json.loads(job.shards.get(f"{name}/tally.json")) for name in partitions]


def _pieces(reading: Reading, export: int, entry: Entry) -> list[Piece]:
    with scrubbed():
        if not (pieces := pieces_of(entry, export, reading)):
            raise NeedsOneReader
        return pieces


def _examine_spool(client: Any, job: Job, spool: Spool) -> list[str]:
    """Hand the workers whole conversations. Return the partitions, which are named after their content."""
    names, tasks = [], []
    for messages in in_chunks(spool, HELD):
        content = as_parquet(messages)
        names.append(name := hashlib.sha256(job.identity.encode() + content).hexdigest()[:32])
        if not job.shards.has(f"{name}/done"):
            job.shards.put(f"{name}/messages.parquet", content)
            tasks.append(client.submit(steps.examine_messages, job, name, retries=2, pure=False))
    client.gather(tasks)
    return names


def _pooled(client: Any, job: Job, model: Model, partitions: Sequence[str], count: int) -> list[str]:
    """Return `count` shards of scored authors."""
    names, pooling = [f"{partition}/traces" for partition in partitions], model.detector.pooling_steps()
    for number, step in enumerate(pooling):
        if number == len(pooling) - 1:
            names += [f"{partition}/tallies" for partition in partitions]
        send, receive = partial(steps.send_by_key, job, step.key, count), partial(steps.pool, job, number)
        names = shuffle(client, names, send, receive, count)
    return names


def _ranked(client: Any, job: Job, kind: str, names: Sequence[str], count: int) -> list[str]:
    """Return `count` shards that, laid end to end, have the rows with the highest score first."""
    samples = client.gather(client.map(partial(steps.sample_scores, job), names, pure=False))
    scores = [score for sample in samples for score in sample] or [0.0]
    bounds = np.quantile(scores, np.arange(1, count) / count).tolist()
    send, receive = partial(steps.send_by_score, job, bounds), partial(steps.rank_rows, job, kind)
    return shuffle(client, names, send, receive, count)


def _fetched(job: Job, names: Sequence[str], folder: Path) -> pl.LazyFrame:
    """Copy shards to this machine's disk, from where they can be streamed."""
    paths = [folder / name.replace("/", "-") for name in names]
    for name, path in zip(names, paths, strict=True):
        path.write_bytes(job.shards.get(f"{name}.parquet"))
    return pl.concat([pl.scan_parquet(path, glob=False) for path in paths], how="diagonal")
