"""Signing in and out, and the checks that every review page makes."""

import re
import secrets
import threading
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, HTTPException, Request
from fastapi.responses import Response
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from spi.review import accounts, desk
from spi.review.cases import NoSuchCase
from spi.review.verdicts import LONGEST_NOTE
from spi.service.rendering import COOKIE, form_token, page, redirect
from spi.store.database import Database
from spi.store.opening import open_store

# The pages that signing in may return to. Nothing else is followed, so no link can lead a reviewer elsewhere.
OUR_PAGES = re.compile(r"(cases/(\d{1,15})|status|signals|teach)?(\?[\w%&=.+~*@:,-]*)?")

routes = APIRouter(include_in_schema=False)

# For each name, whether it has an account or not.
TRIES = RateLimitItemPerMinute(5)
_tries = MovingWindowRateLimiter(MemoryStorage())

# A hash takes 64 MB, so few are worked out at once.
_hashing = threading.Semaphore(2)


class Interrupted(Exception):
    """Ends a request with a page that is ready."""

    def __init__(self, response: Response) -> None:
        self.response = response


def database_of(request: Request) -> Database:
    return open_store(request.app.state.workspace)


Here = Annotated[Database, Depends(database_of)]


def visitor(request: Request, database: Here) -> str:
    """Return who is looking at a page, or send them to sign in and then back."""
    if not (name := _signed_in(request, database)):
        wanted = request.scope["path"][1:] + f"?{request.url.query}" * bool(request.url.query)
        raise Interrupted(redirect(request, f"login?next={quote(wanted)}" if wanted else "login"))
    return name


def sender(
    request: Request, database: Here, csrf: Annotated[str, Form()] = "", note: Annotated[str, Form()] = ""
) -> str:
    """Return who sent a form. If their sign-in has ended, their note goes with them to sign in again."""
    request.state.note = note
    if not (name := _signed_in(request, database)):
        case = re.match(r"/(cases/\d+)", request.scope["path"])
        problem = (
            "Your sign-in had ended, so nothing was saved."
            + " Your note is kept: sign in to go back to it." * bool(note)
        )
        raise Interrupted(
            _login_page(request, database, 401, problem=problem, next=case[1] if case else "", note=note)
        )
    if not _from_our_page(request, csrf):
        raise HTTPException(
            403, "Nothing was saved: this form has expired, or came from another site. Load the page again."
        )
    return name


Visitor = Annotated[str, Depends(visitor)]
Sender = Annotated[str, Depends(sender)]
Field = Annotated[str, Form()]


@routes.get("/login")
def login_form(request: Request, database: Here, next: str = "") -> Response:
    return _login_page(request, database, 200, next=next)


@routes.post("/login")
def login(
    request: Request,
    database: Here,
    name: Field = "",
    password: Field = "",
    csrf: Field = "",
    next: Field = "",
    note: Field = "",
) -> Response:
    def refused(status: int, problem: str) -> Response:
        return _login_page(request, database, status, problem=problem, next=next, note=note)

    name = name.strip()[:100]
    # A form that was shown in place of a case may have no cookie behind it. The browser then vouches for it.
    if not (_from_our_page(request, csrf) or request.headers.get("sec-fetch-site") == "same-origin"):
        return refused(403, "This form had expired. Sign in again.")
    if not _tries.hit(TRIES, name):
        return refused(429, "Too many tries. Wait a minute.")
    with _hashing:
        token = accounts.sign_in(database, name, password)
    if not token:
        return refused(401, "The name or the password is wrong.")
    _tries.clear(TRIES, name)
    wanted = OUR_PAGES.fullmatch(next)
    if note and wanted and wanted[2]:
        with suppress(NoSuchCase), database.writing() as store:
            desk.keep(store, int(wanted[2]), name, note=note[:LONGEST_NOTE])
    return _with_cookie(request, redirect(request, next if wanted else ""), token)


@routes.post("/logout")
def logout(request: Request, database: Here, csrf: Field = "") -> Response:
    if (name := _signed_in(request, database)) and not _from_our_page(request, csrf):
        raise HTTPException(403, "You are still signed in, because this form had expired. Load the page again.")
    with database.writing() as store:
        accounts.sign_out(store, request.cookies.get(COOKIE, ""))
        if name:
            desk.release(store, name)
    return redirect(request, "login")


def _signed_in(request: Request, database: Database) -> str | None:
    with database.reading() as store:
        return accounts.signed_in(store, request.cookies.get(COOKIE, ""))


def _from_our_page(request: Request, csrf: str) -> bool:
    cookie = request.cookies.get(COOKIE)
    return bool(cookie) and secrets.compare_digest(csrf.encode(), form_token(cookie or "").encode())


def _login_page(request: Request, database: Database, status: int, **facts: Any) -> Response:
    """A visitor gets a cookie before signing in, so that the sign-in form is protected too."""
    cookie = request.cookies.get(COOKIE) or secrets.token_urlsafe(32)
    with database.reading() as store:
        response = page(request, "login.html", status, cookie, no_accounts=not accounts.names(store), **facts)
    # Anywhere else, the cookie would get too narrow a path.
    fresh = cookie != request.cookies.get(COOKIE) and request.scope["path"] == "/login"
    return _with_cookie(request, response, cookie) if fresh else response


def _with_cookie(request: Request, response: Response, cookie: str) -> Response:
    """Without a path of its own, it gets that of the sign-in page's folder, wherever a proxy has put that."""
    schemes = (
        request.url.scheme,
        request.headers.get("x-forwarded-proto", ""),
        request.headers.get("origin", ""),
    )
    secure = any(scheme.startswith("https") for scheme in schemes)
    response.set_cookie(COOKIE, cookie, path=None, httponly=True, samesite="lax", secure=secure)
    return response
