"""What may be neither erased nor expired: a case's own conversations, and those of a person who was named."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from spi.errors import InputError
from spi.review.terms import DISMISSED, is_waiting_check
from spi.store import cases, messages, people, tables
from spi.store.transaction import Store, now


@dataclass(frozen=True)
class Held:
    """`people` are the keys of those who are named or whose case holds, each with the reason."""

    people: dict[str, str]
    conversations: set[int]


def holds_own_conversations(case: Any) -> bool:
    """Until it is dismissed. A random check suspects no one, so it holds nothing while it waits."""
    return case.status != DISMISSED and not is_waiting_check(case)


def held(store: Store) -> Held:
    holding = [case for case in store.rows(tables.cases) if holds_own_conversations(case)]
    named = store.rows(tables.holds)
    reasons = {case.person: _reason(case) for case in holding}
    reasons |= {hold.person: describe_hold(hold) for hold in named}
    keys = people.keys_of(store, reasons)
    conversations = {row.conversation for row in cases.conversations_in(store, [case.id for case in holding])}
    conversations |= messages.list_conversations_involving(store, [hold.person for hold in named])
    return Held({keys[person]: reason for person, reason in reasons.items()}, conversations)


def why_held(store: Store, key: str, contacts: Collection[str] = ()) -> str | None:
    """Return why someone cannot be erased, if erasing them would remove anything that a hold or a case keeps.

    Args:
        contacts: Keys of those who share a conversation with them outside the store.
    """
    holds = {hold.person: hold for hold in store.rows(tables.holds)}
    person_ids = list(people.numbers_of(store, [key]).values())
    if own_hold := next(filter(None, map(holds.get, person_ids)), None):
        return describe_hold(own_hold)

    conversation_ids = messages.list_conversations_involving(store, person_ids)
    related_cases = {
        "": store.rows(tables.cases, person=person_ids),
        "they took part in ": store.rows(tables.cases, id=cases.with_lines_in(store, conversation_ids)),
        "their report is evidence in ": store.rows(
            tables.cases, id={report.case for report in store.rows(tables.reports, reporter=person_ids)}
        ),
    }
    for relation, rows in related_cases.items():
        if case := next(filter(holds_own_conversations, rows), None):
            return relation + _reason(case)

    for person_id, held_key in people.keys_of(store, holds).items():
        if held_key in contacts or conversation_ids & messages.list_conversations_involving(store, [person_id]):
            return f"they took part in a conversation that is held: {describe_hold(holds[person_id])}"
    return None


def set_hold(store: Store, key: str, reason: str, who: str) -> None:
    person = people.enrol(store, [key])[key]
    store.delete(tables.holds, person=person)
    store.add(tables.holds, person=person, reason=reason, who=who, at=now())
    store.record(who, f"hold: {reason}", person=person)


def lift_hold(store: Store, key: str, reason: str, who: str) -> None:
    person = people.numbers_of(store, [key]).get(key)
    if not (person and store.delete(tables.holds, person=person)):
        raise InputError("No hold was set on them. A case's hold ends when the case is dismissed.")
    store.record(who, f"lift hold: {reason}", person=person)


def _reason(case: Any) -> str:
    return f"case {case.id}, which is {case.status}"


def describe_hold(hold: Any) -> str:
    return f"{hold.reason} (set by {hold.who})"
