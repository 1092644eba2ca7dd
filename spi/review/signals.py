"""The signals that a case's lines show."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from spi.review.findings import Finding
from spi.store import cases, tables
from spi.store.transaction import Store


def keep_signals(store: Store, number: int, finding: Finding, judged_up_to: int = 0) -> None:
    """Replace those of the lines that were just scored. Lines that have had their verdict keep theirs."""
    scored = [
        message.key for seen in finding.seen.values() for message, _ in seen.lines if message.key > judged_up_to
    ]
    shown = [
        (number, *each) for seen in finding.seen.values() for each in seen.signals if each[0] > judged_up_to
    ]
    if scored and not finding.is_new:
        store.delete(tables.case_signals, message=scored)
    store.add_tuples(tables.case_signals, shown)


def shown_in(store: Store, number: int) -> list[dict[str, Any]]:
    """Return each signal's `name`, highest `score` and count of `lines`, in the order of their first lines."""
    scores = defaultdict(list)
    for row in cases.signals_in(store, number):
        scores[row.signal].append(row.score)
    return [{"name": name, "score": max(each), "lines": len(each)} for name, each in scores.items()]


def by_line(store: Store, number: int) -> dict[int, list[str]]:
    """Return the signals that each message shows, the strongest first."""
    names = defaultdict(list)
    for row in cases.signals_in(store, number):
        names[row.message].append(row.signal)
    return names


def examples_among(store: Store, messages: Collection[int]) -> dict[int, dict[str, bool]]:
    """Return the signals that reviewers have marked each message as showing, or not showing."""
    marks: dict[int, dict[str, bool]] = defaultdict(dict)
    for row in store.rows(tables.examples, message=list(messages)):
        marks[row.message][row.signal] = row.positive
    return marks
