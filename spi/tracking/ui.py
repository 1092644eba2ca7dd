"""The MLflow UI on a workspace's store."""

import json
import os
import sys

from spi.tracking import backend
from spi.tracking.runs import HEADLINE_METRICS
from spi.workspace import Workspace


def runs_page(workspace: Workspace) -> str:
    """Return the path of a view of the runs with their headline metrics.

    MLflow's first page is for generative models.
    """
    client = backend.connect(workspace)
    experiment = backend.experiment(client, workspace)
    view = {"selectedColumns": [f"metrics.`{name}`" for name in HEADLINE_METRICS.values()]}
    client.set_experiment_tag(experiment, "mlflow.sharedViewState.headline", json.dumps(view))
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey=headline"


def serve_ui(workspace: Workspace, port: int) -> None:
    """Become the server. One worker and no job runner start in a quarter of the time."""
    backend.connect(workspace)
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", backend.store_uri(workspace)]
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (workspace.state / "mlflow.log").open("w") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    os.chdir(workspace.mlruns)
    os.execve(sys.executable, command + options, environment)
