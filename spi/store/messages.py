"""Reading stored messages."""

import json
from collections.abc import Collection
from datetime import datetime, timedelta

import polars as pl
from sqlalchemy import bindparam, func, select

from spi.readers.assembling import as_table
from spi.readers.cutting import MOMENT, conversation_key
from spi.readers.deduplicate import Message
from spi.readers.erased import digest
from spi.readers.messages import DETAILS, SCHEMA
from spi.store import tables
from spi.store.people import KEY, keys_of, numbers_of
from spi.store.transaction import Row, Store, among

messages, conversations, channels = tables.messages.c, tables.conversations.c, tables.channels.c

EPOCH = datetime(1970, 1, 1)

WHITESPACE = " \t\r\n\u00a0\u3000"

CHANNEL_KEY = channels.source + ":" + channels.name

IN_CONVERSATIONS = (
    select(
        *(messages.conversation, messages.position, messages.person, messages.arrived, messages.recipient),
        *(messages.edits, messages.line, messages.time, messages.text, messages.platform_id, messages.reply_to),
        *(
            messages.name,
            messages.minor,
            messages.deleted,
            messages.edited,
            messages.attachment,
            messages.zoned,
        ),
        *(messages.numbered, messages.numbering, messages.id),
    )
    .where(among(messages.conversation))
    .order_by(messages.conversation, messages.position)
)
CONVERSATIONS_OF = select(messages.conversation).where(among(messages.person)).distinct()
PEOPLE_IN = select(messages.person).where(among(messages.conversation)).distinct()


class Stored(Message):
    """A message with its place in the store. `key` is its own id, and `person` its author's."""

    __slots__ = ("arrived", "conversation", "person", "position")
    key: int
    conversation: int
    position: int
    person: int
    arrived: float


Conversations = dict[int, list[Stored]]


def load(store: Store, numbers: Collection[int]) -> Conversations:
    """Return each conversation's messages, in order. One that no longer exists has none."""
    rows = store.query(IN_CONVERSATIONS, listed=list(numbers))
    keys = keys_of(store, {row[2] for row in rows} | {row[4] for row in rows if row[4]})
    loaded: Conversations = {number: [] for number in numbers}
    for (
        conversation,
        position,
        person,
        arrived,
        to,
        edits,
        line,
        time,
        text,
        id_,
        *details,
        zoned,
        numbered,
        numbering,
        key,
    ) in rows:
        wordings = edits and json.loads(edits)
        message = Stored(
            line,
            keys[person],
            time,
            text,
            id_,
            keys.get(to),
            *details,
            zoned,
            wordings,
            numbered,
            numbering,
            key,
        )  # type: ignore[call-arg]
        message.conversation, message.position, message.person, message.arrived = (
            conversation,
            position,
            person,
            arrived,
        )
        loaded[conversation].append(message)
    return loaded


def conversations_of(store: Store, people: Collection[int]) -> set[int]:
    return set(store.column(CONVERSATIONS_OF, listed=list(people)))


def people_in(store: Store, numbers: Collection[int]) -> set[int]:
    return set(store.column(PEOPLE_IN, listed=list(numbers)))


def names_of(store: Store, person: int) -> list[str]:
    """Every display name that a person's messages bear."""
    return store.column(
        select(messages.name).where(messages.person == person, messages.name.is_not(None)).distinct()
    )


def last_time_of(store: Store, person: int) -> str | None:
    """The latest date that a person's messages bear."""
    return store.column(
        select(func.max(messages.time)).where(messages.person == person, messages.zoned.is_not(None))
    )[0]


def channel_keys(store: Store, numbers: Collection[int]) -> dict[int, str]:
    """Return the key of each conversation's channel."""
    return dict(store.query(CHANNEL_OF, listed=list(numbers)))


CHANNEL_OF = (
    select(conversations.id, CHANNEL_KEY)
    .join(tables.channels, channels.id == conversations.channel)
    .where(among(conversations.id))
)


def conversation_keys(store: Store, silence: float, numbers: Collection[int] | None = None) -> pl.DataFrame:
    """Return each stored conversation's `number`, the `key` that a file's would have, and its `offset` in that.

    The pieces of one long conversation share a key. They come in order.
    """
    columns = {"number": pl.Int64, "conversation": pl.String, "endless": pl.Boolean, "dated": pl.Boolean}
    columns |= dict.fromkeys(("numbering", "first", "last", "size"), pl.Int64)
    query = select(
        *(conversations.id, CHANNEL_KEY, channels.endless, channels.dated),
        *(conversations[name] for name in ("numbering", "first", "last", "size")),
    ).join(tables.channels, channels.id == conversations.channel)
    if numbers is None:
        rows = store.query(query)
    else:
        theirs = {row.channel for row in store.rows(tables.conversations, id=list(numbers))}
        rows = store.query(query.where(among(channels.id)), listed=theirs)
    pieces = pl.DataFrame(list(map(tuple, rows)), columns, orient="row").sort(
        "conversation", "numbering", "first", "last", "number"
    )
    quiet = pl.col("dated") & (pl.col("first") - pl.col("last").shift() > silence * 60e6)
    channel = pl.struct("conversation", "numbering")
    pieces = pieces.with_columns(
        stretch=(channel.ne_missing(channel.shift()) | quiet.fill_null(False)).cum_sum(),
        moment=pl.when("dated").then(pl.col("first").cast(pl.Datetime("us"))),
    )
    several = pl.col("stretch").n_unique().over("conversation") > 1
    return pieces.select(
        "number",
        key=conversation_key(pl.col("endless") | several),
        offset=pl.col("size").cum_sum().over("stretch") - pl.col("size"),
    )


