"""Errors that are safe to show and to store: none of them quotes chat text."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DISK_FULL = "The disk is full. Free some space and run the command again."


class SpiError(Exception):
    """A failure, with what is known of its cause."""

    status = 1


class InputError(SpiError):
    """Something the user gave is wrong; the message says what, and how to mend it."""

    status = 2


class TransientError(SpiError):
    """A fault that may clear by itself, and so is worth a retry."""


class StoreError(SpiError):
    """The store is missing or damaged, and nothing that needs it may go on."""


class DriftError(SpiError):
    """Recent traffic no longer looks like the training data."""


@contextmanager
def scrubbed() -> Iterator[None]:
    """Replace other errors by a `SpiError`, because libraries quote the values they choke on."""
    try:
        yield
    except SpiError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:  # A panic in Polars is not an Exception.
        if os.environ.get("SPI_DEBUG"):
            raise
        if is_transient(error):
            raise TransientError(
                "A server or database did not answer. Check that it is up, and try again."
            ) from None
        raise SpiError(_describe(error)) from None


def is_transient(error: BaseException | None, depth: int = 20) -> bool:
    """Look down the chain of causes, which can loop."""
    if error is None or not depth:
        return False
    busy = "database is locked" in str(error) or getattr(error, "error_code", "") == "TEMPORARILY_UNAVAILABLE"
    # MLflow gives a server's or a proxy's status only in words.
    busy |= bool(
        re.search(r"too many (429|50[234]) error|error code (429|50[234])\b|\b50[234] Server Error", str(error))
    )
    down = isinstance(error, ConnectionError | TimeoutError) and not isinstance(error, BrokenPipeError)
    return busy or down or is_transient(error.__cause__ or error.__context__, depth - 1)


def _describe(error: BaseException) -> str:
    if any(sign in str(error) for sign in ("No space left on device", "disk is full")):
        return DISK_FULL
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Unexpected {type(error).__name__} in {Path(place.filename).name}, line {place.lineno}. "
        "Set SPI_DEBUG=1 for the details, which may quote chat text."
    )
