"""The one way from a user's files to messages, for import, scoring, evaluation and the inbox."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

import polars as pl

from spi.errors import InputError
from spi.files import scratch
from spi.processes import one_ahead
from spi.readers.cleaning import clean_rows
from spi.readers.entries import Entry, NotChats, entries, entries_at, naming
from spi.readers.formats import DATABASE, FORMATS
from spi.readers.formats.base import Reading
from spi.readers.formats.detection import detect
from spi.readers.ids import with_whole_ids
from spi.readers.messages import chunks, in_order
from spi.readers.spool import Spool
from spi.readers.times import with_dates


def read_chats(path: Path, reading: Reading | None = None) -> pl.DataFrame:
    """Return the messages in a file, folder or archive."""
    with spooled(entries(path), reading or Reading(), path.name) as spool:
        return in_order(pl.concat(spool.new_messages(), how="diagonal"))


def in_chunks(spool: Spool, size: int) -> Iterator[pl.DataFrame]:
    """Yield the messages in whole, ordered conversations, without holding them all."""
    for messages in spool.new_messages():
        yield from chunks(messages, size)


@contextmanager
def spooled(files: list[Entry], reading: Reading, name: str) -> Iterator[Spool]:
    """Read and check every file before anything is done with any of them."""
    with scratch() as folder:
        spool = Spool(folder, reading)
        spool.passed_over += [entry for entry in files if entry.is_attachment]
        reading.skipped["attachments"] += len(spool.passed_over)
        files = [entry for entry in files if not entry.is_attachment]
        for entry in files:
            try:
                with naming(entry):
                    _read(entry, reading, spool, alone=len(files) == 1)
            except NotChats:
                if len(files) == 1:
                    raise
                reading.skipped["files that are not chats"] += 1
                spool.passed_over.append(entry)
                reading.notes.append(f"Passed over {entry.path}.")
        if not spool.rows and reading.set_aside:
            raise InputError(f"The messages in {name} have no conversation. Fill it in, or give --columns.")
        if not (spool.rows or reading.erased_authors):
            raise InputError(f"{name} holds no messages. Check the export, or give --format or --columns.")
        yield spool


def chats_at(place: str, query: str | None) -> tuple[list[Entry], str]:
    """Return what to read at a path, a URL or, with a query, a database. And its name, without a password."""
    if not query and "://" in place:
        files = entries_at(place)
        return files, files[0].path.parts[0] if files else "That URL"
    if not query:
        return entries(Path(place)), Path(place).resolve().name
    from spi.readers.formats.database import query_entry

    entry = query_entry(place, query)
    return [entry], entry.path.name


def read_entry(entry: Entry, format_name: str, reading: Reading) -> Iterator[pl.DataFrame]:
    """Yield a file's rows, as `clean_rows` gives them."""
    reader, source, endless = FORMATS.get(format_name, DATABASE)
    reading.rows_before = 0
    tables = resolve_name(f"spi.readers.formats.{reader}")(entry, reading)
    for raw in tables if endless else with_dates(tables, reading, str(entry.path)):
        if "conversation" not in raw and "to" not in raw:
            raw = raw.with_columns(conversation=pl.lit(entry.path.stem))
        yield clean_rows(raw if endless else with_whole_ids(raw), reading.source or source, reading, endless)
        reading.rows_before += len(raw)
    if entry.guessed_encoding:
        reading.notes.append(f"Read {entry.path} as {entry.encoding}. If names look wrong, give --encoding.")


def _read(entry: Entry, reading: Reading, spool: Spool, alone: bool) -> None:
    name = "database" if entry.query else format_of(entry, reading, alone)
    # The days of one Slack export never overlap, so they are taken together.
    export = str(entry.path.parent.parent if name == "slack" else entry.path)
    before = spool.rows
    try:
        for rows in one_ahead(read_entry(entry, name, reading)):
            spool.add(rows, export)
    except NotChats as error:
        raise InputError(error) if spool.rows > before else error from None


def format_of(entry: Entry, reading: Reading, alone: bool) -> str:
    name = reading.format if reading.format and alone else detect(entry, reading)
    # Among many files, a named format does not apply to the index files that lie beside the chats.
    return reading.format if reading.format and name != "json" else name
