"""Turning templates into pages.

Every link is relative, so the pages work under any path that a proxy gives them.
"""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi.templating import Jinja2Templates

COOKIE = "spi_session"

# What programs call. They are answered in JSON, and people with a page.
FOR_PROGRAMS = ("/v1", "/metrics", "/health", "/openapi.json")

TEMPLATES = Jinja2Templates(Path(__file__).with_name("templates"))


def page(
    request: Request, template: str, status: int = 200, cookie: str | None = None, **facts: Any
) -> Response:
    token = form_token(cookie or request.cookies.get(COOKIE, ""))
    return TEMPLATES.TemplateResponse(request, template, facts | {"csrf": token, "root": root(request)}, status)


def redirect(request: Request, address: str) -> Response:
    return RedirectResponse(root(request) + address, 303)


def refusal(request: Request, status: int, detail: str, for_people: str | None = None) -> Response:
    if request.scope["path"].startswith(FOR_PROGRAMS):
        return JSONResponse({"detail": detail}, status)
    # Whatever went wrong, a note that was sent is handed back.
    return page(
        request, "problem.html", status, problem=for_people or detail, note=getattr(request.state, "note", "")
    )


def root(request: Request) -> str:
    return "../" * (request.scope["path"].count("/") - 1) or "./"


def form_token(cookie: str) -> str:
    """A form carries a hash of the cookie, which no other site can read."""
    return hashlib.sha256(f"form {cookie}".encode()).hexdigest()


def _date(time: str) -> str:
    moment = datetime.fromisoformat(time)
    return f"{moment.day} {moment:%b %Y}"


def _duration(hours: float | None) -> str:
    if hours is None:
        return "–"
    return (
        f"{hours * 60:.0f} min" if hours < 1 else f"{hours:.1f} h" if hours < 48 else f"{hours / 24:.1f} days"
    )


TEMPLATES.env.filters |= {
    "date": _date,
    "utc": lambda time: f"{_date(time)}, {time[11:16]} UTC" if "T" in time else _date(time),
    "duration": _duration,
    "percent": lambda share: (
        "–" if share is None else f"{share:.0%}" if share > 0.1 or not share else f"{share:.1%}"
    ),
    "count": lambda number: f"{number:,}",
}
