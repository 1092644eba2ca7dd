"""The event feed. An event is written in the transaction that causes it, and names people only by number."""

import uuid
from typing import Any

from sqlalchemy import bindparam, select

from spi.store import tables
from spi.store.transaction import Row, Store, now

events, people = tables.events.c, tables.people.c

AFTER = (
    select(tables.events, people.author, people.source)
    .outerjoin(tables.people, people.id == events.person)
    .where(events.id > bindparam("after"))
    .order_by(events.id)
    .limit(bindparam("count"))
)


def emit(store: Store, kind: str, person: int | None = None, reviewer: str | None = None, **facts: Any) -> None:
    """`facts` go to the webhook too, so they name no one and quote nothing."""
    store.add(
        tables.events, key=uuid.uuid4().hex, at=now(), type=kind, facts=facts, person=person, reviewer=reviewer
    )


def after(store: Store, number: int, count: int) -> list[Row]:
    """Writers take turns, so an event never appears behind one with a higher id."""
    return store.query(AFTER, after=number, count=count)


def list_rejected(store: Store) -> list[Row]:
    """Return the dead-letter queue, oldest first: events with the webhook's `status` and `rejected_at`."""
    rejected = tables.rejected_events.c
    query = select(tables.events, rejected.status, rejected.at.label("rejected_at"))
    return store.query(query.join(tables.rejected_events, rejected.event == events.id).order_by(events.id))
