"""Opening cases from findings, adding to those that exist, and opening decided ones again."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from spi.review.findings import Finding, provenance
from spi.review.signals import keep_signals
from spi.review.terms import CONFIRMED, FLAG, OPEN, RANDOM_CHECK, REPORT, SYSTEM, WARNING
from spi.scoring.counterparts import GUESS, TOP_LINES
from spi.scoring.model import Model
from spi.store import cases, events, messages, people, tables
from spi.store.transaction import Store, now

# A case keeps at most this many points of its score's history.
LONGEST_HISTORY = 24

# The same line scores a hair differently in another batch.
TOLERANCE = 1e-6

# Why a case is reopened.
NEW_COUNTERPART = "someone new may need protection"
NEW_EVIDENCE = "new evidence"
REPORTED = "reported"

WHY = {FLAG: "flagged", WARNING: "early warning", REPORT: "reported", RANDOM_CHECK: "random check"}


def apply_findings(
    store: Store, model: Model, findings: Sequence[Finding], shadow: str | None = None
) -> list[int]:
    """Return the people whose case was opened, or opened again."""
    known = {case.person: case for case in store.rows(tables.cases, person=[each.person for each in findings])}
    opened = []
    for finding in findings:
        if case := known.get(finding.person):
            opened += [finding.person] * _revisit(store, model, case, finding)
        elif finding.is_new:
            _open(store, model, finding, shadow if finding.origin == RANDOM_CHECK else None)
            opened.append(finding.person)
    return opened


def reopen(store: Store, case: Any, why: str, who: str = SYSTEM) -> None:
    """Earlier verdicts stay on record, and stand as labels until there is another."""
    changes = {
        "status": OPEN,
        "waiting_since": now(),
        "revision": case.revision + 1,
        "reports": 0,
        "prioritized": False,
        "reopened": True,
    }
    store.update(tables.cases, changes, id=case.id)
    store.delete(tables.drafts, case=case.id, note="")
    store.record(who, f"reopen: {why}", case.id)
    events.emit(store, "case.reopened", case.person, case=case.id, reason=why)


def line_hash(channel: str, author: str, text: str) -> bytes:
    """What a case keeps of a line that has expired. The 0 is there because format 1 had it."""
    return hashlib.sha256(json.dumps([channel, author, text, 0]).encode()).digest()[:16]


def _open(store: Store, model: Model, finding: Finding, shadow: str | None) -> None:
    score = finding.current.score if finding.current else None
    written = sum(len(seen.lines) for seen in finding.seen.values())
    number = store.add(
        tables.cases,
        person=finding.person,
        origin=finding.origin,
        status=OPEN,
        revision=0,
        score=score,
        model=provenance(model),
        history=[*finding.history, (written, score)] if score is not None else [],
        opened=now(),
        waiting_since=now(),
        reports=0,
        announced=False,
        reopened=False,
        opened_by=model.version,
        shadow=shadow,
    )
    _add_lines(store, number, 0, finding)
    keep_signals(store, number, finding)
    _name_counterparts(store, number, finding, False)
    why = (
        f"drawn from those whom only model {shadow} flags"
        if shadow
        else f"{WHY[finding.origin or FLAG]}, by model {model.version}"
    )
    store.record(SYSTEM, f"open: {why}", number)
    events.emit(
        store,
        "case.opened",
        finding.person,
        case=number,
        origin=finding.origin,
        score=score,
        model=model.version,
    )


def _revisit(store: Store, model: Model, case: Any, finding: Finding) -> bool:
    """Bring a case up to date, and return whether that opened it again. A decided one keeps its score."""
    verdicts = [verdict for verdict in cases.verdicts_on(store, [case.id]) if not verdict.undone]
    judged_up_to = max((verdict.last_message for verdict in verdicts), default=0)
    added = _add_lines(store, case.id, case.revision, finding, judged_up_to)
    keep_signals(store, case.id, finding, 0 if case.status == OPEN else judged_up_to)
    newly_named = _name_counterparts(store, case.id, finding, case.status == CONFIRMED)
    if case.status == OPEN:
        stands_out = bool(added) and max(added) >= _bar(store, model, case.id)
        _rescore(store, model, case, finding, bool(added), stands_out or newly_named)
        return False
    if not (why := _reason_to_reopen(store, model, case, finding, verdicts, bool(added) or newly_named)):
        return False
    reopen(store, case, why)
    _rescore(store, model, case, finding, True, True)
    return True


def _reason_to_reopen(
    store: Store, model: Model, case: Any, finding: Finding, verdicts: Sequence[Any], has_news: bool
) -> str | None:
    if not (has_news or finding.origin) or (case.status != CONFIRMED and finding.origin not in (FLAG, WARNING)):
        return None
    named_before = {person for verdict in verdicts for person in verdict.protect}
    named = cases.named_since(store, case.id, verdicts[-1].last_message)
    if has_news and finding.changed:
        named = {row.person for row in store.rows(tables.counterparts, case=case.id)}
    if named - named_before:
        return NEW_COUNTERPART
    # More of the same does not change a confirmation.
    if case.status != CONFIRMED and cases.has_line_since(
        store, case.id, verdicts[-1].revision, _bar(store, model, case.id)
    ):
        return NEW_EVIDENCE
    return None


def _bar(store: Store, model: Model, number: int) -> float:
    """A line is evidence if it stands out, and is among the person's top few."""
    return max([model.card.line_threshold, *cases.top_scores(store, number, TOP_LINES)[-1:]]) - TOLERANCE


