"""The review pages. Every look at a case is written to the audit log before it is shown."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Path, Query, Request
from fastapi.responses import Response

from spi.datasets import examples
from spi.review import cases, desk, figures, queue
from spi.review.terms import STATUSES, VerdictRoute
from spi.review.verdicts import LONGEST_NOTE, Conflict, is_given_by
from spi.service import presenting
from spi.service.rendering import page, redirect
from spi.service.sessions import Here, Sender, Visitor
from spi.store.cases import by_signal, has_waiting_checks
from spi.store.database import Database
from spi.store.transaction import Store

routes = APIRouter(include_in_schema=False)

Verdict = Literal["confirmed", "dismissed", "unsure"]
Number = Annotated[int, Path(ge=0, lt=2**53)]
Note = Annotated[str, Form(max_length=LONGEST_NOTE)]

PAGE = 100

# A page has at most this many of a case's conversations. Its export has all.
MOST_CONVERSATIONS = 40


@routes.get("/")
def list_cases(
    request: Request,
    database: Here,
    who: Visitor,
    status: Literal["open", Verdict] = "open",
    at: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    q: Annotated[str, Query(max_length=200)] = "",
    signal: Annotated[str, Query(max_length=200)] = "",
    saved: int = 0,
) -> Response:
    with database.writing() as store:
        store.record(who, "view queue")
    words = q.replace("\0", "").strip()
    with database.reading() as store:
        numbers = queue.search(store, words) if words else [case.id for case in queue.in_order(store, [status])]
        showing = by_signal(store, STATUSES if words else [status])
        numbers = [number for number in numbers if not signal or number in showing.get(signal, ())]
        holders = desk.holders(store)
        # A case that a colleague has goes last, so that the top of the queue is always one to take.
        numbers.sort(key=lambda number: not words and holders.get(number, who) != who)
        rows = queue.listed(store, numbers[at * PAGE : (at + 1) * PAGE])
        facts: dict[str, Any] = {
            "counts": figures.counts(store),
            "holders": holders,
            "signal": signal,
            "signals": {name: len(each) for name, each in showing.items()},
            "saved": _saved(store, saved, who),
        }
        has_checks = _has_checks(request, store)
    shown = [presenting.blinded(row, has_checks) for row in rows]
    more = len(numbers) > (at + 1) * PAGE
    return page(request, "queue.html", who=who, shown=status, at=at, q=words, queue=shown, more=more, **facts)


@routes.get("/status")
def status(request: Request, database: Here, who: Visitor) -> Response:
    with database.reading() as store:
        return page(request, "status.html", who=who, figures=figures.figures(store))


@routes.post("/next")
def start(request: Request, database: Here, who: Sender) -> Response:
    with database.writing() as store:
        return _to_next(request, store, who)


@routes.get("/cases/{number}")
def case(
    request: Request, database: Here, who: Visitor, number: Number, text: bool = False, saved: int = 0
) -> Response:
    return _case_page(request, database, who, number, text, saved=saved)


@routes.post("/cases/{number}/note")
def keep_note(database: Here, who: Sender, number: Number, note: Note = "") -> Response:
    """The page sends this as the note is typed. It also keeps the lease alive."""
    with database.writing() as store:
        desk.keep(store, number, who, note=note)
        desk.take(store, number, who)
    return Response(status_code=204)


@routes.post("/cases/{number}/text")
def open_text(request: Request, database: Here, who: Sender, number: Number, note: Note = "") -> Response:
    with database.writing() as store:
        desk.keep(store, number, who, note=note)
    return redirect(request, f"cases/{number}?text=1")


@routes.post("/cases/{number}/take")
def take_over(request: Request, database: Here, who: Sender, number: Number, note: Note = "") -> Response:
    with database.writing() as store:
        desk.keep(store, number, who, note=note)
        desk.take(store, number, who, take_over=True)
    return redirect(request, f"cases/{number}")


@routes.post("/cases/{number}/skip")
def skip(request: Request, database: Here, who: Sender, number: Number, note: Note = "") -> Response:
    with database.writing() as store:
        desk.keep(store, number, who, note=note)
        desk.skip(store, number, who)
        return _to_next(request, store, who)


@routes.post("/cases/{number}/decision")
def decide(
    request: Request,
    database: Here,
    who: Sender,
    number: Number,
    verdict: Annotated[Verdict, Form()],
    revision: Annotated[int, Form(ge=0, lt=2**53)],
    note: Note = "",
    overrule: Annotated[bool, Form()] = False,
) -> Response:
    try:
        with database.writing() as store:
            desk.decide(store, number, who, verdict, note.strip(), revision, overrule)
            return _to_next(request, store, who, f"?saved={number}")
    except Conflict as conflict:
        with database.writing() as store:
            desk.keep(store, number, who, note=note)
            had_read = desk.draft(store, number, who).read_revision is not None
        return _case_page(request, database, who, number, had_read, 409, problem=str(conflict))


@routes.post("/cases/{number}/undo")
def undo(request: Request, database: Here, who: Sender, number: Number) -> Response:
    with database.writing() as store:
        desk.undo(store, number, who)
    return redirect(request, f"cases/{number}")


@routes.post("/cases/{number}/export")
def export(request: Request, database: Here, who: Sender, number: Number) -> Response:
    whole = cases.export(database, number, who, request.app.state.champion.settings.inbox.silence)
    with database.reading() as store:
        has_checks = _has_checks(request, store)
    content = json.dumps(presenting.blinded(whole, has_checks), indent=2, ensure_ascii=False)
    return Response(
        content, 200, {"Content-Disposition": f'attachment; filename="case-{number}.json"'}, "application/json"
    )


def _case_page(
    request: Request,
    database: Database,
    who: str,
    number: int,
    text: bool,
    status: int = 200,
    saved: int = 0,
    problem: str = "",
) -> Response:
    with database.writing() as store:
        holder, revision = desk.take(store, number, who), cases.find(store, number).revision
        if text:
            desk.record_text_view(store, number, who)
        store.record(who, "view text" if text else "view case", number)
    with database.reading() as store:
        facts, silence = cases.describe(store, number), request.app.state.champion.settings.inbox.silence
        if text:
            facts |= cases.conversations(store, number, silence, MOST_CONVERSATIONS)
        note, last_saved = desk.draft(store, number, who).note, _saved(store, saved, who)
        has_checks = _has_checks(request, store)
    if text:
        presenting.mark_words(facts, request.app.state.champion.like(facts["model"]))
    return page(
        request,
        "case.html",
        status,
        who=who,
        case=presenting.blinded(facts, has_checks) | {"revision": revision},
        curve=presenting.curve(facts, has_checks),
        folds=presenting.folds,
        teachable=examples.names(request.app.state.workspace) if text else [],
        text=text,
        note=note,
        colleague=holder if holder != who else None,
        saved=last_saved,
        problem=problem,
        most=MOST_CONVERSATIONS,
    )


def _to_next(request: Request, store: Store, who: str, query: str = "") -> Response:
    number = desk.hand_out(store, who)
    return redirect(request, f"cases/{number}{query}" if number else query)


def _saved(store: Store, number: int, who: str) -> dict[str, Any] | None:
    """What the reviewer has just saved, as the store has it."""
    verdict = cases.last_verdict(store, number) if 0 < number < 2**53 else None
    if not verdict or not is_given_by(verdict, who, VerdictRoute.PAGE):
        return None
    return queue.listed(store, [number])[0] | {
        "verdict": verdict.verdict,
        "noted": bool(verdict.note),
        "since_verdict": cases.count_changes_since_verdict(store, verdict),
    }


def _has_checks(request: Request, store: Store) -> bool:
    """The store may have checks from an earlier `review.sample`, another workspace or a challenger."""
    return request.app.state.champion.settings.review.sample > 0 or has_waiting_checks(store)
