"""A Prefect server on loopback that ends with the command that started it: `PARENT SOCKET [--brief]`."""

import gc
import socket
import sys
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from spi.processes import exit_with

LOOPBACK = {"127.0.0.1", "localhost"}


def main(parent: str, descriptor: str, *flags: str) -> None:
    """A brief server only records runs: it has no scheduler and no UI, and starts sooner."""
    exit_with(int(parent))
    # Starting makes many objects that stay, so it goes faster with fewer collections.
    gc.set_threshold(200_000)

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral="--brief" in flags, final=True)
    config = uvicorn.Config(_same_site_only(app), log_level="error", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


def _same_site_only(app: ASGIApp) -> ASGIApp:
    """Prefect has no sign-in, so any page that its user visits could otherwise start a flow."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = urlsplit(f"//{headers.get('host', '')}")
            origin = urlsplit(headers["origin"]) if "origin" in headers else host
            if not {host.hostname, origin.hostname} <= LOOPBACK or origin.port != host.port:
                return await PlainTextResponse("Only this server's own pages may call it.", 403)(
                    scope, receive, send
                )
        return await app(scope, receive, send)

    return guarded


if __name__ == "__main__":
    main(*sys.argv[1:])
