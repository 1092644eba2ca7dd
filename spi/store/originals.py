"""The record of the inbox's files."""

import json

from sqlalchemy import select

from spi.store import tables
from spi.store.transaction import Row, Store

PENDING_ERASURES_FACT = "pending erasures"


def arrived_since(store: Store, moment: float) -> list[Row]:
    """Return the recent files' records, without their authors."""
    files = tables.originals.c
    return store.query(select(files.path, files.arrived, files.size, files.whole).where(files.arrived > moment))


def get_pending_erasures(store: Store) -> dict[int, list[str]]:
    """Return, by inode, the times of the erasures during which an inbox file was still arriving."""
    return dict(json.loads(store.fact(PENDING_ERASURES_FACT) or "[]"))


def set_pending_erasures(store: Store, pending: dict[int, list[str]]) -> None:
    store.set_fact(PENDING_ERASURES_FACT, json.dumps(list(pending.items())))
