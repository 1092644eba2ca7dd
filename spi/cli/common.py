"""Options and printing that the commands share."""

import json
import socket
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from spi.benchmarks import BENCHMARKS
from spi.detectors import DETECTORS
from spi.errors import InputError, SpiError
from spi.workspace import Workspace

if TYPE_CHECKING:
    from spi.scoring.model import Model
    from spi.store.database import Database

DetectorName = StrEnum("DetectorName", list(DETECTORS))  # type: ignore[misc]
BenchmarkName = StrEnum("BenchmarkName", list(BENCHMARKS))  # type: ignore[misc]

Chats = Annotated[Path, Argument(help="The chats to read.", show_default=False)]
Lines = Annotated[Path | None, Option(help="Marked lines: a conversation id, a tab and a line number.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Reference = Annotated[
    str, Option("--model", help="An alias, a version, a detector's name or an exported folder.")
]


def note(message: str) -> None:
    print(message, file=sys.stderr)


def show(figures: object, text: str, as_json: bool) -> None:
    print(json.dumps(figures, allow_nan=False) if as_json else text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


def open_model(reference: str) -> Model:
    from spi.datasets.enough_labels import UNMEASURED
    from spi.tracking.champions import load_model

    model = load_model(reference)
    if model.card.demo:
        note("This is a DEMO model. It learnt a scripted gift-card scam and cannot detect grooming.")
    if not model.card.measured:
        note(f"This model is unmeasured. {UNMEASURED}")
    return model


def open_review() -> tuple[Workspace, Database]:
    """Return the workspace and its store, in which every erasure with a receipt has been carried out."""
    from spi.store.opening import open_store

    workspace = Workspace.open()
    database = open_store(workspace)
    if any(workspace.erasures.glob("[0-9]*.json")):
        from spi.privacy.erasure import honour_receipts

        honour_receipts(workspace)
    return workspace, database


def deliver_events(workspace: Workspace) -> None:
    """What the webhook does not accept now is posted by the next command, `spi serve` or `spi schedule`."""
    from spi.connectors.webhook import deliver

    try:
        deliver(workspace)
    except SpiError as error:
        note(str(error))


def listen(port: int, host: str = "127.0.0.1") -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    # An id may hold codes that a terminal would obey.
    return "".join(letter if letter.isprintable() else "?" for letter in str(value or ""))
