"""Giving a verdict, overruling one, and taking one back."""

from typing import Any

from spi.errors import InputError
from spi.review.cases import find, last_verdict
from spi.review.labels import current_labels
from spi.review.snapshots import Snapshot, create_snapshot, load_snapshot
from spi.review.terms import CONFIRMED, DISMISSED, OPEN, VerdictRoute
from spi.review.updating import NEW_COUNTERPART, NEW_EVIDENCE, REPORTED, TOLERANCE, reopen
from spi.scoring.counterparts import TOP_LINES
from spi.store import cases, events, tables
from spi.store.scores import add_to_backlog
from spi.store.transaction import Store, now

LONGEST_NOTE = 20_000


class Conflict(InputError):
    """The case is not as the reviewer thought, so nothing was saved."""


def decide(
    store: Store,
    number: int,
    reviewer: str,
    verdict: str,
    note: str = "",
    revision: int | None = None,
    overrule: bool = False,
    route: VerdictRoute = VerdictRoute.CLI,
) -> None:
    """Record a verdict with all that it was given on. Earlier verdicts stay on record.

    Args:
        revision: The revision that was read, or None for the current one. What arrived after it is marked as
            new, and may reopen the case.
        overrule: Required to change a verdict that has another reviewer or came by another route.
        route: How the verdict arrived.
    """
    case = find(store, number)
    if not reviewer.strip() or not reviewer.isprintable() or len(note) > LONGEST_NOTE:
        raise InputError(f"Give the reviewer's name, and a note of at most {LONGEST_NOTE:,} characters.")
    previous = last_verdict(store, number)
    if previous and (previous.reviewer, previous.verdict, previous.note) == (reviewer, verdict, note):
        is_retry = revision == previous.revision or (revision is None and case.status != OPEN)
        if is_retry:
            return
    action = f"decide: {verdict}"
    if (contradicted := contradicts(store, case, verdict)) and not is_given_by(contradicted, reviewer, route):
        other_actor = format_actor(contradicted.reviewer, contradicted.route)
        if not overrule:
            raise Conflict(
                f"Nothing was saved: {other_actor} has {contradicted.verdict} this case. "
                "To change that, overrule it."
            )
        action += f", overruling {other_actor}"

    snapshot = _select_snapshot(store, case, revision)
    store.add(
        tables.verdicts,
        case=number,
        at=now(),
        reviewer=reviewer,
        route=route.value,
        verdict=verdict,
        note=note.replace("\0", ""),
        replaced=case.status,
        undone=False,
        origin=case.origin,
        waiting_since=case.waiting_since,
        **snapshot._asdict(),
    )
    changes = {"status": verdict, "revision": case.revision + 1, "leased_to": None, "leased_until": None}
    store.update(tables.cases, changes, id=number)
    store.delete(tables.case_snapshots, case=number)
    store.delete(tables.drafts, case=number, reviewer=reviewer)
    store.record(format_actor(reviewer, route), action, number)
    events.emit(store, "case.decided", case.person, reviewer, case=number, verdict=verdict, route=route.value)
    if case.status == OPEN and snapshot.revision != case.revision:
        _handle_unread_changes(store, find(store, number), snapshot)
    if verdict == CONFIRMED:
        # Whom they have approached since the snapshot matters now.
        later_conversation_ids = {
            row.conversation for row in cases.lines_in(store, number) if row.message > snapshot.last_message
        }
        if later_conversation_ids:
            add_to_backlog(store, later_conversation_ids)


def is_given_by(verdict: Any, reviewer: str, route: VerdictRoute) -> bool:
    """Whether a verdict has this reviewer and route. One with no recorded route counts as the page's."""
    return verdict.reviewer == reviewer and (verdict.route or VerdictRoute.PAGE) == route


def format_actor(reviewer: str, route: str | None) -> str:
    """Name who gave a verdict. A bare name means that they were signed in."""
    return reviewer if route in (None, VerdictRoute.PAGE) else f"{reviewer} via the {route}"


def contradicts(store: Store, case: Any, verdict: str) -> Any:
    """Return the earlier verdict that a new one would overturn, if any.

    A case that was opened again may go either way, but dismissing it takes back an earlier confirmation too.
    """
    if not (label := current_labels(store, [case.id]).get(case.id)):
        return None
    decided = case.status == label.verdict
    return label if decided or (label.verdict, verdict) == (CONFIRMED, DISMISSED) else None


def undo(store: Store, number: int, reviewer: str) -> Any:
    """Take back one's own verdict, if nothing has followed it. Return that verdict."""
    case, verdict = find(store, number), last_verdict(store, number)
    if not verdict or not is_given_by(verdict, reviewer, VerdictRoute.PAGE) or case.status != verdict.verdict:
        raise Conflict("Nothing was undone: your verdict is no longer the last word on this case.")
    store.update(tables.verdicts, {"undone": True}, id=verdict.id)
    store.update(tables.cases, {"status": verdict.replaced, "revision": case.revision + 1}, id=number)
    store.record(reviewer, f"undo: {verdict.verdict}", number)
    events.emit(
        store,
        "case.undone",
        case.person,
        reviewer,
        case=number,
        verdict=verdict.verdict,
        status=verdict.replaced,
    )
    return verdict


def _select_snapshot(store: Store, case: Any, revision: int | None) -> Snapshot:
    """Return what a verdict is given on. One that replaces another is given on what that one was."""
    if revision is None or revision == case.revision:
        if case.status == OPEN:
            return create_snapshot(store, case)
        replaced = last_verdict(store, case.id)
        return Snapshot(*(getattr(replaced, field) for field in Snapshot._fields))
    if 0 <= revision < case.revision and (snapshot := load_snapshot(store, case.id, revision)):
        return snapshot
    raise Conflict(
        f"Nothing was saved: case {case.id} is at revision {case.revision}, and it has had a verdict since "
        f"revision {revision}, or its text was not read at that revision. Read the case again."
    )


def _handle_unread_changes(store: Store, case: Any, snapshot: Snapshot) -> None:
    """Mark what arrived between reading and deciding as new, and reopen the case if it needs a reviewer."""
    read_scores = dict(snapshot.lines)
    is_same_model = snapshot.model["id"] == case.model["id"]

    def is_unread(line: Any) -> bool:
        if line.since != snapshot.revision:
            return line.since > snapshot.revision
        if line.message not in read_scores:
            return True
        return is_same_model and (line.score or 0) > (read_scores[line.message] or 0) + TOLERANCE

    unread_ids = [line.message for line in cases.lines_in(store, case.id) if is_unread(line)]
    store.update(tables.case_lines, {"since": snapshot.revision + 1}, message=unread_ids)
    unread_reports = cases.list_reports_since(store, case.id, snapshot.revision)
    counterpart_ids = {row.person for row in store.rows(tables.counterparts, case=case.id)}
    min_evidence_score = min(cases.top_scores(store, case.id, TOP_LINES), default=0) - TOLERANCE

    if counterpart_ids - set(snapshot.protect):
        reason = NEW_COUNTERPART
    elif case.status == CONFIRMED:
        return
    elif unread_reports:
        reason = REPORTED
    elif cases.has_line_since(store, case.id, snapshot.revision, min_evidence_score):
        reason = NEW_EVIDENCE
    else:
        return
    reopen(store, case, reason)
    is_prioritized = any(report.prioritized for report in unread_reports)
    store.update(tables.cases, {"reports": len(unread_reports), "prioritized": is_prioritized}, id=case.id)
