"""The monitoring flow. Drift fails the run, so that it shows red in Prefect."""

from typing import Any

from prefect import flow

from flows.common import publish, step, supervised
from spi.connectors import webhook
from spi.errors import DriftError
from spi.review.monitor import check_drift
from spi.tracking.registry import CHAMPION, Registry
from spi.workspace import Workspace

notify = step("notify")(webhook.notify)


@step("compare")
def compare(workspace: Workspace) -> dict[str, Any]:
    return check_drift(workspace, Registry(workspace).load(CHAMPION), workspace.settings().drift)


@flow
@supervised
def monitor(folder: str) -> dict[str, Any]:
    workspace = Workspace.open(folder)
    report = compare(workspace)
    signals = {
        row["name"]: "{observed:.3g}, expected {expected:.3g}".format(**row) for row in report["signals"]
    }
    if report["drifted"]:
        alert = f"Drift in {', '.join(report['drifted'])}. Check the feed, and retrain if the chat has changed."
        publish("monitor", alert, signals)
        notify(workspace, "drift", alert, signals=report["drifted"])
        raise DriftError(alert)
    publish("monitor", "No drift." if report["enough"] else "Too few recent authors to judge.", signals)
    return report
