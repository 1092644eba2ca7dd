"""JSON Lines, and JSON that is a list of messages. ConvoKit's utterances are JSON Lines too."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from spi.errors import InputError
from spi.readers.entries import Entry, NotChats
from spi.readers.formats.base import BATCH, Reading, batches, frame
from spi.readers.formats.columns import DETAIL_NAMES, likeness, locate

# Numbers stay as they were written, so a long id loses no digits.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


def load_json(entry: Entry, reading: Reading, decoder: json.JSONDecoder = DECODER) -> Any:
    try:
        return decoder.decode(entry.whole().decode(reading.encoding or entry.encoding))
    except json.JSONDecodeError as error:
        raise InputError(f"The JSON is broken or cut short at line {error.lineno}. Export it again.") from None


def read_json(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    content = load_json(entry, reading)
    if not (records := _unwrapped(content, reading)):
        raise NotChats("It is neither a list of messages nor an export that spi knows. Try --format.")
    for batch in batches(records):
        yield build_table(batch, reading)


def read_json_lines(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    for number, lines in enumerate(batches(entry.lines(reading.encoding))):
        if (table := _parse_flat_lines(lines, reading)) is not None:
            yield table
        # Python names the faulty line, reads what it wrote itself, such as NaN, and flattens nested objects.
        elif records := _decoded(lines, number * BATCH + 1):
            yield build_table(records, reading)


def _parse_flat_lines(lines: Sequence[str], reading: Reading) -> pl.DataFrame | None:
    """Parse a batch with Polars. Return None if it is malformed, or a message field is in a nested value."""
    content = "".join(lines).encode()
    with suppress(pl.exceptions.PolarsError, InputError):
        schema = pl.scan_ndjson(content, infer_schema_length=None).collect_schema()
        header = sorted(_list_column_names(schema))
        keys = {field: header[index] for field, index in locate(header, reading.columns).items()}
        if all(key in schema and not schema[key].is_nested() for key in keys.values()):
            table = pl.read_ndjson(content, schema=dict.fromkeys(keys.values(), pl.String))
            # Polars reads a column that mixes strings with objects or lists as their JSON.
            if not table.select(pl.any_horizontal(pl.all().str.contains(r'^(\{"|\[["{])').any())).item():
                return table.select(**{field: table[key] for field, key in keys.items()})
    return None


def _list_column_names(schema: Mapping[str, Any]) -> Iterator[str]:
    """Name the columns as `_flat` does."""
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            yield from (f"{name}.{inner_name}" for inner_name in _list_column_names(dtype.to_schema()))
        else:
            yield name


def _decoded(lines: Sequence[str], first: int) -> list[Any]:
    records = []
    for number, line in enumerate(lines, first):
        try:
            records += [] if line.isspace() else [DECODER.decode(line)]
        except json.JSONDecodeError:
            raise InputError(f"Line {number} is not one whole JSON object. Mend or remove it.") from None
    return records


def _unwrapped(content: Any, reading: Reading) -> list[Any]:
    """Return the messages, which may lie under a key such as `data`.

    An object that is one itself is its own list.
    """
    if not isinstance(content, dict):
        return content if isinstance(content, list) else []
    flat = _flat(content)
    lists = [each for each in flat.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    best = max([*lists, [content]], key=lambda records: likeness(list(_flat(records[0])), reading.columns))
    return (
        best
        if likeness(list(_flat(best[0])), reading.columns) or reading.columns
        else content.get("messages") or []
    )


def _flat(record: Any) -> Any:
    """Give the values of nested objects keys such as `author.id`."""
    if not isinstance(record, dict) or dict not in map(type, record.values()):
        return record
    flat = {key: value for key, value in record.items() if not isinstance(value, dict)}
    for key in record.keys() - flat.keys():
        flat |= {f"{key}.{inner}": value for inner, value in _flat(record[key]).items()}
    return flat


def build_table(records: Sequence[Any], reading: Reading) -> pl.DataFrame:
    """Map JSON objects to message fields."""
    records = list(map(_flat, records))
    return frame({field: [each.get(key) for each in records] for field, key in _keys(records, reading).items()})


def _keys(records: list[Any], reading: Reading) -> dict[str, str]:
    if set(map(type, records)) != {dict}:
        raise NotChats("Each message must be a JSON object with a conversation, an author and a text.")
    header = sorted(set().union(*records))
    keys = {field: header[at] for field, at in locate(header, reading.columns).items()}
    nested = [
        field for field, key in keys.items() if any(isinstance(each.get(key), dict | list) for each in records)
    ]
    if needed := [field for field in nested if field not in DETAIL_NAMES]:
        raise InputError(f"The {needed[0]} is a list. Make it a plain value, or choose another with --columns.")
    return {field: key for field, key in keys.items() if field not in nested}
