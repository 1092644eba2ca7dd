"""The rows that a query gives, from any database that SQLAlchemy reaches. They are read as a table's are."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

import polars as pl
from sqlalchemy import URL, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from spi.errors import InputError
from spi.readers.entries import Entry
from spi.readers.formats.base import BATCH, Reading, frame
from spi.readers.formats.columns import locate
from spi.readers.formats.records import build_table


def query_entry(address: str, query: str) -> Entry:
    """Only the database's name is ever stored or shown, since the address may hold a password."""
    name = PurePosixPath(parse_database_url(address).database or "database").name
    return Entry(PurePosixPath(f"{name} (a query)"), opener=None, limit=0, query=(address, query))  # type: ignore[arg-type]


def read_database(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    address, query = entry.query or ("", "")
    connected = False
    try:
        with create_engine(parse_database_url(address), poolclass=NullPool).connect() as connection:
            connected = True
            options = {"yield_per": BATCH, "no_parameters": True, "postgresql_readonly": True}
            rows = connection.execution_options(**options).exec_driver_sql(query)
            for batch in rows.partitions():
                yield _build_table(list(rows.keys()), batch, reading)
    except ImportError as error:
        raise InputError(f"That kind of database needs the Python package {error.name}. Install it.") from None
    except SQLAlchemyError as error:
        # The driver's own words may quote the address, or a row.
        kind = type(error.orig if isinstance(error, DBAPIError) else error).__name__
        if connected:
            raise InputError(
                f"The query failed: {kind}. Try it in the database's own client. It may only read."
            ) from None
        raise InputError(
            f"The database could not be reached: {kind}. Check its address, user and password."
        ) from None


def parse_database_url(address: str) -> URL:
    """Parse a SQLAlchemy URL. No error quotes it, since it may hold a password."""
    try:
        url = make_url(address)
    except ArgumentError, ValueError:
        url = None
    # An @ that was not escaped would leave part of the password in the host's or the database's name.
    if (
        not url
        or "@" in f"{url.host}{url.database}"
        or (url.password is not None and "@" in address.split(":", 2)[2].partition("@")[2])
    ):
        raise InputError(
            "Write the database URL as postgresql://USER:PASSWORD@HOST/DATABASE, with any other @ as %40."
        )
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _build_table(header: list[str], rows: Sequence[Sequence[Any]], reading: Reading) -> pl.DataFrame:
    """Map a batch to message fields. JSON objects get dotted column names, as in a JSON file."""
    columns = [_decode_binary(values, reading.encoding) for values in zip(*rows, strict=True)]
    if any({dict, list} & set(map(type, values)) for values in columns):
        return build_table([dict(zip(header, row, strict=True)) for row in zip(*columns, strict=True)], reading)
    return frame({field: columns[index] for field, index in locate(header, reading.columns).items()})


def _decode_binary(values: Sequence[Any], encoding: str | None) -> Sequence[Any]:
    """Decode binary values as text. One that is not text, such as a binary UUID, is written as hexadecimal."""

    def decode(value: bytes | memoryview) -> str:
        try:
            return str(value, encoding or "utf-8")
        except UnicodeDecodeError:
            return value.hex()

    if not {bytes, memoryview} & set(map(type, values)):
        return values
    return [decode(value) if isinstance(value, bytes | memoryview) else value for value in values]
