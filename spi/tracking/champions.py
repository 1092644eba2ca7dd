"""Moving the `champion` alias, with a record of who moved it and why."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from spi.detectors import DETECTORS
from spi.errors import InputError
from spi.processes import user_name
from spi.scoring.in_force import in_force
from spi.scoring.model import Model
from spi.tracking.backend import NAME, exists, remembered
from spi.tracking.registry import CHALLENGER, CHAMPION, Registry
from spi.workspace import Workspace


def history(registry: Registry) -> list[dict[str, Any]]:
    """Return every move, oldest first. One made in the MLflow UI is known only by its effect."""
    current = registry.aliases().get(CHAMPION)
    moves = _recorded(registry)
    if current and (not moves or moves[-1]["version"] != current):
        moves.append({"action": "promote", "version": current, "by": "unknown", "reason": "moved outside spi"})
    return moves


def promote(registry: Registry, reference: str, reason: str, by: str | None = None) -> int:
    version = registry.find(reference)
    if "retired" in version.tags:
        raise InputError(f"Version {version.version} is a retired demo model. Train on your own data.")
    with registry.workspace.lock("champion"):
        return move(registry, "promote", int(version.version), reason, by)


def rollback(registry: Registry, reason: str, by: str | None = None) -> int:
    """Undo the latest promotion that has not been undone."""
    with registry.workspace.lock("champion"):
        usable = {int(found.version) for found in registry.versions() if "retired" not in found.tags}
        line: list[int] = []
        for entry in history(registry):
            if entry["action"] == "promote":
                line.append(entry["version"])
            else:
                line = line[: len(line) - line[::-1].index(entry["version"])]
        earlier = [number for number in line if number in usable and number != line[-1]]
        if not earlier:
            raise InputError("There is no earlier champion. Choose a version with `spi models promote`.")
        registry.tag(line[-1], {"decision": "rolled back"})
        return move(registry, "rollback", earlier[-1], reason, by)


def move(registry: Registry, action: str, number: int, reason: str, by: str | None) -> int:
    """One alias names the detector, its normaliser and its thresholds. The caller holds the champion lock."""
    registry.load(str(number))
    now = datetime.now(UTC).isoformat(timespec="seconds")
    entry = {"action": action, "version": number, "by": by or user_name(), "reason": reason, "at": now}
    moves = [*history(registry), entry]
    registry.set_alias(CHAMPION, number)
    _record(registry, moves)
    registry.tag(number, {f"champion_{name}": entry[name] for name in ("by", "reason", "at")})
    if registry.aliases().get(CHALLENGER) == number:
        registry.drop_alias(CHALLENGER)
    return number


def load_champion(registry: Registry) -> Model:
    """Return it with the threshold in force."""
    workspace = registry.workspace

    def look_up() -> dict[str, str]:
        version = registry.find(CHAMPION)
        registry.folder(version)
        note_outside_move(registry)
        return {
            "version": str(version.version),
            "spare": os.path.relpath(registry.spare(version), workspace.root),
        }

    found = remembered(workspace, CHAMPION, look_up)
    spare = workspace.root / found["spare"]
    return in_force(
        workspace, Model.load(spare, found["version"]) if spare.exists() else registry.load(CHAMPION)
    )


def note_outside_move(registry: Registry) -> None:
    """Put a move in MLflow's UI on record, so that a rollback can return to it after the next."""
    if history(registry)[-1:] != _recorded(registry)[-1:]:
        with registry.workspace.lock("champion", quietly=True):
            _record(registry, history(registry))


def load_model(reference: str) -> Model:
    """Load an exported folder, or a model from the registry of the workspace in the current folder."""
    folder = Path(reference)
    named = reference in (CHAMPION, CHALLENGER, *DETECTORS) or reference.isdigit()
    if not named and folder.is_dir():
        return in_force(Workspace.find(), Model.load(folder))
    if "/" in reference:
        raise InputError(f"There is no model folder {reference}. Make one with `spi models export`.")
    registry = Registry(Workspace.open())
    return (
        load_champion(registry)
        if reference == CHAMPION
        else in_force(registry.workspace, registry.load(reference))
    )


def _recorded(registry: Registry) -> list[dict[str, Any]]:
    tags = registry.client.get_registered_model(NAME).tags if exists(registry.workspace) else {}
    return [json.loads(tags[name]) for name in sorted(tags) if name.startswith("move.")]


def _record(registry: Registry, moves: list[dict[str, Any]]) -> None:
    for index in range(max(0, len(moves) - 2), len(moves)):
        registry.client.set_registered_model_tag(NAME, f"move.{index:05}", json.dumps(moves[index]))
