"""The threshold in force. It overrides the model's own, so changing it takes no training."""

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from spi.errors import SpiError
from spi.scoring.model import Model
from spi.workspace import DATABASE_URL_VARIABLE, Workspace

if TYPE_CHECKING:
    from spi.settings import Settings


def in_force(workspace: Workspace | None, model: Model) -> Model:
    """Apply the threshold override for stateless scoring, which must also work while the store is down."""
    if not workspace:
        return model
    settings = workspace.settings()
    try:
        return apply_threshold_override(workspace, model, settings)
    except (SpiError, OSError) as error:
        print(f"Any threshold for review.budget is not applied. {error}", file=sys.stderr)
        return apply_fixed_threshold(model, settings)


def apply_threshold_override(workspace: Workspace, model: Model, settings: Settings) -> Model:
    """Give `model` its own threshold for `review.budget` if the store has one, or else `thresholds.fixed`."""
    # Importing the store takes longer than scoring a small file. Only a shared one has a budget of its own.
    if settings.review.budget or os.environ.get(DATABASE_URL_VARIABLE):
        from spi.store.thresholds import get_budget_threshold

        threshold = get_budget_threshold(workspace, model.identity, settings.review.budget)
        if threshold is not None:
            return with_threshold(model, threshold)
    return apply_fixed_threshold(model, settings)


def apply_fixed_threshold(model: Model, settings: Settings) -> Model:
    if settings.thresholds.fixed is None:
        return model
    return with_threshold(model, settings.thresholds.fixed)


def with_threshold(model: Model, threshold: float) -> Model:
    authors = replace(model.card.authors, threshold=threshold)
    return replace(model, card=replace(model.card, authors=authors), threshold_is_set=True)
