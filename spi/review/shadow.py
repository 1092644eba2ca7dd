"""A shadow run: the challenger scores the stored traffic beside the champion.

It opens no cases, but for a small share of the people whom only it would flag. Without those, no verdict could
ever be in its favour. They look and wait like random checks.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import polars as pl

from spi.evaluation.shadow import Comparison, Group
from spi.review.author_scores import CurrentScore
from spi.review.intake import Intake
from spi.review.labels import current_labels
from spi.review.terms import CONFIRMED, RANDOM_CHECK
from spi.scoring.model import Model
from spi.store import people, tables
from spi.store.transaction import Store

# A challenger gets at least this many cases, if there are so many to draw. And at most this share of the
# champion's.
FEWEST_CASES, MOST_CASES = 5, 0.25


@dataclass(frozen=True)
class Shadow:
    champion: Intake
    challenger: Model

    def flags(self) -> pl.DataFrame:
        """Bring the challenger up to date.

        Return each `person` whom either flags, with `champion` and `challenger`.
        Under a budget, the challenger would get a threshold that flags as many people as the champion's does.
        """
        # Its scores are kept apart from those that it will have as champion, since it then has to judge
        # everyone.
        reader = replace(
            self.champion, model=replace(self.challenger, identity=f"shadow {self.challenger.identity}")
        )
        reader.read_backlog()
        theirs, ours = _flagged(self.champion.current_scores()), reader.current_scores()
        if self.champion.budget:
            chosen = set(sorted(ours, key=lambda person: -ours[person].score)[: len(theirs)])
        else:
            chosen = _flagged(ours)
        rows = [(person, person in theirs, person in chosen) for person in sorted(theirs | chosen)]
        return pl.DataFrame(
            rows, {"person": pl.Int64, "champion": pl.Boolean, "challenger": pl.Boolean}, orient="row"
        )

    def open_blind_cases(self, flags: pl.DataFrame, share: float) -> int:
        """Draw by a hash of ids, so that the cases stand for all whom only the challenger flags."""
        only = flags.filter(champion=False)["person"].to_list()
        with self.champion.database.reading() as store:
            with_case = {case.person for case in store.rows(tables.cases, person=only)}
            drawn_before = store.count(tables.cases, shadow=self.challenger.version)
            by_lot = sorted(
                store.rows(tables.people, id=set(only) - with_case), key=lambda person: person.digest[::-1]
            )
        due = min(math.ceil(share * len(only)), math.ceil(MOST_CASES * len(flags.filter("champion"))))
        drawn = (
            [person.id for person in by_lot[: max(0, max(due, FEWEST_CASES) - drawn_before)]] if share else []
        )
        return (
            len(self.champion.put_forward(drawn, RANDOM_CHECK, shadow=self.challenger.version).opened)
            if drawn
            else 0
        )


def compare(store: Store, flags: pl.DataFrame, unseen: Callable[[pl.Series], Collection[str]]) -> Comparison:
    """Count the flags and their verdicts, among the people whose keys are `unseen` by both models."""
    keys = people.keys_of(store, flags["person"].to_list())
    kept = set(unseen(pl.Series("author", list(keys.values()), pl.String)))
    person_of = {case.id: case.person for case in store.rows(tables.cases, person=list(keys))}
    verdicts = {
        person_of[case]: each.verdict == CONFIRMED
        for case, each in current_labels(store, list(person_of)).items()
    }

    def group(champion: bool, challenger: bool) -> Group:
        members = flags.filter(champion=champion, challenger=challenger)["person"]
        counts = Counter(verdicts.get(person) for person in members if keys.get(person) in kept)
        return Group(counts.total(), counts[True], counts[False])

    return Comparison(group(True, True), group(True, False), group(False, True))


def _flagged(current_scores: dict[int, CurrentScore]) -> set[int]:
    return {person for person, current in current_scores.items() if current.flagged}
