"""Which of a case's verdicts stands."""

from typing import Any

from spi.review.terms import UNSURE
from spi.store import cases
from spi.store.transaction import Store


def current_labels(store: Store, numbers: list[int] | None = None) -> dict[int, Any]:
    """Return each case's verdict that counts as a label.

    It stands while the case is open again, or unsure again.
    """
    labels: dict[int, Any] = {}
    for verdict in cases.verdicts_on(store, numbers):
        if verdict.undone:
            continue
        if verdict.verdict != UNSURE:
            labels[verdict.case] = verdict
        elif verdict.case in labels and labels[verdict.case].revision == verdict.revision:
            del labels[verdict.case]
    return labels
