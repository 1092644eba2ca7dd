"""One file with all of a workspace that cannot be rebuilt, and a workspace made from one."""

import glob
import gzip
import io
import json
import shutil
import sqlite3
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from spi.errors import InputError
from spi.files import create_staging_directory, private_folder, read_json, rename_durably, write_json
from spi.privacy.erasure import honour_receipts
from spi.readers.tombstones import get_or_create_key
from spi.store.opening import close_store, copy_store, new_sqlite, open_store, skip_issued_ids
from spi.store.sqlite import Sqlite
from spi.store.transaction import now
from spi.upgrade import upgrade
from spi.workspace import Workspace

FORMAT = 1
MANIFEST = "spi-backup.json"

# Stage outputs, DVC's cache and results are left out: training and scoring make them again.
KEPT = (
    *(
        "params.yaml",
        "dvc.yaml",
        "dvc.lock",
        "graph.yaml",
        "data.dvc",
        ".gitignore",
        ".dvcignore",
        ".dvc/config",
    ),
    *(
        "data",
        "inbox",
        "erasures",
        "mlruns/artifacts",
        "mlruns/models",
        "review/api-token",
        "review/erasure-key",
        "review/webhook-secret",
        ".spi/results",
    ),
)


def back_up(workspace: Workspace, path: Path) -> None:
    """Reviewers and the live route carry on meanwhile. Training and the inbox wait."""
    if path.exists() or not path.resolve().parent.is_dir():
        raise InputError(f"Give a new file in an existing folder, not {path}.")
    if any(path.resolve().is_relative_to(workspace.root / name) for name in KEPT):
        raise InputError(f"{path} would be inside what is backed up. Choose a place outside the workspace.")
    _keep_out_of_git(workspace, path.resolve())
    database = open_store(workspace)
    # The key must be in every backup, since it may be needed for a later erasure's receipt.
    get_or_create_key(workspace)
    with (
        workspace.lock("inbox"),
        workspace.lock("workspace"),
        create_staging_directory(path.resolve().parent, [workspace.state]) as staging_directory,
    ):
        copies = {"review/review.db": staging_directory / "review.db"}
        if isinstance(database, Sqlite):
            _copy_sqlite(database.path, staging_directory / "review.db")
        else:
            with (
                new_sqlite(staging_directory / "review.db") as copy,
                copy.writing() as target,
                database.reading() as source,
            ):
                copy_store(source, target)
        if (registry := workspace.mlruns / "mlflow.db").exists():
            _copy_sqlite(registry, copies.setdefault("mlruns/mlflow.db", staging_directory / "mlflow.db"))
        archive_path = staging_directory / "backup.tgz"
        archive_path.touch(0o600)
        with tarfile.open(archive_path, "w:gz", compresslevel=1, dereference=True) as archive:
            manifest = json.dumps({"format": FORMAT, "at": now(), "workspace": str(workspace.root)}).encode()
            (member := tarfile.TarInfo(MANIFEST)).size = len(manifest)
            archive.addfile(member, io.BytesIO(manifest))
            for name, file in (copies | {name: workspace.root / name for name in KEPT}).items():
                if file.exists():
                    archive.add(file, name)
        rename_durably(archive_path, path)


def restore(path: Path, folder: Path, here: Workspace | None) -> int:
    """Make a workspace, whole or not at all. Return how many later erasures were applied to it.

    Receipts are taken from the workspace that was backed up, from the one `here`, and from `folder/erasures`.
    """
    folder = folder.resolve()
    if folder.is_file() or {each.name for each in folder.glob("*")} - {"erasures"}:
        raise InputError(f"{folder} already exists. Choose a new or empty folder.")
    origin = Workspace(_read_origin(path))
    known_workspaces = list(dict.fromkeys(filter(None, (origin, here))))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with create_staging_directory(folder.parent, [known.state for known in known_workspaces]) as staging:
        workspace = Workspace.create(private_folder(staging / "workspace"))
        with _open_archive(path) as archive:
            archive.extractall(workspace.root, filter="data")
            # Only reading to the end checks the checksum.
            while archive.fileobj and archive.fileobj.read(2**20):
                pass
        (workspace.root / MANIFEST).unlink()
        workspace.make_private()
        for other in (*known_workspaces, Workspace(folder)):
            _take_receipts(other.erasures, workspace.erasures)
            # A backup from release 0.3 has no key.
            if other.erasure_key.exists() and not workspace.erasure_key.exists():
                shutil.copy(other.erasure_key, workspace.erasure_key)
        try:
            upgrade(workspace)
            with open_store(workspace).writing() as store:
                skip_issued_ids(store)
            applied = honour_receipts(workspace, everywhere=True, insist=True)
        finally:
            close_store(workspace)
        shutil.rmtree(folder, ignore_errors=True)
        rename_durably(workspace.root, folder)
    return len(applied)


def _read_origin(path: Path) -> Path:
    """Return where the workspace was when it was backed up."""
    with _open_archive(path) as archive:
        member = archive.next()
        if not member or member.name != MANIFEST or not (file := archive.extractfile(member)):
            raise tarfile.ReadError
        manifest = json.load(file)
    if manifest["format"] > FORMAT:
        raise InputError(f"{path} was written by a newer spi. Upgrade spi to use it.")
    return Path(manifest["workspace"])


@contextmanager
def _open_archive(path: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path, "r:gz") as archive:
            yield archive
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the path.") from None
    except tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError(f"{path} is damaged, or is not a file that `spi backup` wrote.") from None


def _take_receipts(source: Path, target: Path) -> None:
    had = [read_json(path) for path in sorted(target.glob("[0-9]*.json"))]
    number = max((int(path.stem) for path in target.glob("[0-9]*.json")), default=0)
    for receipt in map(read_json, sorted(source.glob("[0-9]*.json"))):
        if not any((each["person"], each["at"]) == (receipt["person"], receipt["at"]) for each in had):
            write_json(target / f"{(number := number + 1):05}.json", receipt)


def _copy_sqlite(source: Path, target: Path) -> None:
    """A snapshot without free pages, and so without anything that was deleted."""
    with closing(sqlite3.connect(source, timeout=60)) as connection:
        connection.execute("VACUUM INTO ?", [str(target)])


def _keep_out_of_git(workspace: Workspace, path: Path) -> None:
    if path.is_relative_to(workspace.root) and (workspace.root / ".git").is_dir():
        (exclude := workspace.root / ".git" / "info" / "exclude").parent.mkdir(exist_ok=True)
        with exclude.open("a") as file:
            print(f"\n/{glob.escape(path.relative_to(workspace.root).as_posix())}", file=file)
