"""Logging a benchmark's outputs as a run, in an experiment apart from the detectors'."""

from typing import Any

import mlflow

from spi.files import checksums, fingerprint, read_json
from spi.tracking import backend
from spi.tracking.runs import flat
from spi.workspace import Workspace

EXPERIMENT = "spi-benchmarks"


def log_benchmark(workspace: Workspace, name: str) -> dict[str, Any]:
    """Return the figures and their run. Outputs that are already logged are not logged again."""
    client, folder = backend.connect(workspace), workspace.artifacts / "benchmarks" / name
    experiment = backend.experiment(client, workspace, EXPERIMENT)
    figures, identity = read_json(folder / "metrics" / "models.json"), fingerprint(checksums(folder))
    if runs := client.search_runs([experiment], f"tags.id = '{identity}' AND status = 'FINISHED'"):
        return {"models": figures, "run": runs[0].info.run_id}
    settings = workspace.settings()
    with mlflow.start_run(
        experiment_id=experiment, run_name=name, tags={"benchmark": name, "id": identity}
    ) as run:
        mlflow.log_params({"seed": settings.seed, **dict(flat(settings.benchmarks.model_dump()[name], "."))})
        mlflow.log_metrics(dict(flat(figures, "_")))
        mlflow.log_artifacts(str(folder))
    return {"models": figures, "run": run.info.run_id}
