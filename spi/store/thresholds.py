"""The review budget and each model's threshold for it. Workspaces that share a store share both."""

from spi.store import tables
from spi.store.opening import has_store, open_store
from spi.store.shared_settings import synchronize_setting
from spi.workspace import Workspace


def get_budget(workspace: Workspace, local_budget: float | None) -> float | None:
    """Return the store's budget in cases a day, given this workspace's `review.budget`."""
    return synchronize_setting(workspace, "review.budget", local_budget)


def get_budget_threshold(workspace: Workspace, model_identity: str, local_budget: float | None) -> float | None:
    """Return a model's threshold, or None if there is no budget or traffic has not yet set one for it."""
    if not has_store(workspace) or not get_budget(workspace, local_budget):
        return None
    with open_store(workspace).reading() as store:
        row = store.row(tables.thresholds, model=model_identity)
    return row.threshold if row else None
