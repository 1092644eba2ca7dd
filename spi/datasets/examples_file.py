"""Reading a table of examples and keywords, and adding it to those that a workspace has."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from spi.datasets.examples import EXAMPLES, FEWEST_EXAMPLES, counts
from spi.datasets.labels import VALUES, label_of, table_rows
from spi.errors import InputError
from spi.readers.entries import Entry, naming
from spi.readers.formats.columns import plain
from spi.readers.formats.header import find_header
from spi.readers.writing import ESCAPED_FORMULA
from spi.text.lines import Lines

COLUMNS = {"signal": "signals?", "text": "texts?|examples?", "keyword": "keywords?", "label": "label"}

# A name heads a column of signals.csv, beside these.
NAME, TAKEN = r"\w[\w .&/'()-]{0,59}", ("conversation", "line", "author", "source", "model")

MOST_SIGNALS, MOST_EXAMPLES, LONGEST_EXAMPLE, LONGEST_KEYWORD = 100, 5_000, 5_000, 8


def read_examples(entry: Entry) -> pl.DataFrame:
    """Errors name a row by its number, since its cells may be chat."""
    with naming(entry):
        table = pl.DataFrame(
            list(_examples(table_rows(entry, _header_likeness))), {**EXAMPLES, "row": pl.Int64}, orient="row"
        )
        if table.is_empty():
            raise InputError("It has no rows below its header. Add some example lines or keywords.")
        words = Lines(table["text"], {}).word_counts
        for faulty, fault in (
            (words == 0, "has no example or keyword. Fill it in, or remove the row"),
            (
                table["is_keyword"] & pl.Series(words > LONGEST_KEYWORD),
                f"has a keyword of over {LONGEST_KEYWORD} words. Give it as text",
            ),
            (
                table["text"].str.len_chars() > LONGEST_EXAMPLE,
                f"has over {LONGEST_EXAMPLE:,} characters. Keep the part that matters",
            ),
        ):
            if len(rows := table["row"].filter(faulty)):
                raise InputError(f"Row {rows[0]} {fault}.")
    return table.drop("row")


def merged(present: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Add examples to the present ones. Names that differ only in case are one."""
    both = pl.concat([present, new]).with_columns(
        pl.col("signal").first().over(pl.col("signal").str.to_lowercase())
    )
    both = both.unique(["signal", "text", "is_keyword"], keep="last", maintain_order=True)
    if len(counted := counts(both)) > MOST_SIGNALS:
        raise InputError(
            f"That makes {len(counted):,} signals, and the most is {MOST_SIGNALS}. Check the signal column."
        )
    for name, examples, counterexamples, keywords, _ in counted.rows():
        if examples < FEWEST_EXAMPLES and not keywords:
            raise InputError(
                f"The signal '{name}' has {'only one' if examples else 'no'} example, and nothing was added. "
                f"Give it at least {FEWEST_EXAMPLES}, and ten if you can, or a keyword. Is its name misspelt?"
            )
        if examples + counterexamples + keywords > MOST_EXAMPLES:
            raise InputError(
                f"The signal '{name}' would have over {MOST_EXAMPLES:,} examples. Keep the most varied."
            )
    return both


def _examples(rows: Sequence[Sequence[str]]) -> Iterator[tuple[object, ...]]:
    start = find_header(rows, _header_likeness)
    if start is None:
        raise InputError("It needs a column headed 'signal', and one headed 'text' or 'keyword'.")
    header, places = rows[start], _places(rows[start])
    for number, row in enumerate(rows[start + 1 :], start + 2):
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"Row {number} has more cells than the header. Quote text that holds the separator."
            )
        cells = dict.fromkeys(COLUMNS, "") | {
            name: _clean(row[at]) for name, at in places.items() if at < len(row)
        }
        if not any(cells.values()) or list(row) == list(header):
            continue
        name = " ".join(cells["signal"].split())
        if not re.fullmatch(NAME, name) or name.lower() in TAKEN:
            raise InputError(
                f"Row {number} needs the name of a signal: up to 60 letters, digits, spaces and hyphens, "
                f"and none of {', '.join(TAKEN)}."
            )
        if cells["label"] and cells["label"].lower() not in VALUES:
            raise InputError(
                f"The label in row {number} is neither yes nor no. Use those, or leave it empty for yes."
            )
        positive = label_of(cells["label"]) is not False
        if cells["keyword"] and not positive:
            raise InputError(
                f"Row {number} has a keyword with the label no. Only text can be a counterexample."
            )
        if cells["keyword"]:
            yield name, cells["keyword"], True, True, "file", None, number
        if cells["text"] or not cells["keyword"]:
            yield name, cells["text"], False, positive, "file", None, number


def _places(header: Sequence[str]) -> dict[str, int]:
    places: dict[str, int] = {}
    for at, cell in enumerate(header):
        for name in (name for name, pattern in COLUMNS.items() if re.fullmatch(pattern, plain(cell))):
            if places.setdefault(name, at) != at:
                raise InputError(f"Two columns could be the {name}. Remove one.")
    return places


def _header_likeness(row: Sequence[str]) -> int:
    found = {name for cell in row for name, pattern in COLUMNS.items() if re.fullmatch(pattern, plain(cell))}
    return len(row) if "signal" in found and found & {"text", "keyword"} else 0


def _clean(cell: str) -> str:
    return re.sub(ESCAPED_FORMULA, r"\1", cell.replace("\0", "").replace("\r\n", "\n").strip())
