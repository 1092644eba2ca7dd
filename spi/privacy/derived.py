"""DVC's copies of the training data, and what the stages made of it.

Each is found through DVC's own records, by the name that it has in the workspace. A cached file is named by its
hash, so it cannot be mended: it is deleted, and the next run makes a new one.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import polars as pl
import yaml

from spi.files import clear_drafts, read_json
from spi.stages.pipeline import reproduce
from spi.workspace import Workspace

# The tables that have an `author` or a `conversation`.
TABLES = {
    f"{name}.parquet"
    for name in (
        "messages",
        "labels",
        "marked",
        "folds",
        "sides",
        "encoded",
        "authors",
        "conversations",
        "guessed",
    )
}

# Files that do not say whose they are, and so go whenever a table does: vectors, imports' names and examples.
UNATTRIBUTED = {"vectors.safetensors", "import.json", "examples.parquet", "answers.parquet"}


@dataclass
class Derived:
    """`outputs` are in the workspace, and `cached` in DVC's cache.

    Each maps a file to the name that it stands for.
    """

    outputs: dict[Path, str] = field(default_factory=dict)
    cached: dict[Path, str] = field(default_factory=dict)

    @classmethod
    def of(cls, workspace: Workspace) -> Derived:
        names = TABLES | UNATTRIBUTED
        outputs = {path: path.name for path in workspace.artifacts.rglob("*") if path.name in names}
        # A run that was killed may have cached a file without recording it.
        present = [
            *outputs,
            *(
                path
                for path in (*workspace.chats.rglob("*"), *workspace.signals.glob("*"))
                if path.name in names
            ),
        ]
        hashes = {_md5(path): path.name for path in present}
        caches = _caches(workspace)
        for record in (
            workspace.root / "dvc.lock",
            *(path for cache in caches for path in cache.glob("runs/*/*/*")),
        ):
            hashes |= _recorded(record)
        for listing in (path for cache in caches for path in cache.glob("files/md5/*/*.dir")):
            with suppress(ValueError):
                hashes |= {entry["md5"]: PurePosixPath(entry["relpath"]).name for entry in read_json(listing)}
        objects = {
            cache / "files/md5" / md5[:2] / md5[2:]: name for cache in caches for md5, name in hashes.items()
        }
        return cls(outputs, {path: name for path, name in objects.items() if name in names and path.is_file()})

    def tables(self, files: dict[Path, str]) -> Iterator[tuple[Path, pl.LazyFrame]]:
        """Yield each table with both an `author` and a `conversation` column, of which one may be empty."""
        for path in (path for path, name in files.items() if name in TABLES and path.exists()):
            try:
                columns = (table := pl.scan_parquet(path, glob=False)).collect_schema()
            except pl.exceptions.ComputeError:
                path.unlink()  # A killed run cut it short. It is of no use, and could hold anyone's text.
                continue
            # Another project that shares the cache may have a table of the same name.
            ours = [name for name in ("author", "conversation") if columns.get(name) == pl.String]
            if ours:
                blank = {
                    name: pl.lit(None, pl.String) for name in ("author", "conversation") if name not in ours
                }
                yield path, table.with_columns(**blank)

    def delete(self, unwanted: Callable[[pl.LazyFrame], bool]) -> None:
        """Delete the tables that are unwanted. A stage's output folder goes whole."""
        every = self.outputs | self.cached
        if not (found := [path for path, table in self.tables(every) if unwanted(table)]):
            return
        for path in (*(path for path, name in every.items() if name in UNATTRIBUTED), *found):
            if path in self.outputs and path.parent.name in ("train", "test", "validation"):
                shutil.rmtree(path.parent, ignore_errors=True)
            path.unlink(missing_ok=True)

    def delete_named(self, *names: str) -> None:
        for path, name in (self.outputs | self.cached).items():
            if name in names:
                path.unlink(missing_ok=True)


def record_data(workspace: Workspace) -> None:
    """Point `data.dvc` at the data as it now is, so that no `dvc pull` asks for what was removed."""
    clear_drafts(workspace.state)
    if "md5:" in (workspace.root / "data.dvc").read_text():
        reproduce(workspace, "data.dvc")


def any_row(condition: pl.Expr) -> Callable[[pl.LazyFrame], bool]:
    return lambda table: table.select(condition.any()).collect().item()


def _caches(workspace: Workspace) -> list[Path]:
    """The cache that DVC is set to use, and the one that it used before it was set."""
    from dvc.config import Config

    usual = workspace.root / ".dvc" / "cache"
    chosen = Config(str(workspace.root / ".dvc"))["cache"].get("dir")
    return sorted({usual, Path(chosen or usual).resolve()})


def _recorded(record: Path) -> dict[str, str]:
    """Return the outputs that `dvc.lock`, or an entry of the run cache, has by hash."""
    try:
        content = yaml.load(record.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        stages = content["stages"].values() if "stages" in content else [content]
        return {
            out["md5"]: PurePosixPath(out["path"]).name for stage in stages for out in stage.get("outs", ())
        }
    except OSError, yaml.YAMLError, TypeError, KeyError, AttributeError:
        return {}


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
