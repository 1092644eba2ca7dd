"""Noticing runs that were killed, and keeping a schedule's Prefect store tidy."""

import os
import socket
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

from prefect import get_client, runtime
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from spi.connectors import webhook
from spi.files import is_locked, locked
from spi.workspace import Workspace

# Marks the deployments that this machine serves.
HOST_TAG = f"spi-host:{socket.gethostname()}"


@contextmanager
def running(workspace: Workspace, flow: str) -> Iterator[bool]:
    """Hold a marker that only a kill leaves behind. Yield whether another run of the flow has one."""
    folder = workspace.state / "running"
    report_killed(workspace)
    marker = folder / f"{flow}.{runtime.flow_run.id or uuid.uuid4()}"
    with ExitStack() as stack:
        with workspace.lock("running", quietly=True):
            folder.mkdir(exist_ok=True)
            overlaps = any(map(is_locked, folder.glob(f"{flow}.*")))
            stack.enter_context(locked(marker))
        try:
            yield overlaps
        finally:
            with workspace.lock("running", quietly=True):
                marker.unlink()


def report_killed(workspace: Workspace) -> None:
    """Tell the webhook and Prefect of each run whose process has gone without ending it."""
    with workspace.lock("running", quietly=True):
        for marker in (each for each in workspace.state.glob("running/*") if not is_locked(each)):
            flow, _, run = marker.name.partition(".")
            webhook.notify(
                workspace, "failed", f"The {flow} flow was killed, perhaps for want of memory.", flow=flow
            )
            marker.unlink()
            with suppress(ObjectNotFound), get_client(sync_client=True) as client:
                client.set_flow_run_state(
                    uuid.UUID(run), Crashed(message="Its process was killed."), force=True
                )


def drop_leftovers(name: str, folder: str) -> None:
    """Delete moved workspaces' deployments, and this one's missed runs but for each flow's last."""
    own_server = os.environ.get("SPI_OWN_PREFECT") == "1"
    with get_client(sync_client=True) as client:
        for each in client.read_deployments(
            deployment_filter=DeploymentFilter.model_validate({"name": {"like_": "spi-"}})
        ):
            if each.name == name:
                for run in _late_runs(client, each.id)[:-1]:
                    client.delete_flow_run(run.id)
            elif own_server or (
                HOST_TAG in each.tags and not Workspace.find(each.parameters.get("folder", folder))
            ):
                client.delete_deployment(each.id)


def _late_runs(client: SyncPrefectClient, deployment: uuid.UUID) -> Sequence[FlowRun]:
    """Oldest first."""
    late = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [deployment]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    runs: list[FlowRun] = []
    while page := client.read_flow_runs(
        flow_run_filter=late, sort=FlowRunSort.EXPECTED_START_TIME_ASC, offset=len(runs)
    ):
        runs += page
    return runs
