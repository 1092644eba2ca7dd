"""A case as a reviewer sees it, and as it is exported."""

from collections import defaultdict
from typing import Any

from spi.errors import InputError
from spi.review import queue, signals
from spi.review.findings import in_order_of_time
from spi.review.holds import describe_hold, holds_own_conversations
from spi.review.snapshots import save_snapshot
from spi.review.terms import OPEN
from spi.scoring.counterparts import TOP_LINES
from spi.store import cases, messages, people, tables
from spi.store.database import Database
from spi.store.messages import Stored
from spi.store.transaction import Store, now

FORMAT = 1

# A case shows this many lines on either side of each of the person's own.
AROUND = 25

NOTICE = "A score asks a person to look. It is not a finding against anyone."


class NoSuchCase(InputError):
    pass


def find(store: Store, number: int) -> Any:
    if not (0 < number < 2**53 and (case := store.row(tables.cases, id=number))):
        raise NoSuchCase(f"There is no case {number}. It may have been erased.")
    return case


def last_verdict(store: Store, number: int) -> Any:
    """Return the latest verdict that was not undone, with its lines, or None."""
    current = [verdict.id for verdict in cases.verdicts_on(store, [number]) if not verdict.undone]
    return store.row(tables.verdicts, id=current[-1]) if current else None


def describe(store: Store, number: int) -> dict[str, Any]:
    """Return all that is known of a case but its conversations."""
    case = find(store, number)
    (facts,) = queue.listed(store, [number])
    latest_verdict = last_verdict(store, number)
    verdict = latest_verdict if case.status != OPEN else None
    named = store.rows(tables.holds, person=case.person)
    return facts | {
        "messages": len(verdict.lines) if verdict else store.count(tables.case_lines, case=number),
        "conversation_count": len(cases.conversations_in(store, [number], verdict and verdict.last_message)),
        "rise": case.history,
        "signals": signals.shown_in(store, number),
        "hold": next(map(describe_hold, named), None),
        "holds_conversations": holds_own_conversations(case),
        "reports": _reports(store, number, latest_verdict),
        "since_verdict": count_changes_since_verdict(store, latest_verdict),
        "decisions": [
            {
                name: getattr(each, name)
                for name in ("at", "reviewer", "route", "verdict", "note", "undone", "score", "model")
            }
            for each in cases.verdicts_on(store, [number])
        ],
    }


def count_changes_since_verdict(store: Store, verdict: Any) -> dict[str, int]:
    """Count the person's `messages` and the `reports` that `verdict` was not given on. It may be None."""
    if not verdict:
        return {"messages": 0, "reports": 0}
    return {
        "messages": cases.count_lines_since(store, verdict.case, verdict.revision),
        "reports": len(cases.list_reports_since(store, verdict.case, verdict.revision)),
    }


