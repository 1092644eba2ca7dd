"""Telling whether a file in the inbox is whole."""

import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

# Names that copying tools give to a file until it is whole.
UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")

# Formats in which a file that is cut short still reads, with half of its last line.
BY_LINE = (".csv", ".tsv", ".tab", ".txt", ".log", ".weechatlog")


def still_arriving(paths: Sequence[Path], settle_seconds: float) -> list[Path]:
    """Return the files and folders that changed just now, have a temporary name, or are open for writing."""
    writing = _open_for_writing() if paths else set()
    return [
        path
        for path in paths
        if any(
            time.time() - changed < settle_seconds
            or file.suffix in UNFINISHED
            or str(file.resolve()) in writing
            for file, (_, changed) in stamps(path).items()
        )
    ]


def is_deletable(path: Path) -> bool:
    """Whether this account can move or delete an inbox entry. A directory needs full access at every level."""
    if path.is_symlink() or not path.is_dir():
        return True
    return os.access(path, os.R_OK | os.W_OK | os.X_OK) and all(map(is_deletable, path.iterdir()))


def may_end_mid_line(path: Path) -> bool:
    """Only root can see that another account still has a file open, and a stalled writer changes nothing."""
    if os.geteuid() in (0, path.stat().st_uid) or path.suffix.lower() not in BY_LINE or not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2))
        return not set(file.read()) & set(b"\r\n")


def stamps(path: Path) -> dict[Path, tuple[int, float]]:
    """Sizes and change times. Unlike the modification time, a copy cannot carry an old one along."""
    found = {}
    for file in (path, *path.rglob("*")) if path.is_dir() else (path,):
        with contextlib.suppress(FileNotFoundError, PermissionError):
            facts = file.stat()
            found[file] = (facts.st_size if file.is_file() else 0, facts.st_ctime)
    return found


def total_size(path: Path) -> int:
    return sum(size for size, _ in stamps(path).values())


def _open_for_writing() -> set[str]:
    files = (
        file for process in psutil.process_iter(["open_files"]) for file in process.info["open_files"] or []
    )
    return {file.path for file in files if getattr(file, "mode", "w") != "r"}
