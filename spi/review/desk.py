"""The rules of the review page: who has which case, what they have read, and their unsaved notes."""

import time
from typing import Any, NamedTuple

from spi.review import accounts, queue, verdicts
from spi.review.cases import find
from spi.review.snapshots import load_snapshot, save_snapshot
from spi.review.terms import OPEN, VerdictRoute
from spi.review.verdicts import Conflict
from spi.store import tables
from spi.store.transaction import Store

# A case stays with its reviewer for this long after they last did anything with it.
LEASE_SECONDS = 15 * 60


class Draft(NamedTuple):
    """`read_revision` is the case's revision when the reviewer last opened its text."""

    note: str = ""
    read_revision: int | None = None
    skipped: bool = False


def holder(case: Any) -> str | None:
    """Return the reviewer who has an open case now."""
    return case.leased_to if case.status == OPEN and (case.leased_until or 0) > time.time() else None


def holders(store: Store) -> dict[int, str]:
    """Return who has each case that is leased."""
    return {
        case.id: name
        for case in store.rows(tables.cases, leased_to=accounts.names(store))
        if (name := holder(case))
    }


def take(store: Store, number: int, reviewer: str, take_over: bool = False) -> str | None:
    """Lease an open case to a reviewer, unless a colleague has it.

    Return who has it. A reviewer has one at a time.
    """
    case = find(store, number)
    other = holder(case) if holder(case) != reviewer else None
    if case.status != OPEN or (other and not take_over):
        return other
    release(store, reviewer)
    store.update(tables.cases, {"leased_to": reviewer, "leased_until": time.time() + LEASE_SECONDS}, id=number)
    if other:
        store.record(reviewer, f"take over from {other}", number)
    return reviewer


def release(store: Store, reviewer: str) -> None:
    store.update(tables.cases, {"leased_to": None, "leased_until": None}, leased_to=reviewer)


def hand_out(store: Store, reviewer: str) -> int | None:
    """Lease the first case in the queue that no colleague has, and that the reviewer has not skipped."""
    skipped = {draft.case for draft in store.rows(tables.drafts, reviewer=reviewer, skipped=True)}
    for case in queue.in_order(store, [OPEN]):
        if case.id not in skipped and holder(case) in (None, reviewer):
            take(store, case.id, reviewer)
            return case.id
    return None


def draft(store: Store, number: int, reviewer: str) -> Draft:
    row = store.row(tables.drafts, case=number, reviewer=reviewer)
    return Draft(row.note, row.read_revision, row.skipped) if row else Draft()


def keep(store: Store, number: int, reviewer: str, **changes: Any) -> None:
    """Change a reviewer's draft of a case."""
    find(store, number)
    kept = draft(store, number, reviewer)._replace(**changes)
    store.delete(tables.drafts, case=number, reviewer=reviewer)
    store.add(
        tables.drafts,
        case=number,
        reviewer=reviewer,
        **kept._replace(note=kept.note.replace("\0", ""))._asdict(),
    )


def record_text_view(store: Store, case_id: int, reviewer: str) -> None:
    """Record the revision that a reviewer is reading, so that their verdict can be saved on it."""
    case = find(store, case_id)
    keep(store, case_id, reviewer, read_revision=case.revision)
    save_snapshot(store, case)


def skip(store: Store, number: int, reviewer: str) -> None:
    """Leave a case to the others. It is not handed to this reviewer again, though they can still open it."""
    keep(store, number, reviewer, skipped=True)
    release(store, reviewer)
    store.record(reviewer, "skip", number)


def decide(
    store: Store, number: int, reviewer: str, verdict: str, note: str, revision: int, overrule: bool
) -> None:
    """A verdict on the page needs the case to be the reviewer's, and its text to have been opened."""
    case = find(store, number)
    if (other := holder(case)) not in (None, reviewer):
        raise Conflict(f"Nothing was saved: {other} is reviewing this case. Take it over, or skip it.")
    # Any other revision is a retry or a conflict, which `verdicts.decide` tells apart.
    if case.revision == revision or load_snapshot(store, number, revision):
        if case.status != OPEN and not overrule:
            raise Conflict(
                f"Nothing was saved: this case is already {case.status}. To change that, tick Overrule."
            )
        if verdicts.contradicts(store, case, verdict) and not overrule:
            raise Conflict(
                "Nothing was saved: dismissing this case takes back its earlier confirmation. "
                "To do that, tick Overrule. If only what is new is harmless, confirm it again."
            )
        read_revision = draft(store, number, reviewer).read_revision
        if read_revision is None or read_revision < revision:
            raise Conflict("Nothing was saved: open the text before you give a verdict.")
    verdicts.decide(store, number, reviewer, verdict, note, revision, overrule, VerdictRoute.PAGE)


def undo(store: Store, number: int, reviewer: str) -> None:
    """The case comes back to the reviewer, with their note."""
    keep(store, number, reviewer, note=verdicts.undo(store, number, reviewer).note)
    take(store, number, reviewer)
