"""A user's own texts to label, and the table of their labels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from spi.datasets import labels
from spi.errors import InputError
from spi.readers.entries import Entry, entries, naming
from spi.readers.formats.columns import NAMES, plain
from spi.readers.formats.header import find_header
from spi.readers.writing import write_csv

TEXT = rf"{NAMES['text']}|review|sms|v2"


def label_texts(
    model: Any, path: Path, out: Path, skipped: Counter[str], labels: tuple[str, str]
) -> pl.DataFrame:
    """`labels` name the scores below and above zero. A text with nothing that the model knows gets neither."""
    texts = read_texts(path, skipped)
    scores = pl.Series("score", model.predict(texts["text"]).ravel()).fill_nan(None)
    label = (scores > 0).replace_strict({False: labels[0], True: labels[1]}, default="unreadable")
    table = texts.select("file", "row", label.alias("label"), scores, "text")
    out.touch(0o600)
    write_csv(table, out)
    return table.select("label")


def read_texts(path: Path, skipped: Counter[str]) -> pl.DataFrame:
    """Read a table's text column, a plain file's lines, or one text from each plain file of a folder."""
    found, files = [], entries(path)
    for entry in files:
        with naming(entry):
            if entry.kind in (".csv", ".tsv", ".xlsx"):
                texts = list(_column(table_rows(entry)))
            elif entry.kind in (".txt", ""):
                lines = [line.rstrip("\r\n") for line in entry.lines()]
                texts = list(enumerate(lines if len(files) == 1 else ["\n".join(lines)], 1))
            else:
                skipped["files that are not text or tables"] += 1
                continue
        found += [(str(entry.path), row, text) for row, text in texts if text.strip()]
    if not found:
        raise InputError(
            f"{path.name} holds no text. Give a .txt, .csv, .tsv or .xlsx file, or a folder of them."
        )
    return pl.DataFrame(found, ["file", "row", "text"], orient="row")


def table_rows(entry: Entry) -> Sequence[Sequence[str]]:
    return labels.table_rows(entry, _likeness)


def text_columns(row: Sequence[str]) -> list[int]:
    return [at for at, name in enumerate(row) if re.fullmatch(TEXT, plain(name))]


def _likeness(row: Sequence[str]) -> int:
    return len(text_columns(row)) or any(plain(cell) in ("ham", "spam") for cell in row)


def _column(rows: Sequence[Sequence[str]]) -> Iterator[tuple[int, str]]:
    top = find_header(rows, lambda row: bool(text_columns(row)))
    if top is None or len(text_columns(rows[top])) > 1:
        raise InputError("It needs exactly one column headed text, message or review. Rename its columns.")
    (at,) = text_columns(rows[top])
    for number, row in enumerate(rows[top + 1 :], top + 2):
        yield number, spilt_cell(row, at, rows[top])


def spilt_cell(row: Sequence[str], at: int, header: Sequence[str]) -> str:
    """Rejoin a last cell whose unquoted commas spilt it into unnamed columns, as in `spam.csv`."""
    end = at + 1 if any(name.strip() and not name.startswith("Unnamed:") for name in header[at + 1 :]) else None
    return ",".join(filter(None, row[at:end]))
