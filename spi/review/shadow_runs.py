"""Running the registry's challenger in the champion's shadow, and recording how the two compare."""

from typing import Any

import numpy as np
import polars as pl

from spi.evaluation.shadow import Comparison
from spi.review.intake import intake_for
from spi.review.shadow import Shadow, compare
from spi.scoring.in_force import in_force
from spi.store.opening import has_store
from spi.tracking.backend import remembered
from spi.tracking.champions import load_champion
from spi.tracking.lineage import new_to
from spi.tracking.registry import CHALLENGER, CHAMPION, Registry

IN_SHADOW, WAITING = "in shadow", "waiting for `spi models promote`"


def shadowed(registry: Registry) -> int | None:
    """Return the challenger, if it is undecided and there is a champion. One set in MLflow's UI counts too."""
    aliases = registry.aliases()
    if CHAMPION not in aliases or aliases.get(CHALLENGER) in (None, aliases[CHAMPION]):
        return None
    decision = registry.find(CHALLENGER).tags.get("decision", IN_SHADOW)
    return aliases[CHALLENGER] if decision in (IN_SHADOW, WAITING) else None


def run_shadow(registry: Registry) -> int:
    """Have the challenger score what is new, and return how many blind cases that opened."""
    version = remembered(registry.workspace, CHALLENGER, lambda: shadowed(registry))
    if not version or not has_store(registry.workspace):
        return 0
    shadow = _shadow(registry, version)
    return shadow.open_blind_cases(shadow.flags(), registry.workspace.settings().promotion.shadow_share)


def compare_on_traffic(registry: Registry, version: int) -> Comparison:
    """Compare a version with the champion, and log that to its run."""
    if not has_store(registry.workspace):
        return Comparison()
    shadow = _shadow(registry, version)
    flags, champion = shadow.flags(), int(shadow.champion.model.version)

    def unseen(keys: pl.Series) -> list[str]:
        return new_to(registry, version, new_to(registry, champion, keys)).to_list()

    with shadow.champion.database.reading() as store:
        comparison = compare(store, flags, unseen)
    counts = {
        f"shadow_{name}_{kind}": count
        for name, group in comparison._asdict().items()
        for kind, count in group._asdict().items()
    }
    gain = {f"shadow_f05_gain_{name}": value for name, value in (f05_gain(comparison) or {}).items()}
    registry.log(version, counts | gain | {"shadow_against": champion})
    return comparison


def f05_gain(comparison: Comparison) -> dict[str, Any] | None:
    """The estimate with its 90% interval, once there is a confirmation to go by."""
    if not comparison.confirmed:
        return None
    return dict(
        zip(
            ("low", "estimate", "high"),
            np.quantile(comparison.f05_gains(), [0.05, 0.5, 0.95]).tolist(),
            strict=True,
        )
    )


def _shadow(registry: Registry, version: int) -> Shadow:
    workspace = registry.workspace
    return Shadow(
        intake_for(workspace, load_champion(registry)), in_force(workspace, registry.load(str(version)))
    )
