"""The threshold that opens a budget of cases a day.

It aims for the week that ends a day from now to have seven days' budget. What that week has opened so far
counts, so a burst, as after a new model has read the history, is made up for in the days that follow.
"""

import numpy as np

WEEK, AHEAD = 7, 1

# However many cases the last days opened, the next are allowed this share of their budget.
LEAST = 0.5


def allowance(budget: float, days_so_far: float, opened: float) -> float:
    """Return how many more cases the week may open, now and in the days ahead."""
    return max(budget * (days_so_far + AHEAD) - opened, LEAST * budget * AHEAD)


def threshold_for_allowance(
    waiting: np.ndarray, recent: np.ndarray, recent_days: float, allowed: float
) -> float:
    """Return the lowest threshold at which the cases to come are within what is `allowed`.

    They are the people `waiting` without a case who score that much, and another day of people like the
    `recent`.
    """
    scores = np.concatenate([waiting, recent])
    weights = np.repeat([1, AHEAD / recent_days], [len(waiting), len(recent)])
    order = np.argsort(-scores, kind="stable")
    too_many = weights[order].cumsum() > allowed
    return float(np.nextafter(scores[order][too_many.argmax()], np.inf)) if too_many.any() else 0.0
