"""The pages on which reviewers teach the signals."""

import threading
from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response
from starlette.datastructures import QueryParams

from spi.datasets import examples
from spi.detectors.signals.encoded import EncodedLines, Words
from spi.detectors.signals.teacher import Teacher
from spi.errors import InputError
from spi.files import fingerprint
from spi.review import desk, teaching
from spi.service.pages import Note, Number
from spi.service.rendering import page, redirect
from spi.service.sessions import Here, Sender, Visitor
from spi.workspace import Workspace

routes = APIRouter(include_in_schema=False)

Label = Literal["yes", "no", "undo"]
LABELS = {"yes": True, "no": False, "undo": None}
Short = Annotated[str, Form(max_length=2000)]

# The page shows this many lines, and remembers this many that were skipped.
SHOWN, MOST_SKIPPED = 5, 100


class Lessons:
    """The teacher of the last training. It is loaded again when its files change, or are erased."""

    def __init__(self, workspace: Workspace) -> None:
        self._sample, self._lesson = workspace.artifacts / "encoded", workspace.artifacts / "signals" / "lesson"
        self._lock, self._stamp = threading.Lock(), [0]
        self._loaded: tuple[Teacher, pl.DataFrame] | None = None

    def open(self) -> tuple[Teacher, pl.DataFrame] | None:
        """Return the teacher, and its lines, each with an `id` for the page. None while there is no lesson."""
        with self._lock:
            try:
                files = (self._sample / "messages.parquet", self._lesson / "examples.parquet")
                if (stamp := [file.stat().st_mtime_ns for file in files]) != self._stamp:
                    encoded = EncodedLines.load(self._sample) + EncodedLines.load(self._lesson, "examples")
                    ids = pl.Series("id", [fingerprint(text) for text in encoded.lines["text"]])
                    self._loaded, self._stamp = (
                        (Teacher(encoded, Words.load(self._sample)), encoded.lines.with_columns(ids)),
                        stamp,
                    )
            except FileNotFoundError, ValueError:  # A training run is replacing them.
                self._loaded, self._stamp = None, [0]
            return self._loaded


@routes.get("/signals")
def list_signals(request: Request, who: Visitor) -> Response:
    counts = examples.counts(teaching.current_examples(request.app.state.workspace))
    return page(request, "signals.html", who=who, signals=counts.to_dicts())


@routes.get("/teach")
def ask(
    request: Request,
    database: Here,
    who: Visitor,
    signal: str,
    last: str = "",
    skipped: Annotated[str, Query(max_length=2000)] = "",
) -> Response:
    _require(request, signal)
    own = teaching.current_examples(request.app.state.workspace).filter(signal=signal)
    questions, answered = None, None
    if lesson := request.app.state.lessons.open():
        teacher, lines = lesson
        questions = (
            lines[teacher.questions(own)].remove(pl.col("id").is_in(skipped.split(","))).head(SHOWN).to_dicts()
        )
        answered = next(own.join(lines.filter(id=last), on="text", how="semi").iter_rows(named=True), None)
    with database.writing() as store:
        store.record(who, f"view lines: {signal}")
    counts = examples.counts(own).row(0, named=True)
    return page(
        request,
        "teach.html",
        who=who,
        **counts,
        questions=questions,
        last=last,
        answered=answered,
        skipped=skipped,
    )


@routes.post("/teach")
def answer(
    request: Request,
    database: Here,
    who: Sender,
    signal: Short,
    line: Short,
    label: Annotated[Literal[Label, "skip"], Form()],
    skipped: Short = "",
) -> Response:
    _require(request, signal)
    if label == "skip":
        skipped, line = ",".join([*filter(None, skipped.split(",")), line][-MOST_SKIPPED:]), ""
    else:
        lesson = request.app.state.lessons.open()
        if not lesson or (found := lesson[1].filter(id=line).drop_nulls("author")).is_empty():
            raise InputError(
                "Nothing was saved: that line is no longer among those to teach. Load the page again."
            )
        with database.writing() as store:
            teaching.answer(store, who, signal, found["text"][0], found["author"][0], LABELS[label])
    return redirect(request, f"teach?{QueryParams(signal=signal, last=line, skipped=skipped)}")


@routes.post("/cases/{number}/example")
def mark(
    request: Request,
    database: Here,
    who: Sender,
    number: Number,
    signal: Short,
    label: Annotated[Label, Form()],
    message: Annotated[int | None, Form(ge=0, lt=2**53)] = None,
    note: Note = "",
) -> Response:
    with database.writing() as store:
        desk.keep(store, number, who, note=note)
    _require(request, signal)
    if message is None:
        raise InputError("Choose a line first, with the round button at its end.")
    with database.writing() as store:
        teaching.mark(store, who, signal, number, message, LABELS[label])
    return redirect(request, f"cases/{number}?text=1#line-{message}")


def _require(request: Request, signal: str) -> None:
    if signal not in examples.names(request.app.state.workspace):
        raise InputError("There is no such signal. It may have been removed.")
