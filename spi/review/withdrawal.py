"""Taking back the cases that a model opened before it was rolled back."""

from collections.abc import Collection

from spi.review.intake import Intake
from spi.review.terms import FLAG, OPEN, WARNING
from spi.store import cases, events, tables
from spi.store.transaction import Store


def withdrawable(intake: Intake, version: str) -> list[int]:
    """Return the untouched cases that a version opened, of people whom the intake's model does not flag."""
    intake.catch_up()
    with intake.database.reading() as store:
        candidates = _untouched(store, version)
    current_scores = intake.current_scores(candidates.values())
    return [
        number
        for number, person in candidates.items()
        if person not in current_scores or not current_scores[person].flagged
    ]


def withdraw(intake: Intake, version: str, numbers: Collection[int], who: str) -> int:
    """Delete those that are still untouched, and return how many. Their people can be flagged again."""
    with intake.database.scoring_turn(), intake.database.writing() as store:
        still = {number: person for number, person in _untouched(store, version).items() if number in numbers}
        store.delete(tables.cases, id=list(still))
        for number, person in still.items():
            store.record(who, f"withdraw: opened by model {version}", number)
            events.emit(store, "case.withdrawn", person, case=number, model=version)
    return len(still)


def _untouched(store: Store, version: str) -> dict[int, int]:
    """Return, with its person, each flagged case that no one has reported, held, looked at or decided."""
    theirs = {
        case.id: case.person
        for case in store.rows(tables.cases, status=OPEN, origin=[FLAG, WARNING])
        if (case.opened_by or case.model["version"]) == version and not case.leased_to
    }
    held = {hold.person for hold in store.rows(tables.holds)}
    touched = cases.touched(store, theirs)
    return {number: person for number, person in theirs.items() if number not in touched and person not in held}
