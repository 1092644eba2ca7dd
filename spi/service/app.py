"""The application, and the server that runs it."""

import gc
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from spi.service import pages, sessions, teaching
from spi.service.api import api_routes
from spi.service.champion import Champion
from spi.service.guards import HEADERS, Guard, api_token
from spi.service.health import StoreCheck
from spi.service.housekeeping import keep_delivering, keep_expiring, keep_scoring, keep_shadowing
from spi.service.metrics import Metrics
from spi.service.rendering import page, refusal
from spi.workspace import Workspace

DESCRIPTION = (
    "Press Authorize, and give the token in `SPI_API_TOKEN` or `review/api-token`. "
    "The limits are {0.max_body_mb:g} MB a body and {0.requests_per_second:g} requests a second."
)

EXPLAINED = {404: "There is no such page.", 405: "That address cannot be opened this way."}


def create_app(workspace: Workspace) -> FastAPI:
    champion, limits = Champion(workspace), workspace.settings().service
    champion.refresh()
    metrics = Metrics(workspace, champion)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        stopped = threading.Event()
        threading.Thread(target=champion.follow, args=[stopped], daemon=True).start()
        for chore in (keep_scoring, keep_expiring, keep_delivering, keep_shadowing):
            threading.Thread(target=chore, args=[workspace, champion, stopped], daemon=True).start()
        yield
        stopped.set()

    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(
        title="spi",
        version=version("spi-pipeline"),
        description=DESCRIPTION.format(limits),
        servers=[{"url": "."}],
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.workspace, app.state.champion = workspace, champion
    app.state.lessons = teaching.Lessons(workspace)
    for routes in (api_routes(workspace, champion), sessions.routes, pages.routes, teaching.routes):
        app.include_router(routes)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.mount("/swagger", StaticFiles(packages=[("swagger_ui", "static")]))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=int(limits.max_body_mb * 10**6))
    app.add_middleware(Guard, api_token(workspace), limits, metrics.observe)

    store_check = StoreCheck(workspace)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers 200 while the store accepts writes and a model is loaded, or else 503 with the cause.

        It needs no token.
        """
        await store_check.run()
        return {"status": "ok", "model": champion.model.version}

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Requests, their times, the cases and the model's version, for Prometheus. It needs the token."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    def docs(request: Request) -> Response:
        response = page(request, "docs.html")
        # Swagger UI styles its own elements.
        policy = HEADERS["Content-Security-Policy"].replace(
            "style-src 'self'", "style-src 'self' 'unsafe-inline'"
        )
        response.headers["Content-Security-Policy"] = policy
        return response

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        """The usual answer quotes the input, and callers log what they are answered."""
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5]]
        if any(fault["loc"][0] == "path" for fault in error.errors()):
            return refusal(request, 404, EXPLAINED[404])
        return refusal(
            request, 422, "; ".join(faults), "That address or form is not one of ours, and nothing was saved."
        )

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        return refusal(request, error.status_code, error.detail, EXPLAINED.get(error.status_code))

    app.add_exception_handler(sessions.Interrupted, lambda request, error: error.response)
    return app


def serve(workspace: Workspace, listener: socket.socket) -> None:
    app = create_app(workspace)
    # The libraries' objects live for ever, and looking through them would stall a request.
    gc.freeze()
    # A page makes many short queries, and after each would wait this long for the thread that is scoring.
    sys.setswitchinterval(0.0005)
    config = uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])
