"""Erasing from a rejected file.

It cannot be read as chat, so every record that names the person as a value goes.
The rest stays as it was, to be mended and sent again. Archives and other binary files are beyond this,
and so is an id that could as well be a line number.
"""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from spi.files import replacing
from spi.readers.erased import Erased, Erasure, digest, hide_names, is_distinctive, names_of
from spi.readers.formats import FORMATS
from spi.readers.formats.whatsapp_stamps import STAMP

SOURCES = sorted({each.source for each in FORMATS.values()})

# What stands between two values in any of the formats.
SEPARATOR = re.compile(r'[,;|\t\r\n"<>{}]|: | - |\] ')

XML_MESSAGE = re.compile(r"<message\b.*?(?:</message>|(?=<message\b)|\Z)", re.DOTALL)


def named_in(path: Path, wanted: Callable[[str], bool]) -> set[str]:
    """Return the keys that a value in the file could stand for."""
    return {key for file in _text_files(path) for key in _keys(_read(file)) if wanted(key)}


def remove_records(path: Path, erased: Erased, held: Collection[str]) -> None:
    """A record stays if it also names someone who is `held`, or is dated after the erasure."""

    def erasures_in(text: str) -> list[Erasure]:
        return [erasure for hashed in map(digest, _keys(text)) for erasure in erased.get(hashed, ())]

    def names_them(record: str) -> bool:
        days = re.findall(r"\d{4}-\d\d-\d\d", record)
        is_old = any(not days or min(days) <= erasure.at[:10] for erasure in erasures_in(record))
        return is_old and not any(key in held for key in _keys(record))

    for file in _text_files(path):
        if erasures_in(text := _read(file)):
            with replacing(file) as draft:
                draft.touch(0o600)
                draft.write_bytes(
                    _without(text, file.suffix.lower(), names_them).encode(errors="surrogateescape")
                )


def without_names(text: str, erased: Erased) -> str:
    for source in SOURCES:
        text = hide_names(text, source, names_of(erased))
    return text


def _without(text: str, suffix: str, names_them: Callable[[str], bool]) -> str:
    if "<message" in text and text.lstrip("\ufeff \r\n").startswith("<"):
        return XML_MESSAGE.sub(lambda message: "" if names_them(message[0]) else message[0], text)
    if suffix == ".json":
        try:
            content = from_json(text.encode(errors="replace"), allow_partial=True)
            return json.dumps(_pruned(content, names_them), indent=1, ensure_ascii=False)
        except ValueError:
            return re.sub(
                r"\{(?:[^{}]|\{[^{}]*\})*\}", lambda each: "{}" if names_them(each[0]) else each[0], text
            )
    return "".join(record for record in _records(text) if not names_them(record))


def _pruned(value: Any, names_them: Callable[[str], bool]) -> Any:
    """Drop the innermost members of lists that name them."""
    if isinstance(value, dict):
        return {name: _pruned(inner, names_them) for name, inner in value.items()}
    if isinstance(value, list):
        members = (_pruned(inner, names_them) for inner in value)
        return [member for member in members if not names_them(json.dumps(member, ensure_ascii=False))]
    return value


def _records(text: str) -> Iterator[str]:
    """A record is a line, with the further lines of its quoted cell or of its WhatsApp message."""
    lines = text.splitlines(keepends=True)
    stamped = any(map(STAMP.match, lines[:5]))
    start = 0
    while start < len(lines):
        end = start + 1
        if stamped:
            while end < len(lines) and not STAMP.match(lines[end]):
                end += 1
        elif lines[start].count('"') % 2 and not lines[start].startswith("{"):
            closing = (at for at in range(end, min(end + 50, len(lines))) if lines[at].count('"') % 2)
            end = next(closing, start) + 1
        yield "".join(lines[start:end])
        start = end


def _keys(text: str) -> Iterator[str]:
    values = {value.strip().lstrip("@+") for value in SEPARATOR.split(text)} | {
        value.strip() for value in SEPARATOR.split(text)
    }
    return (
        f"{source}:{value}"
        for value in values
        if 2 < len(value) < 200 and is_distinctive(value) and value.isprintable()
        for source in SOURCES
    )


def _text_files(path: Path) -> Iterator[Path]:
    for file in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
        if not os.access(file, os.R_OK):
            continue
        with file.open("rb") as content:
            if b"\0" not in content.read(4096):
                yield file


def _read(file: Path) -> str:
    return file.read_bytes().decode(errors="surrogateescape")
