"""What a case showed at a revision, so that a verdict can be saved on the revision that was read."""

from typing import Any, NamedTuple

from spi.review.terms import OPEN
from spi.store import cases, tables
from spi.store.transaction import Store


class Snapshot(NamedTuple):
    """The columns of `verdicts` that record what a verdict was given on. None holds chat text.

    Attributes:
        lines: Pairs of a message id and its score.
        protect: Ids of the people who may need protection.
        last_message: The id of the last message that the case covered.
    """

    revision: int
    score: float | None
    model: dict[str, Any]
    lines: list[tuple[int, float | None]]
    protect: list[int]
    last_message: int


def create_snapshot(store: Store, case: Any) -> Snapshot:
    return Snapshot(
        revision=case.revision,
        score=case.score,
        model=case.model,
        lines=[(row.message, row.score) for row in store.rows(tables.case_lines, case=case.id)],
        protect=sorted({row.person for row in store.rows(tables.counterparts, case=case.id)}),
        last_message=cases.seen_up_to(store, case.id, case.person),
    )


def save_snapshot(store: Store, case: Any) -> None:
    """Record that an open case's text is being read. A verdict deletes the case's snapshots."""
    if case.status == OPEN:
        content = create_snapshot(store, case)._asdict()
        store.delete(tables.case_snapshots, case=case.id, revision=case.revision)
        store.add(tables.case_snapshots, case=case.id, revision=case.revision, content=content)


def load_snapshot(store: Store, case_id: int, revision: int) -> Snapshot | None:
    """Return None if the text was not read at `revision`, or the case has had a verdict since."""
    row = store.row(tables.case_snapshots, case=case_id, revision=revision)
    return Snapshot(**row.content) if row else None
