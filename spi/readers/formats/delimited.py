"""CSV and TSV. Every cell is read as text, so `007` and `NA` stay names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import polars as pl

from spi.errors import InputError
from spi.processes import threaded
from spi.readers.entries import MAX_MESSAGE, TOO_LONG, Entry, split_lines
from spi.readers.formats.base import Reading
from spi.readers.formats.columns import likeness
from spi.readers.formats.header import TITLE_ROWS, Header
from spi.readers.writing import ESCAPED_FORMULA

Dialect = dict[str, Any]

# PostgreSQL's COPY and MySQL's OUTFILE write null so, and use escapes in place of quotes.
DATABASE_NULL = re.compile(r"(^|\t)\\N(\t|\r?$)")
DATABASE_ESCAPES = {"\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\t": "\t"}

BLOCK = 2**22

csv.field_size_limit(MAX_MESSAGE)


def read_delimited(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    dialect = find_dialect(entry, reading.encoding, lambda row: likeness(row, reading.columns))
    escaped = dialect["delimiter"] == "\t" and any(map(DATABASE_NULL.search, entry.lines(reading.encoding)))
    for table in _tables(entry, reading, dialect | ({"quoting": csv.QUOTE_NONE} if escaped else {})):
        yield pl.DataFrame([_unescaped(cells.replace("\\N", None), escaped) for cells in table])


def _unescaped(cells: pl.Series, by_database: bool) -> pl.Series:
    if by_database:
        cells = cells.str.replace_many(DATABASE_ESCAPES)
    quoted = cells.str.starts_with("'").arg_true()
    return (
        cells.scatter(quoted, cells.gather(quoted).str.replace(ESCAPED_FORMULA, "$1")) if len(quoted) else cells
    )


def find_dialect(entry: Entry, encoding: str | None, rate: Callable[[list[str]], int]) -> Dialect:
    """Take the separator under which some early row `rate`s best as a header."""
    top = islice(entry.lines(encoding), TITLE_ROWS)
    trials = [(mark, line[: 2**16]) for line in top for mark in ",\t;|"] or [(",", "")]
    mark, header = max(trials, key=lambda trial: rate(trial[1].split(trial[0])))
    dialect: Dialect = {"delimiter": mark, "strict": True, "skipinitialspace": f"{mark} " in header}
    if mark == "\t" and _quotes_are_text(entry, encoding, dialect, header.count(mark)):
        dialect["quoting"] = csv.QUOTE_NONE
    return dialect


def _quotes_are_text(entry: Entry, encoding: str | None, dialect: Dialect, tabs: int) -> bool:
    """Spreadsheets quote the cells of a TSV file, and most other programs leave quotes as text.

    They are text if they are out of place, or if they would join lines that are each a whole row.
    """
    try:
        rows = sum(1 for row in csv.reader(entry.lines(encoding), **dialect) if len(row) > 1)
    except csv.Error:
        return True
    widths = Counter(line.count("\t") for line in entry.lines(encoding) if line.strip())
    return (
        widths[tabs] > rows
        and max(widths, default=0) == tabs
        and widths.total() - widths[tabs] <= _titles(entry, encoding, tabs)
    )


def _titles(entry: Entry, encoding: str | None, tabs: int) -> int:
    return next((at for at, line in enumerate(entry.lines(encoding)) if line.count("\t") == tabs), 0)


def split_rows(lines: Iterator[str], dialect: Dialect, rows_read: int = 0) -> Iterator[list[str]]:
    try:
        for row in csv.reader(lines, **dialect):
            rows_read += 1
            yield row
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(f"{TOO_LONG} Or a quote in row {rows_read + 1} is never closed.") from None
        raise InputError(
            f"A quote in row {rows_read + 1} is out of place or never closed. "
            "Put such a cell in quotes and double the quotes inside it."
        ) from None


def _tables(entry: Entry, reading: Reading, dialect: Dialect) -> Iterator[pl.DataFrame]:
    """Polars is faster, but guesses at irregular rows. So `csv` takes over at the first block with one."""
    blocks = _whole_rows(entry.blocks(reading.encoding))
    first = io.StringIO(next(blocks).decode(), newline="")
    lines: Iterator[str] = chain(first, split_lines(map(bytes.decode, blocks)))
    top = list(islice(split_rows(lines, dialect), TITLE_ROWS))
    header = Header(top, reading)
    yield from header.tables(top[header.rows_read :])
    # If the top rows took all of the first block, they may have begun the next.
    if rest_of_first := first.read().encode():
        parsed = threaded(
            lambda block: (block, _regular_rows(block, dialect, header)), chain([rest_of_first], blocks)
        )
        for block, rows in parsed:
            if rows is None:
                lines = split_lines(map(bytes.decode, chain([block], (later for later, _ in parsed))))
                break
            yield header.take(rows)
    yield from header.tables(split_rows(lines, dialect, header.rows_read))


def _whole_rows(texts: Iterable[str]) -> Iterator[bytes]:
    """Join runs of whole lines into blocks of UTF-8 that, unless a quote is stray, end outside any cell."""
    parts, size, quotes = [], 0, 0
    for part in map(str.encode, texts):
        parts.append(part)
        size, quotes = size + len(part), quotes + part.count(b'"')
        if size >= (4 * BLOCK if quotes % 2 else BLOCK):
            yield b"".join(parts)
            parts, size, quotes = [], 0, 0
    yield b"".join(parts)


def _regular_rows(block: bytes, dialect: Dialect, header: Header) -> pl.DataFrame | None:
    if not _is_regular(block, dialect, len(header.names)):
        return None
    cells = pl.read_csv(block, has_header=False, separator=dialect["delimiter"], infer_schema=False)
    return cells.select(**{field: pl.nth(at) for field, at in header.places.items()})


def _is_regular(block: bytes, dialect: Dialect, width: int) -> bool:
    """Whether the block is whole rows of `width` cells, quoted as RFC 4180 says."""
    if dialect["skipinitialspace"] or "quoting" in dialect or width > 200:
        return False
    mark = re.escape(dialect["delimiter"]).replace("\\\t", r"\t")
    cell = rf'(?:"(?:[^"]|"")*"|[^"\r\n{mark}]*)'
    return bool(
        pl.Series([block])
        .cast(pl.String)
        .str.contains(rf"\A(?:{cell}(?:{mark}{cell}){{{width - 1}}}\r?\n)+\z")
        .item()
    )
