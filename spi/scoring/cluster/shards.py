"""A job's working files, in a folder or at an fsspec URL that every worker reaches. They hold chat text."""

import io
import posixpath
import socket
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from spi.errors import InputError
from spi.files import fingerprint, private_folder
from spi.readers.entries import file_system
from spi.scoring.model import Model


@dataclass(frozen=True)
class Shards:
    """`address` is as the user gave it, with any host and password. The files are in a `folder` below it."""

    address: str
    folder: str

    @classmethod
    def for_job(cls, address: str, out: Path) -> Shards:
        """The same command finds the same folder again, and so can resume."""
        folder = f"spi-{fingerprint([socket.gethostname(), str(out.resolve())])}"
        return cls(address if "://" in address else str(Path(address).resolve()), folder)

    def __repr__(self) -> str:
        return self.folder

    def has(self, name: str) -> bool:
        files, path = self._locate(name)
        return bool(files.exists(path))

    def get(self, name: str) -> bytes:
        files, path = self._locate(name)
        return bytes(files.cat_file(path))

    def put(self, name: str, content: bytes) -> None:
        files, path = self._locate(name)
        with suppress(FileExistsError):  # Another worker has just made it.
            files.makedirs(posixpath.dirname(path), exist_ok=True)
        files.pipe_file(path, content)

    def get_table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.get(f"{name}.parquet"))

    def put_table(self, name: str, table: pl.DataFrame) -> None:
        self.put(f"{name}.parquet", as_parquet(table))

    def put_model(self, model: Model) -> None:
        files, root = self._locate("")
        if "file" in files.protocol:
            (private_folder(Path(root)) / ".gitignore").write_text("*")
        for path in filter(Path.is_file, model.folder.rglob("*")):
            self.put(f"{model.identity}/{path.relative_to(model.folder)}", path.read_bytes())

    def get_model(self, identity: str) -> Model:
        return _loaded(self, identity)

    def delete(self) -> None:
        files, root = self._locate("")
        files.rm(root, recursive=True)

    def _locate(self, name: str) -> tuple[Any, str]:
        files, root = file_system(self.address)
        # Other processes write here, so a remembered listing would be stale.
        files.invalidate_cache()
        return files, posixpath.join(root, self.folder, name).rstrip("/")


def as_parquet(table: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    table.write_parquet(content, compression="uncompressed", statistics=False)
    return content.getvalue()


@lru_cache(1)
def _loaded(shards: Shards, identity: str) -> Model:
    if not shards.has(f"{identity}/model.json"):
        raise InputError("A worker cannot see the shards. Give --shards a place that every worker reaches.")
    files, root = shards._locate(identity)
    with tempfile.TemporaryDirectory() as folder:
        for path in files.find(root):
            copy = Path(folder, posixpath.relpath(path, root))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(files.cat_file(path))
        return Model.load(Path(folder))
