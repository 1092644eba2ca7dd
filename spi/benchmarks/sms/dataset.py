"""The SMS Spam Collection: the original's label, tab and text, or a table such as `spam.csv`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from spi.benchmarks.texts import spilt_cell, table_rows, text_columns
from spi.errors import InputError
from spi.readers.entries import Entry, entries, naming
from spi.readers.formats.header import find_header

LABELS = {"ham": False, "spam": True}

# Each of the nested splits needs some of both.
FEWEST = 20


def read(path: Path, split: str | None, skipped: Counter[str]) -> pl.DataFrame:
    if split:
        raise InputError("The sms benchmark makes its own ten splits. Leave out --split.")
    # The original archive has a readme beside the messages.
    files = [entry for entry in entries(path) if entry.path.stem.lower() != "readme" and entry.kind != ".md"]
    if len(files) != 1:
        raise InputError(f"{path.name} holds {len(files)} files. Give the one with the messages.")
    with naming(files[0]):
        rows = list(_labelled(files[0], skipped))
    examples = pl.DataFrame(rows, {"positive": pl.Boolean, "text": pl.String}, orient="row")
    if min(len(examples.filter(positive=label)) for label in LABELS.values()) < FEWEST:
        raise InputError(
            f"{path.name} needs at least {FEWEST} rows each of ham and spam: a label, then the text."
        )
    return examples.with_columns(part=pl.lit("all"))


def _labelled(entry: Entry, skipped: Counter[str]) -> Iterator[tuple[bool, str]]:
    rows = table_rows(entry)
    first = find_header(rows, lambda row: any(map(_is_label, row)))
    if first is None:
        raise InputError("No row near its top is labelled ham or spam. Give each row a label and a text.")
    label = next(at for at, cell in enumerate(rows[first]) if _is_label(cell))
    header = next((row for row in reversed(rows[:first]) if text_columns(row)), [])
    text = text_columns(header)[0] if header else int(label == 0)
    for number, row in enumerate(rows[first:], first + 1):
        if not "".join(row).strip():
            skipped["blank rows"] += 1
        elif len(row) > max(label, text) and _is_label(row[label]):
            yield (
                LABELS[row[label].strip().lower()],
                row[text] if label > text else spilt_cell(row, text, header or rows[first]),
            )
        else:
            raise InputError(f"Row {number} is not a label, ham or spam, with a text. Mend or remove it.")


def _is_label(cell: str) -> bool:
    return cell.strip().lower() in LABELS
