"""What a request must pass before its body is read: the token, the rate and the size."""

import os
import secrets
import time
from collections.abc import Callable

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spi.errors import InputError, SpiError, StoreError, TransientError, scrubbed
from spi.files import kept_secret
from spi.review.cases import NoSuchCase
from spi.review.verdicts import Conflict
from spi.service.rendering import refusal
from spi.settings import ServiceSettings
from spi.workspace import Workspace

PROTECTED = ("/v1", "/metrics")

STATUSES = ((NoSuchCase, 404), (Conflict, 409), (InputError, 422), (TransientError, 503), (StoreError, 503))

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def api_token(workspace: Workspace) -> str:
    if token := os.environ.get("SPI_API_TOKEN", "").strip():
        return token
    return kept_secret(workspace.review / "api-token", secrets.token_urlsafe(32))


class Guard:
    def __init__(
        self, app: ASGIApp, token: str, limits: ServiceSettings, observe: Callable[[str, int, float], None]
    ) -> None:
        self.app, self.token, self.limits, self.observe = app, token.encode(), limits, observe
        # A rate of under one a second is one request in several seconds.
        seconds = max(1, round(1 / limits.requests_per_second))
        self.rate = RateLimitItemPerSecond(max(1, round(limits.requests_per_second * seconds)), seconds)
        self.requests = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start = time.monotonic()

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
                self.observe(
                    getattr(scope.get("route"), "path", "other"), message["status"], time.monotonic() - start
                )
            await send(message)

        try:
            with scrubbed():
                await (self._refusal(scope) or self.app)(scope, receive, answer)
        except SpiError as error:
            status = next((status for kind, status in STATUSES if isinstance(error, kind)), 500)
            await refusal(Request(scope), status, str(error))(scope, receive, answer)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        if not scope["path"].startswith(PROTECTED):
            return None
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        if not (
            scheme.lower() == "bearer" and secrets.compare_digest(token.strip().encode("latin-1"), self.token)
        ):
            detail = "Send the header 'Authorization: Bearer TOKEN', with SPI_API_TOKEN or review/api-token."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if not self.requests.hit(self.rate):
            detail = (
                f"The limit is {self.limits.requests_per_second:g} requests a second. Wait, and send it again."
            )
            return JSONResponse({"detail": detail}, 429, {"Retry-After": "1"})
        return None