def conversations(
    store: Store, number: int, silence: float, most: int | None = None
) -> dict[str, list[dict[str, Any]]]:
    """Return a case's text, in order of time. The person's top lines are `evidence`.

    A decided case has the lines and scores that its verdict was given on, and keeps what came later apart.
    With `most`, only that many of the highest-scoring conversations are read.
    """
    case, verdict = find(store, number), last_verdict(store, number)
    rows = cases.lines_in(store, number)
    scores = {row.message: row.score for row in rows}
    new = {row.message for row in rows if verdict and row.since > verdict.revision}
    reported = {report.message for report in store.rows(tables.reports, case=number)}
    peaks: dict[int, float] = defaultdict(float)
    for row in rows:
        peaks[row.conversation] = max(
            peaks[row.conversation], (row.score or 0) + (row.message in new) + (row.message in reported)
        )
    loaded = in_order_of_time(messages.load(store, sorted(peaks, key=lambda each: -peaks[each])[:most]))
    keys = messages.conversation_keys(store, silence, loaded).rows_by_key("number", unique=True)
    showing = signals.by_line(store, number)
    marks = signals.examples_among(store, [message.key for said in loaded.values() for message in said])

    def shown(part: messages.Conversations, scores: dict[int, float | None]) -> list[dict[str, Any]]:
        evidence = _top(scores) | _top({key: scores[key] for key in new if key in scores}) | reported
        by_key: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for each, said in part.items():
            key, offset = keys[each]
            by_key[key] += [
                _line(message, offset, case.person, scores)
                | {
                    "evidence": message.key in evidence,
                    "new": message.key in new,
                    "reported": message.key in reported,
                    "signals": showing.get(message.key, []),
                    "example_of": marks.get(message.key, {}),
                }
                for message in near_own(said, case.person)
            ]
        return [
            {"conversation": key.partition(":")[2], "lines": lines} for key, lines in by_key.items() if lines
        ]

    if case.status == OPEN:
        return {"conversations": shown(loaded, scores), "later_conversations": []}
    judged = {
        each: [message for message in said if message.key <= verdict.last_message]
        for each, said in loaded.items()
    }
    later = {
        each: [message for message in said if message.key > verdict.last_message]
        for each, said in loaded.items()
    }
    later_scores = {key: score for key, score in scores.items() if key > verdict.last_message}
    given_on = {key: score for key, score in verdict.lines if key in scores}
    return {"conversations": shown(judged, given_on), "later_conversations": shown(later, later_scores)}


def near_own(said: list[Stored], person: int) -> list[Stored]:
    """Return a person's lines in a conversation, with those around them."""
    near = {
        at + step
        for at, each in enumerate(said)
        if each.person == person
        for step in range(-AROUND, AROUND + 1)
    }
    return [message for at, message in enumerate(said) if at in near]


def export(database: Database, number: int, who: str, silence: float) -> dict[str, Any]:
    """Return a case whole. That is written to the audit log first."""
    with database.writing() as store:
        save_snapshot(store, find(store, number))
        store.record(who, "export", number)
    with database.reading() as store:
        return {
            "format": FORMAT,
            "notice": NOTICE,
            "exported_by": who,
            "exported_at": now(),
            **describe(store, number),
            **conversations(store, number, silence),
            "audit": [
                {"at": row.at, "who": row.who, "action": row.action} for row in cases.audit_log(store, number)
            ],
        }


def _top(scores: dict[int, float | None]) -> set[int]:
    return set(
        sorted((key for key in scores if scores[key]), key=lambda key: (-(scores[key] or 0), key))[:TOP_LINES]
    )


def _line(message: Stored, offset: int, person: int, scores: dict[int, float | None]) -> dict[str, Any]:
    return {
        "key": message.key,
        "line": messages.shown_line(message, offset),
        "author": message.author.partition(":")[2],
        "time": message.time,
        "dated": message.dated,
        "zone": "UTC" if message.zoned else None,
        "text": message.text,
        "own": message.person == person,
        "score": scores.get(message.key),
        "to": message.to and message.to.partition(":")[2],
        **{name: getattr(message, name) for name in ("id", "reply_to", "name", "minor", "attachment")},
        "deleted": bool(message.deleted),
        "edited": bool(message.edited or message.edits),
        "edits": message.edits or [],
    }


def _reports(store: Store, number: int, verdict: Any) -> list[dict[str, Any]]:
    rows = sorted(store.rows(tables.reports, case=number))
    new_ids = (
        {row.id for row in cases.list_reports_since(store, number, verdict.revision)} if verdict else set()
    )
    reporters = people.keys_of(store, {row.reporter for row in rows if row.reporter})
    about = {
        row.id: row.platform_id
        for row in store.rows(tables.messages, id={row.message for row in rows if row.message})
    }
    return [
        {
            "at": row.at,
            "reporter": reporters.get(row.reporter, "").partition(":")[2] or None,
            "message": about.get(row.message),
            "reason": row.reason,
            "new": row.id in new_ids,
        }
        for row in rows
    ]
