"""Writing files so that they are private, and whole or absent."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from spi.errors import InputError

SCRATCH = "spi-scratch-"
STAGING_PREFIX = ".partial-spi-"


def private_folder(path: Path) -> Path:
    """Make `path` a folder that only its owner can enter."""
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    return path


@contextmanager
def new_folder(path: Path, within: Path | None = None) -> Iterator[Path]:
    """Yield an empty private folder that becomes `path` only if the block succeeds."""
    with new_draft(within or path.parent) as draft:
        yield draft
        path.parent.mkdir(parents=True, exist_ok=True)
        rename_durably(draft, path)


def rename_durably(source: Path, target: Path) -> None:
    """Rename a file or directory so that its contents and its new name both survive a power cut."""
    for path in (source, *source.rglob("*")):
        _flush_to_disk(path)
    source.replace(target)
    _flush_to_disk(target.parent)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def new_draft(within: Path) -> Iterator[Path]:
    """Yield a private folder for work in progress. If a kill leaves it behind, `clear_drafts` deletes it."""
    within.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".partial-", dir=within))
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def scratch() -> Iterator[Path]:
    """Yield a private temporary folder for chat text. If a kill leaves it behind, the next use deletes it."""
    clear_scratch()
    with tempfile.TemporaryDirectory(prefix=SCRATCH) as name, locked(Path(name)):
        yield Path(name)


def clear_scratch() -> None:
    _delete_abandoned_directories(Path(tempfile.gettempdir()).glob(f"{SCRATCH}*"))


@contextmanager
def create_staging_directory(parent: Path, link_directories: Iterable[Path]) -> Iterator[Path]:
    """Yield a private temporary directory for chat text outside any workspace.

    Args:
        parent: Where to create it.
        link_directories: Each gets a symbolic link to it, by which `clear_staging_directories` finds it
            after a kill.
    """
    clear_staging_directories(parent)
    with ExitStack() as link_cleanup, tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=parent) as name:
        path = Path(name).resolve()
        with locked(path):
            (path / ".gitignore").write_text("*")
            for directory in link_directories:
                clear_staging_directories(directory)
                # A workspace on a failed or read-only disk must not stop a restore.
                with suppress(OSError):
                    (directory / path.name).symlink_to(path)
                    link_cleanup.callback((directory / path.name).unlink, missing_ok=True)
            yield path


def clear_staging_directories(directory: Path) -> None:
    """Delete the staging directories of killed processes that are in `directory`, or linked from it."""
    paths = list(directory.glob(f"{STAGING_PREFIX}*"))
    _delete_abandoned_directories(path.resolve() for path in paths if path.resolve().name == path.name)
    for path in paths:
        if path.is_symlink() and not path.exists():
            with suppress(OSError):
                path.unlink()


def _delete_abandoned_directories(directories: Iterable[Path]) -> None:
    for directory in directories:
        # One with nothing in it yet may be about to be locked.
        with suppress(OSError):
            if any(directory.iterdir()) and not is_locked(directory):
                shutil.rmtree(directory)


@contextmanager
def locked(path: Path, timeout: float | None = None) -> Iterator[None]:
    """Wait for, then hold, a lock on a file or folder. The system frees the lock of a killed process.

    The `filelock` library cannot lock a folder, and it polls, so a busy writer would starve the others.

    Raises:
        TimeoutError: The lock was not free within `timeout` seconds.
    """
    with _descriptor(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if timeout is None else fcntl.LOCK_NB))
        except BlockingIOError:
            # `flock` has no timeout, so a thread waits. Duplicates share a lock until the last one is closed.
            waiter = threading.Thread(target=_lock_and_close, args=[os.dup(descriptor)], daemon=True)
            waiter.start()
            waiter.join(timeout)
            if waiter.is_alive():
                raise TimeoutError from None
        yield


def _lock_and_close(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    with _descriptor(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def clear_drafts(folder: Path) -> None:
    """Delete what killed runs left. The caller holds the lock that writers there take."""
    clear_staging_directories(folder)
    for draft in folder.glob(".partial-*"):
        if not draft.name.startswith(STAGING_PREFIX):
            with suppress(FileNotFoundError):
                delete(draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".partial-{path.name}")
    try:
        yield draft
        rename_durably(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a stored record, without its `format`, unless a later release wrote it."""
    facts = read_json(path)
    if facts.pop("format") > newest:
        raise InputError(f"{path.parent} was written by a newer spi. Upgrade spi to use it.")
    return facts


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of every file below `folder`, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}


def fingerprint(value: object) -> str:
    """Return a short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def kept_secret(path: Path, new: str) -> str:
    """Return the secret in a private file, which is first given the `new` one if it has none."""
    with locked(private_folder(path.parent)):
        if not (path.exists() and path.read_text().strip()):
            write_secret(path, new)
    return path.read_text().strip()


def write_secret(path: Path, secret: str) -> None:
    """Replace `path` atomically with a file that only its owner can read."""
    with replacing(path) as temporary_path:
        temporary_path.touch(0o600)
        temporary_path.write_text(secret)
