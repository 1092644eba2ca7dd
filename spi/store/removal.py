"""Taking messages out of the store, with all that points at them."""

from collections.abc import Callable, Collection
from datetime import datetime

from sqlalchemy import bindparam, delete, exists, func, select, update

from spi.readers.erased import digest
from spi.store import tables
from spi.store.messages import CHANNEL_KEY, people_in
from spi.store.people import KEY
from spi.store.scores import add_to_backlog
from spi.store.transaction import Row, Store, among

messages, conversations, people = tables.messages.c, tables.conversations.c, tables.people.c

_by = select(messages.id, messages.conversation, messages.person).where(messages.arrived < bindparam("before"))
BY_PERSON = _by.where(messages.person == bindparam("person"))
IN_CONVERSATIONS = _by.where(among(messages.conversation))

WITH_OLD_MESSAGES = select(conversations.id).where(conversations.first_arrival < bindparam("before"))

WHAT_IS_LEFT = (
    select(messages.conversation, func.count(), func.min(messages.arrived))
    .where(among(messages.conversation))
    .group_by(messages.conversation)
)
EMPTY_CHANNELS = select(tables.channels.c.id).where(
    among(tables.channels.c.id), ~exists().where(conversations.channel == tables.channels.c.id)
)
UNREFERENCED = select(people.id).where(
    among(people.id),
    *(
        ~exists().where(column == people.id)
        for column in (
            *(messages.person, messages.recipient, tables.reports.c.reporter),
            *(table.c.person for table in (tables.cases, tables.counterparts, tables.holds)),
        )
    ),
)
CASE_LINES = (
    select(tables.case_lines.c.message, CHANNEL_KEY, KEY, messages.text)
    .join(tables.messages, messages.id == tables.case_lines.c.message)
    .join(tables.channels, tables.channels.c.id == messages.channel)
    .join(tables.people, people.id == messages.person)
    .where(among(tables.case_lines.c.message))
)
WORD_TRACES = delete(tables.scores).where(
    tables.scores.c.model.in_(
        select(tables.models.c.id).where(~exists().where(tables.summaries.c.model == tables.models.c.id))
    ),
    among(tables.scores.c.conversation),
)
BLANK_REPORTS = (
    update(tables.reports)
    .where(
        tables.reports.c.at < bindparam("before"),
        tables.reports.c.reason != "",
        tables.reports.c.case.in_(
            select(tables.cases.c.id).where(
                tables.cases.c.status == "dismissed",
                ~exists().where(tables.holds.c.person == tables.cases.c.person),
            )
        ),
    )
    .values(reason="")
)


def remove_person(store: Store, person: int, before: float) -> None:
    """Remove what arrived from someone before a moment, their case, and all that was worked out from either."""
    theirs = store.query(BY_PERSON, person=person, before=before)
    touched = {row.conversation for row in theirs}
    # Traces can hold the words that someone used, so they go now and not at the next scoring.
    present = people_in(store, touched) | {person}
    for model in store.rows(tables.models):
        store.delete(tables.summaries, model=model.id, person=present)
        store.delete(tables.scores, model=model.id, conversation=touched)
    for table, time in ((tables.cases, "opened"), (tables.holds, "at")):
        if (row := store.row(table, person=person)) and datetime.fromisoformat(
            getattr(row, time)
        ).timestamp() < before:
            store.delete(table, person=person)
    if len(theirs) == store.count(tables.messages, person=person):
        store.delete(tables.counterparts, person=person)
        store.update(tables.reports, {"reporter": None, "reason": ""}, reporter=person)
        store.update(tables.messages, {"recipient": None}, recipient=person)
    remove_messages(store, theirs)
    store.delete(tables.people, id=store.column(UNREFERENCED, listed=[person]))


def rename_channels(store: Store, holding: str, rename: Callable[[str, str], str]) -> None:
    """Rename each channel whose name is `holding` some text. `rename` takes its name and source."""
    query = select(tables.channels).where(tables.channels.c.name.contains(holding, autoescape=True))
    for channel in store.query(query):
        if (name := rename(channel.name, channel.source)) != channel.name:
            hashed = digest(f"{channel.source}:{name}")
            # After an earlier erasure of the same person, the name may be taken. The two then stay apart.
            hashed += f" {channel.id}" * bool(store.row(tables.channels, digest=hashed))
            store.update(tables.channels, {"name": name, "digest": hashed}, id=channel.id)


def with_old_messages(store: Store, before: float) -> set[int]:
    return set(store.column(WITH_OLD_MESSAGES, before=before))


def old_messages(store: Store, numbers: Collection[int], before: float) -> list[Row]:
    return store.query(IN_CONVERSATIONS, listed=list(numbers), before=before)


def in_cases(store: Store, numbers: Collection[int]) -> list[Row]:
    """Return those of some messages that are a case's own lines, each with its channel, author and text."""
    return store.query(CASE_LINES, listed=list(numbers))


def blank_reports(store: Store, before: str) -> int:
    """A user's report can quote the chat, so its words expire with a dismissed case's."""
    return store.run(BLANK_REPORTS, before=before)


def remove_messages(store: Store, rows: Collection[Row]) -> None:
    """Remove messages, and the conversations, channels and people that are left with none."""
    touched = {row.conversation for row in rows}
    recipients = store.column(
        select(messages.recipient).where(among(messages.id), messages.recipient.is_not(None)),
        listed=[row.id for row in rows],
    )
    store.delete(tables.messages, id=[row.id for row in rows])
    for table in (tables.case_signals, tables.examples):
        store.delete(table, message=[row.id for row in rows])
    left = store.query(WHAT_IS_LEFT, listed=touched)
    store.update_each(
        tables.conversations, [{"id": number, "size": size, "first_arrival": at} for number, size, at in left]
    )
    emptied = touched - {row.conversation for row in left}
    channels = {row.channel for row in store.rows(tables.conversations, id=emptied)}
    store.delete(tables.conversations, id=emptied)
    store.delete(tables.channels, id=store.column(EMPTY_CHANNELS, listed=channels))
    store.delete(
        tables.people, id=store.column(UNREFERENCED, listed={*recipients, *(row.person for row in rows)})
    )
    # A summary needs the old traces to subtract, and has only numbers in them. Other traces can list words.
    store.run(WORD_TRACES, listed=touched)
    add_to_backlog(store, touched)
