"""The record that makes a folder of files a model: its format, its facts and each file's checksum."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from spi.errors import InputError
from spi.files import fingerprint, read_json, write_json


def write_record(path: Path, version: int, facts: Mapping[str, Any], files: Mapping[str, Any]) -> None:
    record = {"format": version, **facts, "files": files}
    write_json(path, record | {"id": fingerprint(record)})


def read_record(
    path: Path, newest: int, name: str, is_intact: Callable[[Any], bool]
) -> tuple[dict[str, Any], str]:
    """Return the facts and the model's id. `is_intact` is given the `files` that were written."""
    try:
        record = read_json(path)
        if record["format"] > newest:
            raise newer_model(name)
        stated, identity = record.pop("id", None), fingerprint(record)
        is_whole = stated in (None, identity) and is_intact(record.pop("files"))
    except FileNotFoundError, ValueError, KeyError, TypeError:
        is_whole = False
    if not is_whole:
        raise InputError(f"The model {name} is damaged or incomplete. Export or train it again.")
    del record["format"]
    return record, identity


def newer_model(name: str) -> InputError:
    return InputError(f"The model {name} was saved by a newer spi. Upgrade spi to use it.")
