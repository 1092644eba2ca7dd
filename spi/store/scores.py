"""What each model has found in the stored conversations, and which of them it has yet to read."""

import time
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow
from sqlalchemy import bindparam, delete, func, insert, literal, select

from spi.store import tables
from spi.store.transaction import Store, among

backlog, scores, summaries = tables.backlog.c, tables.scores.c, tables.summaries.c

# A model that has scored nothing for this long loses its scores. They are worked out again if it comes back.
IDLE_SECONDS = 86_400

TALLY = np.dtype([("conversation", "<i8"), ("author", "<i8"), ("messages", "<u4"), ("characters", "<u4")])

WAITING = (
    select(backlog.conversation, func.max(backlog.change))
    .where(backlog.model == bindparam("model"))
    .group_by(backlog.conversation)
)
WAITING_AMONG = WAITING.where(among(backlog.conversation))
ANY_WAITING = (
    select(backlog.conversation)
    .where(backlog.model == bindparam("model"))
    .distinct()
    .order_by(backlog.conversation)
    .limit(bindparam("count"))
)
SETTLE = delete(tables.backlog).where(
    backlog.model == bindparam("model"), among(backlog.conversation), backlog.change <= bindparam("change")
)
TRACES = select(scores.conversation, scores.traces).where(
    scores.model == bindparam("model"), among(scores.conversation)
)
WATCHING = select(summaries.person).where(
    summaries.model == bindparam("model"),
    summaries.watched.in_(select(tables.messages.c.conversation).where(among(tables.messages.c.person))),
)


def model_number(store: Store, identity: str) -> int | None:
    found = store.row(tables.models, identity=identity)
    return found.id if found else None


def add_model(store: Store, identity: str) -> int:
    """Start keeping a model's scores. Every conversation goes on its backlog."""
    if number := model_number(store, identity):
        return number
    number = store.add(tables.models, identity=identity, used=time.time())
    everything = select(literal(number), tables.conversations.c.id, literal(0))
    store.run(insert(tables.backlog).from_select(["model", "conversation", "change"], everything))
    return number


def idle_models(store: Store, but: str) -> list[int]:
    return [
        row.id
        for row in store.rows(tables.models)
        if row.identity != but and row.used < time.time() - IDLE_SECONDS
    ]


def forget_models(store: Store, numbers: list[int]) -> None:
    store.delete(tables.models, id=numbers)
    for table in (tables.backlog, tables.scores, tables.summaries):
        store.delete(table, model=numbers)


def add_to_backlog(store: Store, conversations: Collection[int]) -> int:
    """Return the number of this change."""
    (change,) = store.new_ids("changes", 1)
    models = [row.id for row in store.rows(tables.models)]
    store.add_tuples(tables.backlog, ((model, number, change) for model in models for number in conversations))
    return change


def waiting(store: Store, model: int, conversations: Collection[int] | None = None) -> dict[int, int]:
    """Return the conversations on a model's backlog, of some or of all, each with its latest change."""
    if conversations is None:
        rows = store.query(WAITING, model=model)
    else:
        rows = store.query(WAITING_AMONG, model=model, listed=list(conversations))
    return dict(rows)


def first_waiting(store: Store, model: int, count: int) -> set[int]:
    return set(store.column(ANY_WAITING, model=model, count=count))


def settle(store: Store, model: int, conversations: Collection[int], change: int) -> None:
    """Take conversations off the backlog, unless they have changed since `change`."""
    store.run(SETTLE, model=model, listed=list(conversations), change=change)
    store.update(tables.models, {"used": time.time()}, id=model)


def traces_of(store: Store, model: int, conversations: Collection[int]) -> dict[int, bytes]:
    return dict(store.query(TRACES, model=model, listed=list(conversations)))


def watching(store: Store, model: int, people: Collection[int]) -> set[int]:
    """Return those whose decisive conversation has any of these people in it, and who are near a flag."""
    return set(store.column(WATCHING, model=model, listed=list(people)))


def every_score(store: Store, model: int) -> Iterator[list[Any]]:
    query = select(scores.conversation, scores.score, scores.traces, scores.tallies).where(
        scores.model == model
    )
    yield from map(list, store.connection.execute(query.execution_options(yield_per=10_000)).partitions())


def split(records: np.ndarray, by: str) -> dict[int, bytes]:
    """Cut records that are sorted `by` a field into the bytes of each value's."""
    values, starts = np.unique(records[by], return_index=True)
    content, edges = records.tobytes(), [*(starts * records.itemsize).tolist(), records.nbytes]
    return {
        value: content[start:end] for value, (start, end) in zip(values.tolist(), pairwise(edges), strict=True)
    }


def pack_tallies(tallies: pl.DataFrame) -> dict[int, bytes]:
    records = np.empty(len(tallies), TALLY)
    for name in TALLY.names or ():
        records[name] = tallies[name].to_numpy()
    return split(records, "conversation")


def unpack_tallies(packed: Iterable[bytes]) -> pl.DataFrame:
    return pl.DataFrame(np.frombuffer(b"".join(packed), TALLY))


def pack(table: pl.DataFrame, by: str) -> dict[int, bytes]:
    """Cut a table that is sorted `by` a column into one Arrow record batch for each value."""
    if table.is_empty():
        return {}
    (batch,) = table.rechunk().to_arrow().to_batches()
    packed, start = {}, 0
    for length, value in table[by].rle().struct.unnest().rows():
        packed[value] = batch.slice(start, length).serialize().to_pybytes()
        start += length
    return packed


def unpack(packed: Iterable[bytes], like: pl.DataFrame) -> pl.DataFrame:
    """Join record batches that have the columns of `like`."""
    schema = _arrow_schema(tuple(like.schema.items()))
    batches = [pyarrow.ipc.read_record_batch(each, schema) for each in packed if each]
    return pl.DataFrame(pyarrow.concat_batches(batches)) if batches else like.clear()


@lru_cache(16)
def _arrow_schema(columns: tuple[tuple[str, pl.DataType], ...]) -> pyarrow.Schema:
    return pl.DataFrame(schema=columns).to_arrow().schema
