"""Keeping the threshold true to `review.budget`.

Days are those of the traffic: messages' own dates where they have them, or else their arrival. So an export of
last week counts as a week.
"""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from spi.evaluation.budget import AHEAD, WEEK, allowance, threshold_for_allowance
from spi.review.author_scores import CurrentScore
from spi.store import cases, tables, traffic
from spi.store.transaction import Store

# The `budget`, the last traffic `day`, and `checkpoints`: pairs of a day and the last case id by then.
HISTORY_FACT = "budget"

# The threshold is set again once the traffic has moved on by this many days.
INTERVAL = 1 / 24

# It is first set once there are this many people for each case of a day's budget.
PEOPLE_PER_CASE = 3

# A flood makes the stored messages this many times as many.
FLOOD = 8


class ThresholdUpdate(NamedTuple):
    """A row of `thresholds`, and the new value of `HISTORY_FACT`."""

    row: dict[str, Any]
    history: dict[str, Any]

    def save(self, store: Store) -> None:
        store.delete(tables.thresholds, model=self.row["model"])
        store.add(tables.thresholds, **self.row)
        store.set_fact(HISTORY_FACT, json.dumps(self.history))


def is_due(store: Store, model: str, budget: float, cases_opened: bool) -> bool:
    """Whether the model has no threshold for this budget, or one from older traffic, or from much less of it.

    New traffic moves the threshold only once `cases_opened`, so that a busy day turns no one away. But one
    from a trickle, such as a trial file, says nothing of the flood that follows.
    """
    row = store.row(tables.thresholds, model=model)
    if not row or row.budget != budget:
        return store.last_id("people") >= PEOPLE_PER_CASE * budget
    growth = store.last_id("messages") / row.message_count
    return growth > FLOOD or (
        cases_opened and (growth > 1.1 or abs(traffic.latest_day(store) - row.day) >= INTERVAL)
    )


def compute_threshold(
    store: Store, model: str, budget: float, current_scores: Mapping[int, CurrentScore], cases_opened: bool
) -> ThresholdUpdate:
    """Compute the threshold that keeps the week within its budget.

    Args:
        model: The model's identity.
        budget: Cases a day.
        current_scores: Every author's score by that model.
        cases_opened: Whether the newest messages have had their cases opened.
    """
    today = traffic.latest_day(store)
    recent_authors, first_day = traffic.active_since(store, today - WEEK)
    recent_days = min(WEEK, max(1, math.ceil(today - first_day)))
    checkpoints = _update_checkpoints(store, budget, today, recent_days, cases_opened)

    # Case ids have gaps, so a checkpoint is converted to the number of budgeted cases up to its id.
    budgeted_ids = cases.list_budgeted_case_ids(store)
    days, last_case_ids = np.array(checkpoints).T
    case_counts = np.searchsorted(budgeted_ids, last_case_ids, side="right")
    start = min(today, max(today - (WEEK - AHEAD), days[0]))
    allowed = allowance(budget, today - start, len(budgeted_ids) - np.interp(start, days, case_counts))

    old_case_count = int(np.interp(today - WEEK, days, case_counts, left=0))
    last_old_id = budgeted_ids[old_case_count - 1] if old_case_count else 0
    case_ids = {case.person: case.id for case in store.rows(tables.cases)}
    scores_without_case = [
        current.score for person, current in current_scores.items() if person not in case_ids
    ]
    recent_scores = [
        current.score
        for person, current in current_scores.items()
        if person in recent_authors and case_ids.get(person, math.inf) > last_old_id
    ]
    threshold = threshold_for_allowance(
        np.array(scores_without_case), np.array(recent_scores), recent_days, allowed
    )

    # The last checkpoint before the week is kept for interpolation.
    first_kept_index = max(0, int(np.searchsorted(days, today - WEEK, side="right")) - 1)
    return ThresholdUpdate(
        row={
            "model": model,
            "budget": budget,
            "threshold": threshold,
            "day": today,
            "message_count": max(1, store.last_id("messages")),
        },
        history={"budget": budget, "day": today, "checkpoints": checkpoints[first_kept_index:]},
    )


def _update_checkpoints(
    store: Store, budget: float, today: float, recent_days: int, cases_opened: bool
) -> list[list[float]]:
    """Return the stored checkpoints with one for now. Another budget or earlier traffic starts them again."""
    last_case_id = store.last_id("cases")
    history = json.loads(store.fact(HISTORY_FACT) or "null")
    if history and history["budget"] == budget and history["day"] <= today + 1:
        day = today if cases_opened else history["day"]
        return [
            *(checkpoint for checkpoint in history["checkpoints"] if checkpoint[0] < day),
            [day, last_case_id],
        ]
    if not store.count(tables.cases) or (cases_opened and recent_days == 1):
        return [[today - recent_days, 0]]
    return [[today, last_case_id]]
