"""The event feed as programs read it."""

from typing import Any

from spi.review import queue
from spi.store import events
from spi.store.transaction import Store

PAGE = 1000


def feed(store: Store, after: int) -> list[dict[str, Any]]:
    """A case's event names its people as they are now: no one, after an erasure."""
    rows = events.after(store, after, PAGE)
    listed = queue.listed(store, sorted({row.facts["case"] for row in rows if "case" in row.facts}))
    protect = {case["id"]: case["protect"] for case in listed}

    def people(row: Any) -> dict[str, Any]:
        named = {"author": row.author, "source": row.source, "protect": protect.get(row.facts["case"], [])}
        return named | ({"reviewer": row.reviewer} if row.reviewer else {})

    return [
        {
            "id": row.id,
            "type": row.type,
            "at": row.at,
            **row.facts,
            **(people(row) if "case" in row.facts else {}),
        }
        for row in rows
    ]
