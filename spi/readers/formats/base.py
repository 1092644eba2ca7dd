"""What readers are given, and what they share."""

import mimetypes
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

import polars as pl

from spi.readers.cutting import SILENCE
from spi.readers.erased import Erased

BATCH = 20_000
FIELDS = ("conversation", "author", "time", "text")
NOTICES = "system notices"


@dataclass
class Reading:
    """The user's options for reading a path, and a tally of all that was not read as a message."""

    format: str | None = None
    source: str | None = None
    columns: Mapping[Any, str] = field(default_factory=dict)
    encoding: str | None = None
    dates: str | None = None
    silence: float = SILENCE
    erased: Erased = field(default_factory=dict)
    live: bool = False
    # How many rows of the file that is being read lie before the table in hand, for errors.
    rows_before: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    empty_conversations: set[str] = field(default_factory=set)
    erased_authors: set[str] = field(default_factory=set)
    # Whether some file's dates fit more than one order, and whether nothing favoured either in some table.
    has_guessed_dates: bool = False
    has_undecidable_dates: bool = False
    set_aside: list[pl.DataFrame] = field(default_factory=list)


def batches[T](items: Iterable[T]) -> Iterator[tuple[T, ...]]:
    return batched(items, BATCH, strict=False)


def frames(rows: Iterable[Sequence[Any]], *details: str) -> Iterator[pl.DataFrame]:
    """Batch rows of conversation, author, time and text, and then the named details."""
    for batch in batches(rows):
        yield frame(dict(zip((*FIELDS, *details), zip(*batch, strict=True), strict=True)))


def frame(columns: Mapping[str, Sequence[Any]]) -> pl.DataFrame:
    return pl.DataFrame([_strings(name, values) for name, values in columns.items()])


def _strings(name: str, values: Sequence[Any]) -> pl.Series:
    try:
        return pl.Series(name, values, pl.String)
    except TypeError, ValueError:
        # JSON and databases have other types, and JSON can hold half of an emoji that an exporter cut in two.
        cleaned = [None if value is None else str(value).encode(errors="replace").decode() for value in values]
        return pl.Series(name, cleaned, pl.String)


def kinds_of(file_names: Iterable[str | None]) -> str | None:
    """Say what kinds of file were sent. Their names may say who is in them, and are not kept."""
    types = ((mimetypes.guess_type(name or "")[0] or "").partition("/")[0] for name in file_names)
    return (
        ", ".join({"image": "picture", "video": "video", "audio": "audio"}.get(each, "file") for each in types)
        or None
    )
