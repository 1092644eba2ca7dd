"""The routes for programs."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import JSONResponse, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from spi.errors import InputError
from spi.readers.cleaning import NUL_SIGN
from spi.review import cases, events, queue, verdicts
from spi.review.intake import Intake
from spi.review.live import receive
from spi.review.terms import STATUSES, VerdictRoute
from spi.review.user_reports import report
from spi.service.batching import Answer, Batcher, as_rows, score_together
from spi.service.champion import Champion
from spi.service.schemas import (
    Case,
    Cases,
    Decision,
    Events,
    Messages,
    Received,
    Report,
    Reported,
    Scored,
    Stream,
)
from spi.store.opening import open_store
from spi.workspace import Workspace

# Who the audit log says looked at a case through the API.
CALLER = "the API"

# JSON's escapes: a backslash, a whole emoji, and then half of one or a NUL.
ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|\\u(d[89a-f]..|0000)", re.IGNORECASE)

REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"description": "The token is missing or wrong."},
    413: {"description": "The body is over the limit."},
    422: {"description": "The body is malformed. The answer says where."},
    429: {"description": "Too many requests. Send it again after Retry-After seconds."},
    503: {"description": "There is no champion yet, or the store is busy. Send it again later."},
}


class _Lenient(Request):
    """A platform that shortens a text may cut an emoji in two. That half is read as "?", as it is in a file."""

    async def json(self) -> Any:
        def mended(escape: re.Match[str]) -> str:
            return escape[0] if not escape[1] else NUL_SIGN if escape[1] == "0000" else "?"

        return json.loads(ESCAPE.sub(mended, (await self.body()).decode("utf-8-sig", "replace")))


class _LenientRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Any]:
        handle = super().get_route_handler()

        async def leniently(request: Request) -> Response:
            return await handle(_Lenient(request.scope, request.receive))

        return leniently


def api_routes(workspace: Workspace, champion: Champion) -> APIRouter:
    # `Guard` checks the token. This only tells OpenAPI about it.
    token = Depends(HTTPBearer(auto_error=False))
    routes = APIRouter(prefix="/v1", responses=REFUSALS, dependencies=[token], route_class=_LenientRoute)

    def get_session_gap_minutes() -> float:
        return champion.settings.inbox.silence

    def intake() -> Intake:
        return Intake(open_store(workspace), champion.model, champion.settings.review.sample)

    scoring = Batcher[Messages](
        lambda requests: score_together(champion.model, requests, get_session_gap_minutes())
    )
    receiving = Batcher[Stream](
        lambda requests: _receive_together(intake(), requests, get_session_gap_minutes())
    )

    @routes.post("/score", response_model=Scored)
    async def score(body: Messages) -> Response:
        """Score whole conversations, as `spi score` does. Nothing is stored."""
        return JSONResponse(await scoring.answer(body))

    @routes.post("/messages", response_model=Received)
    async def messages(body: Stream) -> Response:
        """Store messages as they happen, and open cases. Each needs an id, a line or a time."""
        if any(message.line is None and not (message.time or message.id) for message in body.messages):
            raise InputError(
                "Give each message an id, a line or a time, so that a repeat can be told from a retry."
            )
        return JSONResponse(await receiving.answer(body))

    @routes.get("/cases", response_model=Cases)
    def list_cases(status: Literal["open", "confirmed", "dismissed", "unsure"] | None = None) -> Response:
        """Every case, or those of one status, in the order of the queue. There is no chat text in it."""
        with open_store(workspace).reading() as store:
            numbers = [case.id for case in queue.in_order(store, [status] if status else STATUSES)]
            return JSONResponse({"cases": queue.listed(store, numbers)})

    @routes.get("/cases/{number}", response_model=Case)
    def export_case(number: int) -> Response:
        """The exported case, with its text. This is recorded in the audit log."""
        return JSONResponse(cases.export(open_store(workspace), number, CALLER, get_session_gap_minutes()))

    @routes.post(
        "/cases/{number}/decision", response_model=Case, responses={409: {"description": "Nothing was saved."}}
    )
    def decide(number: int, body: Decision) -> Response:
        """A verdict from outside the page."""
        with open_store(workspace).writing() as store:
            verdicts.decide(
                store,
                number,
                body.reviewer,
                body.verdict,
                body.note,
                body.revision,
                body.overrule,
                VerdictRoute.API,
            )
            return JSONResponse(queue.listed(store, [number])[0])

    @routes.get("/events", response_model=Events)
    def list_events(after: Annotated[int, Query(ge=0, lt=2**53)] = 0) -> Response:
        """Up to 1,000 events with a higher id than `after`, oldest first. There is no chat text in them."""
        with open_store(workspace).reading() as store:
            return JSONResponse({"events": events.feed(store, after)})

    @routes.post("/reports")
    def reports(body: Report) -> Reported:
        """A user's report of an author or a message. It opens or raises a case, whatever the score."""
        number, opened = report(
            intake(),
            body.source,
            body.author,
            body.message,
            body.conversation,
            body.reporter,
            body.reason or "",
        )
        return Reported(case=number, opened=opened)

    return routes


def _receive_together(intake: Intake, requests: Sequence[Stream], silence: float) -> list[Answer]:
    sources, sizes = [each.source for each in requests], [len(each.messages) for each in requests]
    return [
        vars(received)
        | {
            "model": intake.model.version,
            **intake.model.caveats,
            "warned": [key.partition(":")[2] for key in received.warned],
            "authors": [
                {"author": key.partition(":")[2], **current._asdict()} for key, current in received.authors
            ],
        }
        for received in receive(intake, as_rows(requests), sources, sizes, silence)
    ]
