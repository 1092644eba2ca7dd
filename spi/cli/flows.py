"""Starting a flow by its entry point, as a deployment does: `spi` never imports `flows`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any

from spi.cli.common import listen
from spi.errors import DISK_FULL, InputError, SpiError
from spi.files import is_locked, locked
from spi.workspace import Workspace

# Prefect's own store keeps runs for this long.
KEPT_DAYS = 14


def run_flow(workspace: Workspace, entry_point: str, **parameters: object) -> Any:
    """Run on the server in `PREFECT_API_URL`, or that of `spi schedule`, or one started for this run."""
    workspace.settings()
    _configure(workspace)
    with ExitStack() as stack:
        if not os.environ.get("PREFECT_API_URL"):
            # Two servers on one SQLite file would race.
            stack.enter_context(workspace.lock("Prefect store"))
            if is_locked(workspace.state / "schedule.lock") and (workspace.state / "server-url").exists():
                os.environ["PREFECT_API_URL"] = (workspace.state / "server-url").read_text()
                stack.close()
            else:
                stack.enter_context(_server(workspace, 0, "--brief"))
        flow = resolve_name(entry_point)
        _await_server()
        return flow(str(workspace.root), **parameters)


@contextmanager
def scheduling_server(workspace: Workspace, port: int) -> Iterator[str]:
    """Yield the address of a server that can schedule, starting one unless `PREFECT_API_URL` names it."""
    _configure(workspace)
    if is_locked(workspace.state / "schedule.lock"):
        raise InputError("`spi schedule` is already running for this workspace.")
    with ExitStack() as stack:
        with workspace.lock("Prefect store"):
            stack.enter_context(locked(workspace.state / "schedule.lock"))
            (workspace.state / "server-url").unlink(missing_ok=True)
            if not os.environ.get("PREFECT_API_URL"):
                stack.enter_context(_server(workspace, port))
                os.environ["SPI_OWN_PREFECT"] = "1"
                (workspace.state / "server-url").write_text(os.environ["PREFECT_API_URL"])
            _await_server()
        yield os.environ["PREFECT_API_URL"].removesuffix("/api")


def _configure(workspace: Workspace) -> None:
    """Keep Prefect's store in the workspace, and its chatter off the terminal."""
    workspace.make_private()
    # Prefect's server would only answer that it had failed.
    if shutil.disk_usage(workspace.root).free < 2**20:
        raise SpiError(DISK_FULL)
    defaults = {
        "PREFECT_HOME": str(workspace.state / "prefect"),
        "PREFECT_UI_STATIC_DIRECTORY": str(workspace.state / "prefect" / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(KEPT_DAYS * 86_400),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    }
    os.environ.update(defaults | dict(os.environ))
    # A proxy cannot reach this machine's loopback.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    os.environ["no_proxy"] = f"{direct},127.0.0.1".lstrip(",")


@contextmanager
def _server(workspace: Workspace, port: int, *flags: str) -> Iterator[None]:
    """The socket is opened here, so requests wait in it while the server starts."""
    with listen(port) as listener, (workspace.state / "prefect.log").open("w") as log:
        os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        command = [sys.executable, "-P", "-m", "flows.server", str(os.getpid()), str(listener.fileno()), *flags]
        server = subprocess.Popen(
            command, pass_fds=[listener.fileno()], stdout=log, stderr=log, process_group=0
        )
    try:
        yield
    finally:
        if events := sys.modules.get("prefect.events.worker"):
            events.EventsWorker.drain_all()
            sys.modules["prefect.logging.handlers"].APILogWorker.drain_all()
        server.terminate()
        server.wait()


def _await_server() -> None:
    """Ask through Prefect's own client, which has its settings for certificates, keys and proxies."""
    from prefect import get_client

    with get_client({"timeout": 300}, sync_client=True) as client:
        error = client.api_healthcheck()
    if error and "CERTIFICATE_VERIFY_FAILED" in str(error):
        raise SpiError(
            "The Prefect server's certificate is not trusted. Set PREFECT_API_SSL_CERT_FILE to its authority's."
        )
    if error:
        raise SpiError(
            "The Prefect server does not answer. Check PREFECT_API_URL if you set it, or else .spi/prefect.log."
        )
