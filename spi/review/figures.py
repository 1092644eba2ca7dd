"""How the review is going: the backlog, the time to a verdict, precision, and an estimate of what is missed."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import Any, NamedTuple

from spi.evaluation.prevalence import highest_likely_rate
from spi.review.terms import CONFIRMED, DISMISSED, OPEN, RANDOM_CHECK, STATUSES
from spi.store import cases, tables
from spi.store.transaction import Store

WEEK = timedelta(weeks=1)
WEEKS = 26


class Wait(NamedTuple):
    """One spell of a case in the queue. A case that is opened again has another."""

    since: datetime
    until: datetime | None
    verdict: str | None
    is_check: bool | None  # None for a case that was drawn for a challenger.
    model: str


def counts(store: Store) -> dict[str, int]:
    return dict.fromkeys(STATUSES, 0) | cases.counts_by(store, "status")


def figures(store: Store) -> dict[str, Any]:
    """Return the figures over all time, by week from Monday in UTC, and by the model that scored the case."""
    waits, moment = _waits(store), datetime.now(UTC)
    unflagged = store.count(tables.people) - sum(counts(store).values())
    by_model = defaultdict(list)
    for wait in waits:
        by_model[wait.model].append(wait)
    weeks = []
    monday = (moment - timedelta(days=moment.weekday())).replace(hour=0, minute=0, second=0, microsecond=0)
    for start in (monday - back * WEEK for back in reversed(range(WEEKS))):
        if any(wait.since < start + WEEK for wait in waits):
            opened = sum(start <= wait.since < start + WEEK for wait in waits)
            decided = [wait for wait in waits if wait.until and start <= wait.until < start + WEEK]
            backlog = _backlog(waits, min(start + WEEK, moment))
            weeks.append(
                {"week": start.date().isoformat(), "opened": opened, **backlog, **_outcomes(decided, unflagged)}
            )
    return {
        "cases": counts(store),
        "rejected_events": store.count(tables.rejected_events),
        **_backlog(waits, moment),
        **_outcomes(waits, unflagged),
        "by_week": weeks,
        "by_model": [
            {"model": model, "opened": len(theirs), **_backlog(theirs, moment), **_outcomes(theirs, unflagged)}
            for model, theirs in by_model.items()
        ],
    }


def _waits(store: Store) -> list[Wait]:
    """A spell ends at its first verdict, and its outcome is its last."""
    spells: dict[tuple[int, int], Wait] = {}
    decided: set[int] = set()
    # These are neither the champion's flags nor a random sample.
    for_shadows = cases.drawn_for_shadows(store)
    for row in cases.verdicts_on(store):
        if not row.undone:
            since, until = map(datetime.fromisoformat, (row.waiting_since, row.at))
            is_check: bool | None = row.origin == RANDOM_CHECK and row.case not in decided
            is_check = None if is_check and row.case in for_shadows else is_check
            first = Wait(since, until, None, is_check, row.model["version"])
            spells[row.case, row.revision] = spells.get((row.case, row.revision), first)._replace(
                verdict=row.verdict
            )
            decided.add(row.case)
    waiting = [
        Wait(
            datetime.fromisoformat(case.waiting_since),
            None,
            None,
            case.origin == RANDOM_CHECK,
            case.model["version"],
        )
        for case in store.rows(tables.cases, status=OPEN)
    ]
    return sorted([*spells.values(), *waiting], key=lambda wait: wait.since)


def _backlog(waits: Sequence[Wait], moment: datetime) -> dict[str, Any]:
    ages = [
        _hours(wait.since, moment)
        for wait in waits
        if wait.since <= moment and (not wait.until or wait.until > moment)
    ]
    return {
        "backlog": len(ages),
        "oldest_hours": max(ages, default=None),
        "median_age_hours": median(ages) if ages else None,
    }


def _outcomes(waits: Sequence[Wait], unflagged: int) -> dict[str, Any]:
    hours = [_hours(wait.since, wait.until) for wait in waits if wait.until]
    firm = [wait for wait in waits if wait.verdict in (CONFIRMED, DISMISSED)]
    flags = [wait.verdict == CONFIRMED for wait in firm if wait.is_check is False]
    return {
        "decided": len(hours),
        "median_hours_to_verdict": median(hours) if hours else None,
        "precision": sum(flags) / len(flags) if flags else None,
        "missed": _missed([wait.verdict == CONFIRMED for wait in firm if wait.is_check], unflagged),
    }


def _missed(checks: Sequence[bool], unflagged: int) -> dict[str, Any] | None:
    """The share of the unflagged that random checks confirm, with its upper 95% bound."""
    if not checks:
        return None
    hits, count = sum(checks), len(checks)
    at_most = highest_likely_rate(hits, count)
    people = {"people": round(unflagged * hits / count), "people_at_most": round(unflagged * at_most)}
    return {"confirmed": hits, "sampled": count, "share": hits / count, "at_most": at_most, **people}


def _hours(start: datetime, end: datetime) -> float:
    return round((end - start) / timedelta(hours=1), 2)
