"""Two models set side by side on real traffic, where reviewers have decided only some of the flags."""

from typing import NamedTuple

import numpy as np

from spi.evaluation.bootstrap import DRAWS


class Group(NamedTuple):
    """People whom the same models flag, and how many of them were confirmed and dismissed."""

    people: int = 0
    confirmed: int = 0
    dismissed: int = 0

    def positives(self, random: np.random.Generator) -> np.ndarray:
        """Draw how many are positive. The undecided are like the decided, as far as so few can show."""
        share = random.beta(self.confirmed + 0.5, self.dismissed + 0.5, DRAWS)
        return self.confirmed + share * (self.people - self.confirmed - self.dismissed)


class Comparison(NamedTuple):
    both: Group = Group()
    champion_only: Group = Group()
    challenger_only: Group = Group()

    @property
    def confirmed(self) -> int:
        return sum(group.confirmed for group in self)

    def f05_gains(self) -> np.ndarray:
        """Draw the challenger's F0.5 less the champion's. Recall is of the positives that either flags."""
        random = np.random.default_rng(0)
        both, theirs, ours = (group.positives(random) for group in self)
        found = (both + theirs + ours).clip(1e-9)

        def f05(hits: np.ndarray, flagged: int) -> np.ndarray:
            return 1.25 * hits / (0.25 * found + flagged)

        challenger = f05(both + ours, self.both.people + self.challenger_only.people)
        return challenger - f05(both + theirs, self.both.people + self.champion_only.people)
