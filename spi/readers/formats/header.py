"""The header of a table that a person may have laid out, and the rows below it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter

import polars as pl

from spi.errors import InputError
from spi.readers.formats.base import Reading, batches, frame
from spi.readers.formats.columns import likeness, locate

# A header is looked for among this many rows.
TITLE_ROWS = 30


def find_header(rows: Sequence[Sequence[str]], likeness: Callable[[Sequence[str]], int]) -> int | None:
    """Return the place of the first of the top rows that is most like a header, unless none is like one."""
    ratings = [likeness(row) for row in rows[:TITLE_ROWS]]
    return ratings.index(max(ratings)) if any(ratings) else None


class Header:
    def __init__(self, top: Sequence[Sequence[str]], reading: Reading) -> None:
        at = find_header(top, lambda row: likeness(row, reading.columns)) or 0
        self.names, self.reading = top[at] if top else [], reading
        self.places = locate(self.names, reading.columns)
        self.rows_read = reading.rows_before = at + 1
        reading.skipped["rows above the header"] += at

    def tables(self, rows: Iterable[Sequence[str]]) -> Iterator[pl.DataFrame]:
        for batch in batches(rows):
            if set(map(len, batch)) != {len(self.names)}:
                batch = tuple(self._fitted(row, number) for number, row in enumerate(batch, self.rows_read + 1))
            yield self.take(
                frame({field: list(map(itemgetter(at), batch)) for field, at in self.places.items()})
            )

    def take(self, table: pl.DataFrame) -> pl.DataFrame:
        """Count the rows, and drop any copy of the header, as joined files have."""
        self.rows_read += len(table)
        copy = pl.all_horizontal(pl.col(field) == self.names[at] for field, at in self.places.items())
        rows = table.remove(copy)
        self.reading.skipped["repeated headers"] += len(table) - len(rows)
        return rows

    def _fitted(self, row: Sequence[str], number: int) -> list[str]:
        width = len(self.names)
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Row {number} has more cells than the header. Quote text that holds the separator."
            )
        return [*row[:width], *[""] * (width - len(row))]