def shown_line(message: Stored, offset: int) -> int:
    """A message's line as it was given, or else its place in the whole conversation."""
    return message.line or 0 if message.numbered or not message.dated else offset + message.position + 1


def as_table_of(loaded: Conversations, keys: pl.DataFrame) -> pl.DataFrame:
    """Lay conversations out as a file's messages, with their `number`. `keys` are from `conversation_keys`."""
    places = [
        (number, key, shown_line(each, offset))
        for number, key, offset in keys.rows()
        for each in loaded[number]
    ]
    table = as_table(
        [each for number in keys["number"] for each in loaded[number]], ("author", "time", "text", *DETAILS)
    )
    return pl.DataFrame(
        places, {"number": pl.Int64, "conversation": pl.String, "line": pl.Int64}, orient="row"
    ).hstack(table)


def with_platform_id(store: Store, source: str, id_: str, channel: str | None, author: str | None) -> list[Row]:
    """Return the `id`, `person` and `conversation` of the messages that have an id of the platform's."""
    query = select(messages.id, messages.person, messages.conversation).join(
        tables.channels, channels.id == messages.channel
    )
    query = query.where(messages.platform_id == id_, channels.source == source)
    if channel:
        query = query.where(channels.digest == digest(f"{source}:{channel}"))
    if author:
        query = query.where(messages.person.in_(numbers_of(store, [f"{source}:{author}"]).values()))
    return store.query(query)


def known_near(store: Store, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the stored conversations in which the authors of some rows spoke at the time of those rows."""
    first, last = rows.select(first=MOMENT.min().dt.epoch("us"), last=MOMENT.max().dt.epoch("us")).row(0)
    people = numbers_of(store, rows["author"].unique().to_list())
    numbers = set(store.column(DURING, listed=list(people.values()), start=first, end=last))
    keys = channel_keys(store, numbers)
    found = [
        (keys[number], 0, each.author, each.time, each.text)
        for number, said in load(store, numbers).items()
        for each in said
    ]
    return pl.DataFrame(found, SCHEMA, orient="row")


DURING = CONVERSATIONS_OF.join(tables.conversations, conversations.id == messages.conversation).where(
    conversations.last >= bindparam("start"), conversations.first <= bindparam("end")
)


def arrivals(store: Store) -> pl.DataFrame:
    """Return by when each minute's `messages` had `arrived`, and the id of its `first` message."""
    rows = store.rows(tables.arrivals)
    table = pl.DataFrame(
        list(map(tuple, rows)), dict.fromkeys(("arrived", "messages", "first"), pl.Int64), orient="row"
    )
    return table.with_columns((pl.col("arrived") + 1) * 60)


def latest(store: Store, first: int, most: int) -> pl.DataFrame:
    """Return the messages from the id `first` on, but no more than the last `most`."""
    people = tables.people.c
    query = (
        select(
            messages.conversation,
            messages.position,
            people.source + ":" + people.author,
            messages.time,
            messages.text,
        )
        .join(tables.people, people.id == messages.person)
        .where(messages.id >= first)
        .order_by(messages.id.desc())
        .limit(most)
    )
    return pl.DataFrame([(f"stored:{row[0]}", *row[1:]) for row in store.query(query)], SCHEMA, orient="row")


def microseconds(time: str) -> int:
    return (datetime.fromisoformat(time) - EPOCH) // timedelta(microseconds=1)


def list_authors_of_texts(store: Store, texts: Collection[str]) -> list[Row]:
    """Return the distinct pairs of author key and text, for messages that equal one of `texts` once trimmed."""
    trimmed = func.ltrim(func.rtrim(messages.text, WHITESPACE), WHITESPACE)
    query = select(KEY, trimmed).join_from(
        tables.messages, tables.people, tables.people.c.id == messages.person
    )
    return store.query(query.where(among(trimmed)).distinct(), listed=list(texts))


def list_conversations_involving(store: Store, person_ids: Collection[int]) -> set[int]:
    """Return the conversations in which any of some people wrote or received a message."""
    received = select(messages.conversation).where(among(messages.recipient)).distinct()
    return conversations_of(store, person_ids) | set(store.column(received, listed=list(person_ids)))


def read_messages_involving(store: Store, person_id: int) -> pl.DataFrame:
    """Return each wording of what a person wrote or received. `line` is null where none was given."""
    rows = store.query(
        select(CHANNEL_KEY.label("channel_key"), KEY.label("author_key"), tables.messages)
        .join_from(tables.messages, tables.channels, channels.id == messages.channel)
        .join(tables.people, tables.people.c.id == messages.person)
        .where((messages.person == person_id) | (messages.recipient == person_id))
    )
    wordings = [
        (row.channel_key, row.line if row.numbered else None, row.author_key, row.time, text, row.platform_id)
        for row in rows
        for text in (row.text, *json.loads(row.edits or "[]"))
    ]
    return pl.DataFrame(wordings, {**SCHEMA, "id": pl.String}, orient="row")
