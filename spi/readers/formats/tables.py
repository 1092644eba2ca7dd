"""Workbooks and Parquet."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import polars as pl

from spi.errors import InputError
from spi.readers.entries import Entry, NotChats
from spi.readers.formats.base import BATCH, Reading
from spi.readers.formats.columns import locate
from spi.readers.formats.header import TITLE_ROWS, Header

LONG_VALUE = rb"<v>(?:\d{16,}|\d\.\d+[Ee]\+?(?:1[5-9]|2\d))</v>"
LONG_NUMBER = re.compile(rb'<c (r="\w+")(?: s="\d+"| t="n")*>(' + LONG_VALUE + rb")")


def read_xlsx(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    sheets = list(sheet_rows(entry))
    for number, rows in enumerate(sheets, 1):
        try:
            header = Header(rows[:TITLE_ROWS], reading)
            yield from header.tables(rows[header.rows_read :])
        except NotChats:
            if len(sheets) == 1:
                raise
            reading.skipped["sheets without chat columns"] += 1
            reading.notes.append(f"Passed over sheet {number} of {entry.path}.")


def read_parquet(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with entry.opener() as file:
            table = ParquetFile(file)
            header = _flat(pyarrow.Table.from_batches([], table.schema_arrow)).column_names
            names = {field: header[at] for field, at in locate(header, reading.columns).items()}
            for batch in table.iter_batches(3 * BATCH, entry.row_groups, columns=sorted(set(names.values()))):
                columns = pl.DataFrame(_flat(pyarrow.Table.from_batches([batch])))
                yield pl.DataFrame({field: columns[name] for field, name in names.items()})
    except pyarrow.ArrowException:
        raise InputError("The Parquet file is damaged or cut short. Copy it again.") from None


def sheet_rows(entry: Entry) -> Iterator[list[tuple[str, ...]]]:
    import fastexcel

    def sheets(workbook: bytes) -> list[pl.DataFrame]:
        book = fastexcel.read_excel(workbook)
        loaded = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
        return [sheet.to_polars().fill_null("") for sheet in loaded if sheet.height]

    try:
        found = sheets(workbook := entry.whole())
        if any(column.str.contains(r"^\d{16,20}$").any() for sheet in found for column in sheet):
            found = sheets(_with_long_numbers_as_text(workbook))
        yield from (sheet.rows() for sheet in found)
    except fastexcel.FastExcelError, zipfile.BadZipFile:
        raise InputError("The workbook is damaged. Open it and save it again, or save it as CSV.") from None


def _with_long_numbers_as_text(workbook: bytes) -> bytes:
    """A workbook may have every digit of a 64-bit id, which a float would lose."""
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as original,
        zipfile.ZipFile(rewritten := io.BytesIO(), "w") as copy,
    ):
        for name in original.namelist():
            content = original.read(name)
            copy.writestr(
                name, LONG_NUMBER.sub(rb'<c \1 t="str">\2', content) if name.endswith(".xml") else content
            )
    return rewritten.getvalue()


def _flat(table: Any) -> Any:
    """Give the fields of nested columns names such as `author.id`."""
    while (flatter := table.flatten()).column_names != table.column_names:
        table = flatter
    return table
