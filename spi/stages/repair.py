"""DVC rewrites its own records in place, so a kill or a full disk can leave them cut short."""

import os
from pathlib import Path

import psutil
import yaml

from spi.files import read_json
from spi.workspace import Workspace


def repair(workspace: Workspace) -> None:
    """Reset whichever is unreadable or stale.

    DVC rebuilds them, and restores finished stages from its cache.
    """
    lock, pointer, running = (workspace.root / name for name in ("dvc.lock", "data.dvc", ".dvc/tmp/rwlock"))
    if lock.exists() and not _is_whole_lock(lock):
        lock.unlink()
    _mend_pointer(pointer)
    try:
        holders = read_json(running)
        readers = (each for readers in holders.get("read", {}).values() for each in readers)
        is_stale = not any(
            _may_hold(each["pid"], running) for each in (*holders.get("write", {}).values(), *readers)
        )
    except FileNotFoundError, ValueError, KeyError, AttributeError:
        is_stale = True
    if is_stale:
        running.unlink(missing_ok=True)


def _is_whole_lock(path: Path) -> bool:
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA
    from voluptuous import Invalid

    try:
        COMPILED_LOCKFILE_SCHEMA(yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError, Invalid:
        return False
    return True


def _mend_pointer(path: Path) -> None:
    """Also take out the deps that a new workspace's has, which are of use only until there is data."""
    try:
        pointer = yaml.safe_load(path.read_bytes())
        is_whole = [output["path"] for output in pointer["outs"]] == ["data"]
    except FileNotFoundError, yaml.YAMLError, KeyError, TypeError:
        is_whole = False
    if not is_whole or "deps" in pointer:
        outs = pointer["outs"] if is_whole else [{"path": "data", "hash": "md5"}]
        path.write_text(yaml.safe_dump({"outs": outs}, sort_keys=False))


def _may_hold(process: int, record: Path) -> bool:
    """DVC goes by a process's number alone, which after a restart is soon another's."""
    try:
        found = psutil.Process(process)
        is_ours = any(name in " ".join(found.cmdline()) for name in ("dvc", "spi", "prefect"))
        return is_ours and process != os.getpid() and found.create_time() <= record.stat().st_mtime + 1
    except psutil.Error:
        return False
