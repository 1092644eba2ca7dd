"""The registry as plain data."""

from typing import Any

from spi.tracking.backend import unless_deleted
from spi.tracking.champions import history
from spi.tracking.registry import CHALLENGER, CHAMPION, Registry


def listing(registry: Registry) -> dict[str, Any]:
    aliases = registry.aliases()
    versions = []
    for found in registry.versions():
        figures = {name: _figure(registry, found, name) for name in ("average_precision", "f05")}
        flags = {"demo": found.tags.get("demo") == "True", "retired": "retired" in found.tags}
        flags["measured"] = found.tags.get("measured") != "False"
        versions.append({"version": int(found.version), **found.tags, **flags, **figures})
    return {
        CHAMPION: aliases.get(CHAMPION),
        CHALLENGER: aliases.get(CHALLENGER),
        "versions": versions,
        "history": history(registry),
    }


def _figure(registry: Registry, version: Any, name: str) -> float | None:
    """A version of an earlier release has it only in its run."""
    if tagged := version.tags.get(f"test_{name}"):
        return float(tagged)
    with unless_deleted():
        return registry.client.get_run(version.run_id).data.metrics.get(f"test_authors_{name}")
    return None
