"""The options of every command that reads chats, and the tally that it prints."""

import codecs
import re
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from spi.cli.common import note
from spi.errors import InputError
from spi.readers.formats import DATE_ORDERS, FORMATS

if TYPE_CHECKING:
    from spi.readers.formats.base import Reading

FormatName = StrEnum("FormatName", list(FORMATS))  # type: ignore[misc]
DateOrder = StrEnum("DateOrder", list(DATE_ORDERS))  # type: ignore[misc]

Query = Annotated[str | None, Option(help="SQL that gives the messages. PATH is then a database's URL.")]

MAX_NOTES = 5


class ReadingOptions(NamedTuple):
    format_name: Annotated[
        FormatName | None, Option("--format", help="By default, worked out from each file.")
    ] = None
    source: Annotated[str | None, Option(help="Ids are unique within a source. By default, the platform.")] = (
        None
    )
    columns: Annotated[list[str] | None, Option(help="Other column names, as in author=from.id,text=msg.")] = (
        None
    )
    encoding: Annotated[str | None, Option(help="By default, worked out from each file.")] = None
    dates: Annotated[DateOrder | None, Option(help="For dates that fit more than one order.")] = None
    silence: Annotated[
        float | None, Option(min=0, max=1e6, help="Minutes that end a channel's conversation [25].")
    ] = None

    def reading(self) -> Reading:
        from spi.readers.cutting import SILENCE
        from spi.readers.erased import erased_here
        from spi.readers.formats.base import Reading
        from spi.readers.formats.columns import FIELDS
        from spi.readers.messages import SOURCE

        pairs = [
            pair.partition("=") for given in self.columns or [] for pair in re.split(r",(?=\s*\w+\s*=)", given)
        ]
        mapping = {field.strip().lower(): name.strip() for field, _, name in pairs}
        if not all(field in FIELDS and name for field, name in mapping.items()):
            raise InputError(
                f"Write --columns as FIELD=NAME, with commas between. The fields are {', '.join(FIELDS)}."
            )
        if self.source is not None and not re.fullmatch(SOURCE, self.source):
            raise InputError("Use only letters, digits, spaces, dots and dashes in --source.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding}. Try one such as utf-8, cp1252 or gb18030."
            ) from None
        silence = SILENCE if self.silence is None else self.silence
        return Reading(
            self.format_name, self.source, mapping, self.encoding, self.dates, silence, erased_here()
        )


def reads_chats(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command each of the `ReadingOptions`. It receives them together, as `options`."""

    @wraps(command)
    def run(**given: Any) -> None:
        options = ReadingOptions(*(given.pop(name) for name in ReadingOptions._fields))
        command(options=options, **given)

    own = [each for each in signature(command).parameters.values() if each.name != "options"]
    shared = [
        each.replace(kind=Parameter.KEYWORD_ONLY) for each in signature(ReadingOptions).parameters.values()
    ]
    run.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return run


def tell_skipped(reading: Reading) -> dict[str, int]:
    skipped = dict(+reading.skipped)
    if skipped:
        note(skipped_line(skipped))
    # Guesses first: they matter more than the pictures in an export.
    for line in sorted(reading.notes, key=lambda line: line.startswith("Passed"))[:MAX_NOTES]:
        note(line)
    return skipped


def skipped_line(skipped: dict[str, int]) -> str:
    return "Skipped " + "; ".join(f"{reason}: {count:,}" for reason, count in skipped.items()) + "."
