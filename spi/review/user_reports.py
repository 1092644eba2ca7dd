"""Users' reports, which open or raise a case whatever the score."""

from datetime import UTC, datetime, timedelta
from typing import Any

from spi.errors import InputError
from spi.readers.cleaning import shorten_id
from spi.readers.erased import hide_names, names_of
from spi.review.intake import Intake
from spi.review.terms import OPEN, RANDOM_CHECK, REPORT, SYSTEM
from spi.review.updating import REPORTED, reopen
from spi.store import cases, messages, people, tables
from spi.store.transaction import Store, now

# One reporter can move this many cases up the queue, and into the budget, within the period.
REPORTER_QUOTA = 3
QUOTA_PERIOD = timedelta(days=1)


def report(
    intake: Intake,
    source: str,
    author: str | None,
    message: str | None = None,
    conversation: str | None = None,
    reporter: str | None = None,
    reason: str = "",
) -> tuple[int, bool]:
    """Return the case's number, and whether it was opened by this. `message` is the platform's id of one."""
    with intake.database.reading() as store:
        conversation = conversation and hide_names(conversation, source, names_of(people.erased(store)))
        found = (
            messages.with_platform_id(store, source, shorten_id(message), conversation, author)
            if message
            else []
        )
    if not author and len(found) != 1:
        cause = "Several stored messages have that id" if found else "No stored message has that id"
        raise InputError(f"{cause}. Give its conversation or its author too.")
    with intake.database.writing() as store:
        keys = {name: f"{source}:{name}" for name in (author, reporter) if name}
        numbers = people.enrol(store, list(keys.values()))
    person = numbers[keys[author]] if author else found[0].person
    by = numbers[keys[reporter]] if reporter else None
    with intake.database.reading() as store:
        channel = conversation and f"{source}:{conversation}"
        reported = {row.conversation for row in found} or _likely_meant(store, person, channel, by)
    opened = person in intake.put_forward([person], REPORT, reported).opened
    with intake.database.writing() as store:
        about = found[0].id if len(found) == 1 else None
        number, reopened = _attach(store, person, by, about, reason)
    return number, opened or reopened


def _likely_meant(store: Store, person: int, channel: str | None, reporter: int | None) -> set[int]:
    """Return the person's latest few conversations in a channel, or else with the reporter."""
    theirs = messages.conversations_of(store, [person])
    if channel:
        meant = {number for number, key in messages.channel_keys(store, theirs).items() if key == channel}
    else:
        meant = theirs & messages.conversations_of(store, [reporter] if reporter else [])
    return set(sorted(meant)[-3:])


def _attach(
    store: Store, person: int, reporter: int | None, message: int | None, reason: str
) -> tuple[int, bool]:
    """The same report again changes nothing while the case is open, nor later if it is of the same message."""
    if not (case := store.row(tables.cases, person=person)):
        raise InputError("They were erased just now. Send the report again.")
    earlier = {(row.reporter, row.message, row.reason) for row in store.rows(tables.reports, case=case.id)}
    if (reporter, message, reason) in earlier and (message or (case.status == OPEN and case.reports)):
        return case.id, False
    is_prioritized = _is_within_quota(store, case, reporter)
    store.add(
        tables.reports,
        case=case.id,
        at=now(),
        reporter=reporter,
        message=message,
        reason=reason,
        prioritized=is_prioritized,
        since=case.revision,
    )
    store.record(SYSTEM, "report from a user", case.id)
    is_open = case.status == OPEN
    if not is_open:
        reopen(store, case, REPORTED)
    changes = {
        "reports": case.reports + 1 if is_open else 1,
        "prioritized": is_prioritized or (is_open and case.prioritized),
        "revision": case.revision + 1,
        "origin": REPORT if case.origin == RANDOM_CHECK else case.origin,
    }
    store.update(tables.cases, changes, id=case.id)
    return case.id, not is_open


def _is_within_quota(store: Store, case: Any, reporter_id: int | None) -> bool:
    """Whether a new report prioritizes its case.

    Anonymous reports may come from many users, so they share a quota only for people who have no messages.
    """
    if reporter_id is None and store.count(tables.case_lines, case=case.id):
        return True
    since = (datetime.now(UTC) - QUOTA_PERIOD).isoformat(timespec="seconds")
    case_ids = cases.list_prioritized_case_ids(store, reporter_id, since)
    # More reports on a case that they have already prioritized use up nothing.
    is_redundant = case.id in case_ids and case.status == OPEN and case.prioritized
    return len(case_ids) < REPORTER_QUOTA and not is_redundant