def _rescore(store: Store, model: Model, case: Any, finding: Finding, grew: bool, weighty: bool) -> None:
    """Something `weighty`, or another model, starts a new revision."""
    if not finding.current:
        return
    score, other_model = finding.current.score, case.model["id"] != model.identity
    changes: dict[str, Any] = {"score": score, "model": provenance(model)}
    if weighty or other_model:
        changes["revision"] = case.revision + 1
    if case.origin in (RANDOM_CHECK, WARNING) and finding.origin in (FLAG, WARNING):
        changes["origin"] = finding.origin
    if grew:
        history = [*case.history, (store.count(tables.case_lines, case=case.id), score)]
        changes["history"] = history if len(history) <= LONGEST_HISTORY else history[::2]
    store.update(tables.cases, changes, id=case.id)
    if other_model or abs(score - (case.score or 0)) >= 0.05:
        store.record(SYSTEM, f"rescore: {score:.3f}, by model {model.version}", case.id)


def _add_lines(
    store: Store, number: int, revision: int, finding: Finding, judged_up_to: int = 0
) -> list[float]:
    """Point the case at the person's lines. Return the scores of those that are new, or newly made worse."""
    lines = [line for seen in finding.seen.values() for line in seen.lines]
    if not lines:
        return []
    known = {row.message: row for row in store.rows(tables.case_lines, message=[each.key for each, _ in lines])}
    returning = (
        set()
        if finding.is_new
        else _returning(store, number, [each for each, _ in lines if each.key not in known])
    )
    rows, added = [], []
    for message, score in lines:
        before, wordings = known.get(message.key), len(message.wordings)
        if before and (before.wordings, round(before.score or 0, 5)) == (wordings, round(score or 0, 5)):
            continue
        worse = before and wordings > before.wordings and (score or 0) > (before.score or 0) + TOLERANCE
        if worse or not (before or message.key in returning or message.key <= judged_up_to):
            added.append(score or 0)
            rows.append((number, message.key, None, score, wordings, revision))
        else:
            rows.append((number, message.key, None, score, wordings, before.since if before else 0))
    store.delete(tables.case_lines, message=[row[1] for row in rows if row[1] in known])
    store.add_tuples(tables.case_lines, rows)
    return added


def _returning(store: Store, number: int, new: list[messages.Stored]) -> set[int | None]:
    """Return the messages that the case had before they expired. Their hashes make way for them."""
    channels = messages.channel_keys(store, {message.conversation for message in new})
    hashes = {each.key: line_hash(channels.get(each.conversation, ""), each.author, each.text) for each in new}
    found = {row.expired for row in store.rows(tables.case_lines, case=number, expired=set(hashes.values()))}
    store.delete(tables.case_lines, case=number, expired=found)
    return {key for key, hashed in hashes.items() if hashed in found}


def _name_counterparts(store: Store, number: int, finding: Finding, confirmed: bool) -> bool:
    """Return whether anyone new was named.

    Flagged and reported conversations count, and a new case's worst. For a confirmed person, so does anyone
    clearly addressed.
    """
    if not finding.seen:
        return False
    before = store.rows(tables.counterparts, case=number)
    counted = {row.conversation for row in before}
    counted |= {conversation for conversation, seen in finding.seen.items() if seen.reported}
    if not counted:
        counted.add(max(finding.seen, key=lambda conversation: finding.seen[conversation].current.score))
    found = [
        (conversation, each)
        for conversation, seen in finding.seen.items()
        for each in seen.counterparts
        if seen.current.flagged or conversation in counted or (confirmed and each.basis != GUESS)
    ]
    numbers = people.numbers_of(store, {each.person for _, each in found})
    rows = [
        (number, conversation, numbers[each.person], each.basis, each.weight) for conversation, each in found
    ]
    store.delete(tables.counterparts, case=number, conversation=list(finding.seen))
    store.add_tuples(tables.counterparts, rows)
    return bool(set(numbers.values()) - {row.person for row in before})
