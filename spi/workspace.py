"""A workspace: the folder that holds one team's settings, data and models."""

import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spi.errors import InputError
from spi.files import is_locked, locked, private_folder

if TYPE_CHECKING:
    from spi.settings import Settings

FORMAT = 3

DATABASE_URL_VARIABLE = "SPI_DATABASE_URL"

TEMPLATE = Path(__file__).parent / "template"
TEMPLATE_FILES = {
    "stages.yaml": "dvc.yaml",
    "data-pointer.yaml": "data.dvc",
    "graph.yaml": "graph.yaml",
    "gitignore": ".gitignore",
    "dvcignore": ".dvcignore",
    "dvc-config": ".dvc/config",
    "dvc-gitignore": ".dvc/.gitignore",
    "params.yaml": "params.yaml",
}
PRIVATE_FOLDERS = ("data", "artifacts", "mlruns", "scores", "review", "erasures", ".spi", ".dvc/cache")


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def open(cls, folder: Path | str = ".") -> Workspace:
        if not (workspace := cls.find(folder)):
            raise InputError(
                f"{Path(folder).resolve()} is not a workspace. Change to one, or make one with `spi init DIR`."
            )
        return workspace

    @classmethod
    def find(cls, folder: Path | str = ".") -> Workspace | None:
        root = Path(folder).resolve()
        return cls(root) if (root / "params.yaml").is_file() and (root / "dvc.yaml").is_file() else None

    @classmethod
    def create(cls, folder: Path) -> Workspace:
        taken = [name for name in (*TEMPLATE_FILES.values(), *PRIVATE_FOLDERS) if (folder / name).exists()]
        if taken or folder.is_file():
            raise InputError(f"{Path(folder, *taken[:1])} already exists. Choose a new or empty folder.")
        (folder / ".dvc").mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "init", "--quiet", str(folder)], check=True)
        for source, name in TEMPLATE_FILES.items():
            shutil.copyfile(TEMPLATE / source, folder / name)
        # `dvc exp` needs a first commit, and git may not know who the user is.
        git = ["git", "-C", str(folder), "-c", "user.name=spi", "-c", "user.email=spi@localhost"]
        subprocess.run([*git, "add", "--force", *TEMPLATE_FILES.values()], check=True)
        # A shared store recognizes clones by this commit's hash, which the random id makes unique.
        commit = ["commit", "--quiet", "--no-gpg-sign", "--message", f"Start workspace {uuid.uuid4()}"]
        subprocess.run([*git, *commit, *TEMPLATE_FILES.values()], check=True)
        workspace = cls.open(folder)
        workspace.make_private()
        return workspace

    @property
    def chats(self) -> Path:
        return self.root / "data" / "chats"

    @property
    def signals(self) -> Path:
        return self.root / "data" / "signals"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def mlruns(self) -> Path:
        return self.root / "mlruns"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def scores(self) -> Path:
        return self.root / "scores"

    @property
    def review(self) -> Path:
        return self.root / "review"

    @property
    def store_file(self) -> Path:
        return self.review / "review.db"

    @property
    def store_note(self) -> Path:
        """Written when the store is first used, so that a missing store is told from one not yet made."""
        return self.state / "store.json"

    @property
    def erasures(self) -> Path:
        return self.root / "erasures"

    @property
    def erasure_key(self) -> Path:
        """The HMAC key of the hashes in erasure receipts. It is kept apart, since receipts are handed out."""
        return self.review / "erasure-key"

    @property
    def state(self) -> Path:
        """Locks, drafts and Prefect's store."""
        return self.root / ".spi"

    @property
    def shards(self) -> Path:
        return self.state / "shards"

    def settings(self) -> Settings:
        from spi.settings import read_settings

        return read_settings(self.root / "params.yaml")

    def make_private(self) -> None:
        for name in PRIVATE_FOLDERS:
            private_folder(self.root / name)
        # Its owner may open the inbox to the account that delivers files.
        self.inbox.mkdir(0o700, exist_ok=True)

    @contextmanager
    def lock(self, name: str, quietly: bool = False) -> Iterator[None]:
        """Wait for any other process that holds `name`."""
        self.make_private()
        path = self.state / f"{name}.lock"
        if not quietly and is_locked(path):
            print(f"Waiting for another spi command to finish with the {name}...", file=sys.stderr)
        with locked(path):
            yield
