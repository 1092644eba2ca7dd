"""A workspace's imports: one numbered folder each in `data/chats`."""

import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from spi.datasets.corpus import Corpus
from spi.files import clear_drafts, new_folder, read_versioned, write_json
from spi.workspace import Workspace

FORMAT = 1

# Which side of a carved split each conversation was on, at the last erasure.
PINNED = "sides.parquet"


@dataclass(frozen=True)
class Import:
    folder: Path
    name: str
    split: str
    demo: bool
    counts: dict[str, int]

    @property
    def number(self) -> int:
        return int(self.folder.name)

    def load(self) -> Corpus:
        return Corpus.load(self.folder)


def imports(workspace: Workspace) -> list[Import]:
    """Return the imports, oldest first."""
    paths = workspace.chats.glob("*/import.json")
    found = [Import(path.parent, **read_versioned(path, FORMAT)) for path in paths]
    return sorted(found, key=lambda entry: entry.number)


def pinned(workspace: Workspace) -> pl.DataFrame | None:
    path = workspace.chats / PINNED
    return pl.read_parquet(path, glob=False) if path.exists() else None


def scan(folders: Sequence[Path], table: str, schema: pl.Schema) -> pl.LazyFrame:
    """Read one table across stored folders, of which there may be none."""
    files = [folder / f"{table}.parquet" for folder in folders]
    return pl.scan_parquet(files, glob=False) if files else schema.to_frame().lazy()


def draft(workspace: Workspace, present: list[Import], ahead: int = 0) -> AbstractContextManager[Path]:
    """A folder that becomes the next import if the block succeeds. The caller holds the workspace lock."""
    if not ahead:
        clear_drafts(workspace.state)
    number = max((entry.number for entry in present), default=0) + 1 + ahead
    return new_folder(workspace.chats / f"{number:04}", workspace.state)


def describe(folder: Path, name: str, split: str, counts: dict[str, int], demo: bool = False) -> None:
    write_json(
        folder / "import.json", {"format": FORMAT, "name": name, "split": split, "demo": demo, "counts": counts}
    )


def remove(workspace: Workspace, entry: Import) -> None:
    """Take an import out in one step, then delete it. The caller holds the workspace lock."""
    removed = workspace.state / ".partial-removed"
    shutil.rmtree(removed, ignore_errors=True)
    shutil.rmtree(entry.folder.rename(removed))
