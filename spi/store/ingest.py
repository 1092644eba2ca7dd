"""The one way into the store, for the inbox, the live route and `spi score --review`."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, cast

import polars as pl

from spi.readers.assembling import as_objects
from spi.readers.deduplicate import Transcript
from spi.readers.erased import digest
from spi.store import tables
from spi.store.database import Database
from spi.store.messages import Conversations, Stored, load
from spi.store.people import enrol
from spi.store.recutting import recut
from spi.store.scores import add_to_backlog
from spi.store.transaction import Store
from spi.store.windows import windows, with_same_ids

# A file is stored about this many rows at a time, so that a verdict never waits long for its turn to write.
SLICE = 4000


@dataclass
class Channel:
    """A row of `channels`."""

    id: int
    digest: str
    source: str
    name: str
    endless: bool
    dated: bool
    numbering: int = 0
    last_line: int = 0


@dataclass
class Ingested:
    """`new` has each export's new messages, and `met` the conversations that its rows are in.

    `conversations` are those that were read or made, as they stand after the change numbered `change`.
    """

    new: dict[int, list[Stored]] = field(default_factory=lambda: defaultdict(list))
    met: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    change: int = 0
    changed: set[int] = field(default_factory=set)
    conversations: Conversations = field(default_factory=dict)


def ingest(store: Store, table: pl.DataFrame, silence: float, arrived: float | None = None) -> Ingested:
    """Store the rows that are new, in their conversations, and put those on every model's backlog.

    The rows are as `clean_rows` gives them, and `export` numbers the files or requests that they came in.
    """
    incoming = _by_channel(table)
    endless = set(table["conversation"].filter(table["endless"]).unique())
    channels, known = _channels(store, incoming, endless)
    rows = {
        channel.id: [row for each in incoming[key].values() for row in each]
        for key, channel in channels.items()
    }
    same_ids = {number: with_same_ids(store, number, rows[number]) for number in known}
    reached = windows(store, known, rows, same_ids, silence)
    edited = {number: {each.conversation for each in found} for number, found in same_ids.items()}
    pieces = {piece.id: piece for window in reached.values() for piece in window}
    result = Ingested()
    result.conversations = loaded = load(store, set(pieces).union(*edited.values()))

    amended, to_arrange, met = set[Any](), {}, []
    for key, channel in channels.items():
        window = [piece.id for piece in reached.get(channel.id, ())]
        elsewhere = sorted(edited.get(channel.id, set()) - set(window))
        earlier = (message for number in (*elsewhere, *window) for message in loaded[number])
        transcript, added = Transcript(earlier, silence, channel.numbering, channel.last_line), []
        for number, batch in sorted(incoming[key].items()):
            new = cast(list[Stored], transcript.add(batch))
            result.new[number] += new
            added += new
            met.append((number, transcript.met))
        amended |= {message for message in transcript.changed if message.key}
        if added or transcript.changed:
            to_arrange[channel.id] = [message for number in window for message in loaded[number]] + added
            channel.numbering, channel.last_line = transcript.numbering, transcript.last_line
            channel.dated |= any(message.dated for message in added)

    if to_arrange:
        new = [message for batch in result.new.values() for message in batch]
        people = _introduce(store, new, amended, time.time() if arrived is None else arrived)
        changed = recut(store, to_arrange, pieces, loaded, silence)
        result.conversations = loaded | changed
        result.changed = {*changed, *(message.conversation for message in amended)}
        _write_messages(store, to_arrange, set(new), amended, people)
        store.update_each(
            tables.channels, [_progress(each) for each in channels.values() if each.id in to_arrange]
        )
        result.change = add_to_backlog(store, result.changed)
    for number, messages in met:
        result.met[number] |= {cast(Stored, message).conversation for message in messages}
    return result


def ingest_file(
    database: Database, rows: pl.DataFrame, silence: float, arrived: float | None = None
) -> tuple[int, set[int]]:
    """Store whole channels of some exports. Return how many messages were new, and the conversations met."""
    count, met = 0, set[int]()
    for batch in _slices(rows):
        with database.writing() as store:
            result = ingest(store, batch, silence, arrived)
        count += sum(map(len, result.new.values()))
        met.update(*result.met.values())
    return count, met


def _slices(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut only where that changes nothing: between channels or exports, or between rows known one by one."""
    dated = pl.col("zoned").is_not_null() if "zoned" in rows else pl.lit(False)
    channel = ["conversation", "export"]
    rows = rows.sort(*channel, pl.when(dated.all().over(channel)).then("time"), maintain_order=True)
    apart = pl.struct(channel).ne_missing(pl.struct(channel).shift())
    known_alone = (
        pl.when(dated).then(pl.col("time") != pl.col("time").shift()).otherwise(pl.col("line").is_not_null())
    )
    long = pl.int_range(pl.len()).over(channel) >= SLICE
    start = 0
    for end in rows.select((apart | (long & known_alone)).arg_true()).to_series():
        if end - start >= SLICE:
            yield rows[start:end]
            start = end
    yield rows[start:]


