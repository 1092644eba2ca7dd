"""The order in which cases wait, and the list that shows them."""

import hashlib
import random
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

from spi.review.labels import current_labels
from spi.review.terms import CHECK_EVERY, OPEN, RANDOM_CHECK, STATUSES, is_waiting_check
from spi.scoring.counterparts import GUESS, Counterpart, merged
from spi.store import cases, people, tables
from spi.store.transaction import Store


def in_order(store: Store, statuses: Collection[str] = STATUSES) -> list[Any]:
    """Return the cases of some statuses, the open ones first.

    A case with a minor to protect comes first, then one that a report prioritized, and then the highest score.
    Random checks are spread within their own tier, so that the order does not reveal them.
    """
    ranked = sorted(
        cases.places(store, statuses), key=lambda case: (*_get_tier(case), -(case.score or 0), case.id)
    )
    verdict_count = store.count(tables.verdicts, undone=False)
    ordered: list[Any] = []
    for (has_no_minor, _), tier_cases in groupby((case for case in ranked if case.status == OPEN), _get_tier):
        tier = list(tier_cases)
        checks = sorted(filter(is_waiting_check, tier), key=lambda case: case.id)
        flagged = [case for case in tier if not is_waiting_check(case)]
        if has_no_minor:
            ordered += interleave(flagged, checks, verdict_count + len(ordered))
        else:
            ordered += _scatter_checks(flagged, checks)
    return ordered + [case for status in STATUSES[1:] for case in ranked if case.status == status]


def interleave(flagged: Sequence[Any], checks: Sequence[Any], turn: int) -> list[Any]:
    """Give the checks one place in every ten. Which one varies, so that a check is not known by its place.

    `turn` is how many cases have gone before, so that the places stay as they are while the queue is worked.
    """
    order: list[Any] = []
    left, spare = list(reversed(flagged)), list(reversed(checks))
    while left and spare:
        ten, place = divmod(turn + len(order), CHECK_EVERY)
        is_check = place == 1 + hashlib.sha256(b"%d" % ten).digest()[0] % (CHECK_EVERY - 1)
        order.append((spare if is_check else left).pop())
    return [*order, *reversed(left), *reversed(spare)]


def listed(store: Store, numbers: Sequence[int]) -> list[dict[str, Any]]:
    """Return what a list shows of each case.

    `protect` has ids, likeliest first, and `counterparts` says more.
    """
    rows, named = cases.with_person(store, numbers), counterparts(store, numbers)
    at_risk = cases.protected_in(store, [row.person for row in rows.values()])
    labels = current_labels(store, list(rows))
    return [
        {
            **{name: getattr(row, name) for name in ("id", "author", "source", "status", "origin", "score")},
            "protect": [
                each["author"]
                for each in named[row.id]
                if row.origin != RANDOM_CHECK or row.status == "confirmed" or row.reopened
            ],
            "counterparts": named[row.id],
            "protected_in": at_risk.get(row.person, []),
            **{
                name: getattr(row, name)
                for name in ("name", "minor", "revision", "opened", "waiting_since", "model", "shadow")
            },
            "standing_verdict": labels[row.id].verdict if row.id in labels else None,
            "reported": row.reports > 0,
            "reopened": row.status == OPEN and row.reopened,
        }
        for row in (rows[number] for number in numbers if number in rows)
    ]


def counterparts(store: Store, numbers: Collection[int]) -> dict[int, list[dict[str, Any]]]:
    """Return whom each case's person was talking to, likeliest first."""
    found, who = defaultdict(list), {}
    for row in cases.counterparts_in(store, numbers):
        found[row.case].append(Counterpart(key := f"{row.source}:{row.author}", row.basis, row.weight))
        who[key] = row
    own_cases = store.rows(tables.cases, person={row.person for row in who.values()})
    flagged = {case.person for case in own_cases if case.origin != RANDOM_CHECK and case.status != "dismissed"}
    named_before = defaultdict(set)
    for verdict in cases.verdicts_on(store, list(found)):
        if not verdict.undone:
            named_before[verdict.case].update(verdict.protect)

    def shown(number: int, each: Counterpart) -> dict[str, Any]:
        row = who[each.person]
        return {
            **{"author": row.author, "name": row.name, "minor": row.minor, "basis": each.basis},
            "guess": each.basis == GUESS,
            "flagged": row.person in flagged,
            "new": number in named_before and row.person not in named_before[number],
        }

    return {number: [shown(number, each) for each in merged(found.get(number, []))] for number in numbers}


def search(store: Store, words: str) -> list[int]:
    """Find cases by their number, their person's id or name, a reviewer, or a date such as 2026-03-02."""
    found = {case.id for case in store.rows(tables.cases, person=people.search(store, words))}
    found |= cases.decided_by(store, words)
    if re.fullmatch(r"\d{4}-\d\d(-\d\d)?", words):
        found |= cases.active_on(store, words)
    number = int(match[1]) if (match := re.fullmatch(r"(?:case )?#?([0-9]{1,15})", words.lower())) else None
    ordered = [case.id for case in in_order(store) if case.id in found or case.id == number]
    return sorted(ordered, key=lambda each: each != number)


def _scatter_checks(flagged: Sequence[Any], checks: Sequence[Any]) -> list[Any]:
    """Insert each check at a pseudo-random index. `interleave` would put it last in a tier of under ten."""
    ordered = list(flagged)
    for check in checks:
        ordered.insert(random.Random(check.id).randint(0, len(ordered)), check)
    return ordered


def _get_tier(case: Any) -> tuple[bool, bool]:
    return not case.minor, not case.prioritized
