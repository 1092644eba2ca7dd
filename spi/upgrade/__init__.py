"""Bringing an earlier release's workspace up to date. Every command does this by itself before it starts.

The store is built beside the old one and takes its place in one step. Until then nothing has changed, and after
it each remaining step can be repeated, so a kill leaves a workspace that is upgraded whole or not at all.
"""

import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from spi.errors import InputError
from spi.files import read_json, write_json
from spi.workspace import FORMAT, Workspace

FORMAT_LINE = re.compile(r"""^(["']?format["']?\s*:\s*)(\d+)""", re.MULTILINE)


def upgrade(workspace: Workspace) -> None:
    if not _is_due(workspace):
        return
    with workspace.lock("upgrade"), workspace.lock("inbox"), workspace.lock("store", quietly=True):
        if not _is_due(workspace):
            return
        print("Upgrading this workspace from an earlier spi...", file=sys.stderr)
        from spi.upgrade.pipeline import stay_offline, upgrade_params, upgrade_stages

        if (
            _stated_format(workspace) == 1
            or _has_old_store(workspace)
            or (workspace.scores / "ledger").exists()
        ):
            _upgrade_stored(workspace)
        # Offline first, because it is the stages that say whether that is still to do.
        if _lacks_stages(workspace):
            stay_offline(workspace)
            upgrade_stages(workspace)
        upgrade_params(workspace)


def _upgrade_stored(workspace: Workspace) -> None:
    from spi.tracking.backend import first_home
    from spi.upgrade.first_store import upgrade_store

    upgrade_store(workspace, _has_old_store(workspace))
    shutil.rmtree(workspace.scores / "ledger", ignore_errors=True)
    for note in workspace.state.glob("results/[!.]*.json"):
        if isinstance(folder := read_json(note), str):
            write_json(note, {"folder": folder, "workspace": str(_owner(folder) or first_home(workspace))})


def _is_due(workspace: Workspace) -> bool:
    if (found := _stated_format(workspace)) > FORMAT:
        raise InputError("This workspace was written by a newer spi. Upgrade spi to use it.")
    # A colleague may have upgraded the files that git has.
    stored = _has_old_store(workspace) or (workspace.scores / "ledger").exists()
    return found < FORMAT or stored or _lacks_stages(workspace)


def _stated_format(workspace: Workspace) -> int:
    stated = FORMAT_LINE.search((workspace.root / "params.yaml").read_text("utf-8", "replace"))
    return int(stated[2]) if stated else FORMAT


def _lacks_stages(workspace: Workspace) -> bool:
    """The format may be left out of params.yaml, like any setting."""
    stages = (workspace.root / "dvc.yaml").read_text("utf-8", "replace")
    return "spi stage calibrate" in stages and "spi stage encode" not in stages


def _has_old_store(workspace: Workspace) -> bool:
    if not workspace.store_file.exists():
        return False
    try:
        with closing(sqlite3.connect(f"{workspace.store_file.as_uri()}?immutable=1", uri=True)) as store:
            return store.execute("PRAGMA user_version").fetchone() == (1,)
    except sqlite3.DatabaseError:
        return False


def _owner(folder: str) -> Path | None:
    return next((parent for parent in Path(folder).parents if Workspace.find(parent)), None)
