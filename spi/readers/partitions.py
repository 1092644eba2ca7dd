"""Cutting Parquet and CSV files into pieces that separate workers can read."""

import codecs
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

import polars as pl

from spi.errors import InputError
from spi.readers.chats import format_of, read_entry
from spi.readers.entries import Entry, naming
from spi.readers.formats.base import Reading

# About how much of the input a worker holds at a time. A row counts as at least `ROW_BYTES`.
PARTITION_BYTES = 64 * 2**20
ROW_BYTES = 160

BLOCK = 2**20

# A quote that is still open after this many lines is taken for a stray one.
LONGEST_CELL_LINES = 1000


class Piece(NamedTuple):
    """Some rows of a file, as an entry of their own. `export` numbers the file."""

    entry: Entry
    export: int
    format: str
    encoding: str | None
    size: int


def pieces_of(entry: Entry, export: int, reading: Reading) -> list[Piece]:
    """Return none for a file that has to be read whole, or that cannot be opened from here."""
    try:
        with naming(entry):
            name = format_of(entry, reading, alone=False)
            if name == "parquet":
                return [Piece(part, export, name, None, size) for part, size in _row_groups(entry)]
            encoding = reading.encoding or entry.encoding
            if name == "csv" and codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
                return [Piece(part, export, name, encoding, size) for part, size in _whole_rows(entry)]
    except InputError, OSError, ValueError:
        pass
    return []


def read_piece(piece: Piece, reading: Reading) -> Iterator[pl.DataFrame]:
    entry = piece.entry
    if piece.format == "csv":
        # The reader opens a file several times, and it may be far away.
        with entry.opener() as file:
            entry = replace(entry, opener=partial(io.BytesIO, file.read()))
    with naming(entry):
        yield from read_entry(entry, piece.format, replace(reading, encoding=piece.encoding))


def grouped(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Put small pieces together, in order."""
    groups: list[list[Piece]] = []
    size = PARTITION_BYTES
    for piece in pieces:
        if size >= PARTITION_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(piece)
        size += piece.size
    return groups


def _row_groups(entry: Entry) -> Iterator[tuple[Entry, int]]:
    from pyarrow.parquet import read_metadata

    with entry.opener() as file:
        layout = read_metadata(file)
    first, size = 0, 0
    for number in range(layout.num_row_groups):
        group = layout.row_group(number)
        size += max(group.total_byte_size, group.num_rows * ROW_BYTES)
        if size >= PARTITION_BYTES or number == layout.num_row_groups - 1:
            yield replace(entry, row_groups=range(first, number + 1)), size
            first, size = number + 1, 0


def _whole_rows(entry: Entry) -> Iterator[tuple[Entry, int]]:
    """Cut at line ends that follow an even number of quotes, and give each piece the header.

    A stray quote can lead to a cut inside a cell. The piece before it then has an open quote, and is refused.
    """
    with entry.open() as file:
        header = file.readline(BLOCK)
        # Whether a TSV file's quotes are text is decided on all of it.
        if b"\t" in header or not header.endswith(b"\n"):
            return
        start = end = len(header)
        rows = 0
        while block := _to_row_end(file):
            end, rows = end + len(block), rows + block.count(b"\n")
            size = max(end - start, rows * ROW_BYTES)
            if size >= PARTITION_BYTES or not file.peek(1):  # type: ignore[attr-defined]
                yield replace(entry, opener=partial(_open_span, entry, header, start, end)), size
                start, rows = end, 0


def _to_row_end(file: IO[bytes]) -> bytes:
    lines = [file.read(BLOCK) + file.readline()]
    quotes = lines[0].count(b'"')
    while quotes % 2 and len(lines) <= LONGEST_CELL_LINES:
        lines.append(file.readline())
        quotes += lines[-1].count(b'"')
    return b"".join(lines)


def _open_span(entry: Entry, header: bytes, start: int, end: int) -> IO[bytes]:
    with entry.opener() as file:
        file.seek(start)
        return io.BytesIO(header + file.read(end - start))