def _by_channel(table: pl.DataFrame) -> dict[str, dict[int, list[Stored]]]:
    incoming: dict[str, dict[int, list[Stored]]] = defaultdict(lambda: defaultdict(list))
    for key, export, message in zip(
        table["conversation"].to_list(), table["export"].to_list(), as_objects(table, Stored), strict=True
    ):
        incoming[key][export].append(message)
    return incoming


def _channels(
    store: Store, incoming: dict[str, dict[int, list[Stored]]], endless: set[str]
) -> tuple[dict[str, Channel], dict[int, Channel]]:
    """Return every channel by its key, adding those that are new, and the known ones by their numbers."""
    digests = {key: digest(key) for key in incoming}
    known = {row.digest: Channel(*row) for row in store.rows(tables.channels, digest=list(digests.values()))}
    new = [key for key in incoming if digests[key] not in known]
    added = {
        digests[key]: Channel(
            number, digests[key], key.partition(":")[0], key.partition(":")[2], key in endless, False
        )
        for key, number in zip(new, store.new_ids("channels", len(new)), strict=True)
    }
    store.add_tuples(tables.channels, (tuple(vars(channel).values()) for channel in added.values()))
    every = known | added
    return {key: every[digests[key]] for key in incoming}, {channel.id: channel for channel in known.values()}


def _progress(channel: Channel) -> dict[str, Any]:
    return {
        "id": channel.id,
        "dated": channel.dated,
        "numbering": channel.numbering,
        "last_line": channel.last_line,
    }


def _introduce(store: Store, new: list[Stored], amended: set[Stored], arrived: float) -> dict[str, int]:
    """Give new messages their ids, and note what they say of their authors. Return the people's numbers."""
    touched = [*amended, *new]
    people = enrol(store, {key for message in touched for key in (message.author, message.to) if key})
    for message, key in zip(new, store.new_ids("messages", len(new)), strict=True):
        message.key, message.person, message.arrived = key, people[message.author], arrived
        message.conversation = message.position = 0
    for fact in ("name", "minor"):
        stated = {
            message.person: getattr(message, fact) for message in touched if getattr(message, fact) is not None
        }
        store.update_each(tables.people, [{"id": person, fact: value} for person, value in stated.items()])
    if new:
        minute = int(arrived // 60)
        if before := store.row(tables.arrivals, minute=minute):
            store.update(tables.arrivals, {"messages": before.messages + len(new)}, minute=minute)
        else:
            store.add(tables.arrivals, minute=minute, messages=len(new), first_message=new[0].key)
    return people


def _write_messages(
    store: Store,
    by_channel: dict[int, list[Stored]],
    new: set[Stored],
    amended: set[Stored],
    people: dict[str, int],
) -> None:
    def place(message: Stored, channel: int) -> tuple[Any, ...]:
        """The values of the columns before `time`."""
        where = (channel, message.conversation, message.position)
        return (
            message.key,
            *where,
            message.person,
            message.arrived,
            message.line,
            message.numbered,
            message.numbering,
        )

    def content(message: Stored) -> tuple[Any, ...]:
        """Those from `time` on, which a later copy of the message can add to."""
        edits = json.dumps(message.edits, ensure_ascii=False) if message.edits else None
        links = (message.id, people.get(message.to or ""), message.reply_to)
        marks = (message.name, message.minor, message.deleted, message.edited, message.attachment)
        return message.time, message.zoned, message.text, edits, *links, *marks

    rows = (
        place(each, channel) + content(each)
        for channel, said in by_channel.items()
        for each in said
        if each in new
    )
    store.add_tuples(tables.messages, sorted(rows))
    columns = tables.messages.c.keys()
    names = ["id", *columns[columns.index("time") :]]
    store.update_each(
        tables.messages, [dict(zip(names, (each.key, *content(each)), strict=True)) for each in amended]
    )
