"""The files in a path: itself, a folder's, or an archive's. Archives are read in place, never unpacked."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from spi.errors import InputError
from spi.readers.attachments import attachments_among

MAX_NESTING = 4
MAX_MEMBERS = 200_000
MAX_MESSAGE = 1_000_000

# An archive may expand this many times, or to this many bytes if that is more.
MAX_EXPANSION, ANY_EXPANSION = 200, 256 * 2**20

# The most that is read of a format that has to be held whole, such as JSON.
MAX_WHOLE = 2**30

TOO_LARGE = f"It expands to over {MAX_EXPANSION} times its size. If you trust it, unpack it first."
TOO_LONG = f"A message or line is over {MAX_MESSAGE:,} characters. Remove or split it."


class NotChats(InputError):
    """A file is in no format that we read. In a folder it is passed over, and counted."""


@dataclass(frozen=True)
class Entry:
    """A file. Or, with a `query` and no `opener`, a database's address and what to ask it.

    A file that is not in an archive has a `stamp`, which changes with it.
    `row_groups` are the part of a Parquet file that is to be read.
    """

    path: PurePosixPath
    opener: Callable[[], IO[bytes]]
    limit: int
    is_attachment: bool = False
    query: tuple[str, str] | None = field(default=None, repr=False)
    stamp: str | None = None
    row_groups: range | None = None

    @property
    def kind(self) -> str:
        return self.path.suffix.lower()

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Capped(self.opener(), self.limit), 2**16)

    def head(self, size: int = 2**16) -> bytes:
        with self.open() as file:
            return file.read(size)

    def whole(self) -> bytes:
        with self.open() as file:
            content = io.BytesIO()
            for block in iter(partial(file.read, 2**20), b""):
                if content.write(block) and content.tell() > MAX_WHOLE:
                    raise InputError("A file in this format may be at most 1 GB. Export it in parts.")
            return content.getvalue()

    def text(self, encoding: str | None = None, errors: str = "strict") -> IO[str]:
        """Open as text, with line ends as they are."""
        return io.TextIOWrapper(self.open(), encoding or self.encoding, errors, newline="")

    def lines(self, encoding: str | None = None) -> Iterator[str]:
        return split_lines(self.blocks(encoding))

    def blocks(self, encoding: str | None) -> Iterator[str]:
        """Yield whole lines, many at a time, without ever holding an endless one."""
        with self.text(encoding) as file:
            for block in iter(partial(file.read, 2**16), ""):
                rest = file.readline(8 * MAX_MESSAGE)
                if len(rest) == 8 * MAX_MESSAGE:
                    raise InputError(TOO_LONG)
                yield block + rest

    @property
    def guessed_encoding(self) -> str | None:
        """The encoding that was used, if it was a guess between old code pages."""
        found = vars(self).get("encoding", "utf")
        return None if found.lower().startswith("utf") else found

    @cached_property
    def encoding(self) -> str:
        import chardet

        with self.open() as file:
            blocks = iter(partial(file.read, 2**16), b"")
            telling = next((block for block in blocks if not block.isascii()), b"")
            telling += file.read(2**10)  # Its only accent may have been cut in two.
        return chardet.detect(telling)["encoding"] or "utf-8"


def split_lines(blocks: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(io.StringIO(block, newline="") for block in blocks)


def entries(path: Path) -> list[Entry]:
    if not path.exists():
        if re.match(r"[\w+]{2,}:/", str(path)):
            raise InputError("A database can be read only by `spi data add` and `spi score`, with --query.")
        raise InputError(f"There is no file {path}. Check the path.")
    files = []
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        name = PurePosixPath(path.resolve().name, *file.relative_to(path).parts)
        if file.is_file() and (file == path or not _hidden(file.relative_to(path).parts)):
            status = file.stat()
            files.append(_file(name, partial(io.FileIO, file.resolve()), status.st_size, status.st_mtime_ns))
    return _with_members(files)


def entries_at(url: str) -> list[Entry]:
    """The same for an fsspec URL."""
    system, root = file_system(url)
    if not (sizes := {path: facts["size"] for path, facts in sorted(system.find(root, detail=True).items())}):
        raise InputError(f"There is no file {PurePosixPath(root).name} at that URL. Check it.")
    top, files = PurePosixPath("/", root), []
    for path, size in sizes.items():
        if not _hidden(below := PurePosixPath("/", path).relative_to(top).parts):
            files.append(
                _file(PurePosixPath(top.name, *below), partial(system.open, path), size, system.ukey(path))
            )
    return _with_members(files)


def file_system(address: str) -> tuple[Any, str]:
    """Return fsspec's file system for a folder or URL, and the path in it."""
    import fsspec

    try:
        return fsspec.url_to_fs(address)
    except ImportError as error:
        raise InputError(f"That URL needs a driver: {error}") from None
    except ValueError:
        raise InputError(
            "That URL is of no kind that spi knows. If it is a database's, give --query."
        ) from None


