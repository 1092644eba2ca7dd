"""The Python API: read chats, load a model and score, as `spi score` does."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import polars as pl

from spi.errors import InputError, SpiError
from spi.readers import chats
from spi.readers.assembling import assemble
from spi.readers.cleaning import clean_table
from spi.readers.cutting import CHANNEL
from spi.readers.erased import erased_here
from spi.readers.formats import FORMATS
from spi.readers.formats.base import Reading
from spi.readers.messages import SHARED_SOURCE
from spi.readers.writing import as_given, as_rows
from spi.scoring import scores
from spi.scoring.counterparts import with_protection
from spi.scoring.model import Model
from spi.tracking import champions
from spi.upgrade import upgrade
from spi.workspace import Workspace

__all__ = ["InputError", "Model", "Ranking", "SpiError", "load_model", "read_chats", "score"]


class Ranking(NamedTuple):
    """Authors and conversations, highest score first, and every line in order."""

    authors: pl.DataFrame
    conversations: pl.DataFrame
    lines: pl.DataFrame


def read_chats(
    path: str | PathLike[str],
    *,
    format: str | None = None,
    source: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """Return the `conversation`, `line`, `author`, `time`, `text` and `source` of each message in a path."""
    if format not in (None, *FORMATS):
        raise InputError(f"There is no format {format}. Choose one of {', '.join(FORMATS)}.")
    return as_rows(
        chats.read_chats(Path(path), Reading(format, source, columns or {}, encoding, erased=erased_here()))
    )


def load_model(reference: str | int | PathLike[str] = "champion") -> Model:
    """Load an exported folder or, from the workspace in the current folder, an alias, version or detector."""
    if workspace := Workspace.find():
        upgrade(workspace)
    return champions.load_model(
        str(Path(reference).resolve() if isinstance(reference, PathLike) else reference)
    )


def score(model: Model, messages: pl.DataFrame) -> Ranking:
    """Score a table with `conversation`, `author` and `text`, and perhaps `line`, `time` and `source`."""
    needed = ("to" if "to" in messages else "conversation", "author", "text")
    if missing := [name for name in needed if name not in messages]:
        raise InputError(f"The messages have no {missing[0]} column. Add or rename one.")
    sources = (
        messages["source"].cast(pl.String).fill_null(SHARED_SOURCE) if "source" in messages else SHARED_SOURCE
    )
    scored = scores.score(model, _rejoined(clean_table(messages, sources)))
    return Ranking(*map(as_given, (with_protection(scored), scored.conversations, scored.lines)))


def _rejoined(rows: pl.DataFrame) -> pl.DataFrame:
    """The table may be several results of `read_chats` laid end to end, each cut and numbered by itself."""
    line = pl.col("line")
    repeats = line.count() > line.drop_nulls().n_unique()
    restarts = (repeats & (line.diff() <= 0)).fill_null(False).cum_sum().over("conversation")
    was_cut = pl.col("conversation").str.contains(r"@\d{4}-") & (pl.col("conversation") != CHANNEL)
    rows = rows.with_columns(
        endless=was_cut, conversation=pl.when(was_cut).then(CHANNEL).otherwise("conversation")
    )
    return assemble(rows.with_columns(export=restarts))
