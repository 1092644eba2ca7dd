"""Serving the flows on their schedules."""

import threading
from pkgutil import resolve_name

from prefect import serve
from prefect.types.entrypoint import EntrypointType

from flows.upkeep import HOST_TAG, drop_leftovers, report_killed
from spi.connectors.webhook import deliver
from spi.files import fingerprint
from spi.processes import repeat
from spi.workspace import Workspace

UPKEEP_SECONDS = 2


def schedule(folder: str) -> None:
    """Serve until stopped.

    A run ends at once if the last of its flow is still going, so each flow has a slot.
    """
    workspace = Workspace.open(folder)
    # Several workspaces may share one server.
    name = f"spi-{fingerprint(folder)[:6]}"
    drop_leftovers(name, folder)
    deployments = [
        resolve_name(f"flows.{flow}:{flow}").to_deployment(
            name,
            cron=cron,
            parameters={"folder": folder},
            tags=[HOST_TAG],
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow, cron in workspace.settings().schedules
    ]

    def upkeep() -> None:
        report_killed(workspace)
        deliver(workspace)

    arguments = [upkeep, UPKEEP_SECONDS, threading.Event(), "Events could not be delivered."]
    threading.Thread(target=repeat, args=arguments, daemon=True).start()
    serve(*deployments, print_starting_message=False, limit=len(deployments) + 1)