def _file(name: PurePosixPath, opener: Callable[[], IO[bytes]], size: int, version: object) -> Entry:
    return Entry(name, opener, max(ANY_EXPANSION, MAX_EXPANSION * size), stamp=f"{size} {version}")


def _with_members(files: list[Entry]) -> list[Entry]:
    found = []
    for entry in _marked(files, None):
        with naming(entry):
            found += _unpacked(entry, 0, [entry.limit, MAX_MEMBERS])
    return found


def _marked(files: list[Entry], archive: str | None) -> list[Entry]:
    by_path = {entry.path: entry for entry in files}
    sent = attachments_among(by_path, lambda path: by_path[path].whole(), archive)
    return [replace(entry, is_attachment=True) if entry.path in sent else entry for entry in files]


@contextmanager
def naming(entry: Entry) -> Iterator[None]:
    """Name the file in any error, and say what a library's error means, since its own words may quote text."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{entry.path}: {error}") from None
    except EOFError, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile, zlib.error:
        raise InputError(f"{entry.path} is damaged or cut short. Copy it again.") from None
    except UnicodeError:
        raise InputError(
            f"{entry.path} is not all in one encoding. Save it as UTF-8, or give --encoding."
        ) from None
    except RecursionError:
        raise InputError(f"{entry.path} is nested too deeply to be a chat export.") from None
    except PermissionError:
        raise InputError(f"{entry.path} cannot be opened. Check its permissions.") from None


def _unpacked(entry: Entry, depth: int, left: list[int]) -> list[Entry]:
    """`left` is the bytes and members that this file's archives may still hold between them."""
    if entry.is_attachment:
        return [entry]
    if depth > MAX_NESTING:
        raise InputError(f"Archives are nested more than {MAX_NESTING} deep. Unpack them first.")
    magic = entry.head(262)
    if magic.startswith(b"\x1f\x8b"):
        name = entry.path.with_suffix("") if entry.kind == ".gz" else entry.path
        return _unpacked(Entry(name, lambda: _Unzipped(entry.open()), entry.limit), depth + 1, left)  # type: ignore
    if magic.startswith(b"PK\x03\x04"):
        members = _zipped(entry)
    elif magic[257:] == b"ustar" and b"\0" in magic:
        members = _tarred(entry)
    else:
        return [entry]
    left[:] = left[0] - sum(member.size for member in members), left[1] - len(members)
    if min(left) < 0:
        raise InputError(
            TOO_LARGE if left[0] < 0 else f"It has over {MAX_MEMBERS:,} files. Export it in parts."
        )
    if any(member.name == "xl/workbook.xml" for member in members):
        return [Entry(entry.path.with_suffix(".xlsx"), entry.opener, entry.limit)]
    files = []
    for member in sorted(members, key=lambda member: member.name):
        parts = [part for part in member.name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if not _hidden(parts):
            files.append(Entry(entry.path.joinpath(*parts), member.opener, entry.limit))
    return [each for file in _marked(files, entry.path.stem) for each in _unpacked(file, depth + 1, left)]


class _Member(NamedTuple):
    name: str
    size: int
    opener: Callable[[], Any]


def _zipped(entry: Entry) -> list[_Member]:
    archive = zipfile.ZipFile(entry.opener())
    files = [each for each in archive.infolist() if not each.is_dir()]
    if any(each.flag_bits & 1 for each in files):
        raise InputError("It is locked with a password. Unpack it first.")
    return [_Member(each.filename, each.file_size, partial(archive.open, each)) for each in files]


def _tarred(entry: Entry) -> list[_Member]:
    """A compressed tar cannot be read out of order, so it is held whole."""
    archive = tarfile.TarFile(fileobj=io.BytesIO(entry.whole()))
    files = islice(filter(tarfile.TarInfo.isfile, archive), MAX_MEMBERS + 1)
    return [_Member(each.name, each.size, partial(archive.extractfile, each)) for each in files]


def _hidden(parts: Sequence[str]) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in parts)


class _Unzipped(gzip.GzipFile):
    """Unlike its parent, closes the file that it reads."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(fileobj=file)
        self.myfileobj = file  # type: ignore[assignment]


class _Capped(io.RawIOBase):
    def __init__(self, file: IO[bytes], limit: int) -> None:
        self.file, self.left = file, limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.file.readinto(buffer)  # type: ignore[attr-defined]
        self.left -= count
        if self.left < 0:
            raise InputError(TOO_LARGE)
        return count

    def close(self) -> None:
        self.file.close()
        super().close()
