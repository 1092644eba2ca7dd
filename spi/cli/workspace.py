"""The commands that make a workspace and run its pipeline."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spi.cli.common import DetectorName, Json, listen, note, open_review
from spi.cli.flows import run_flow
from spi.cli.models import list_models
from spi.stages.pipeline import require_data, run_stage
from spi.workspace import Workspace


def init(folder: Annotated[Path, Argument(help="The folder to make.", show_default=False)]) -> None:
    """Make a workspace."""
    workspace = Workspace.create(folder)
    print(f"Made the workspace {workspace.root}. Next, from there: spi data demo, or spi data add PATH")


def train(
    detector: Annotated[DetectorName | None, Option(help="Train this one alone.")] = None,
    as_json: Json = False,
) -> None:
    """Train, evaluate and register. Only what has changed is run again."""
    workspace = Workspace.open()
    workspace.settings()
    require_data(workspace)
    if workspace.store_note.exists():
        open_review()  # A store that is lost is refused before Prefect starts.
    result = run_flow(workspace, "flows.train:train", detectors=[str(detector)] if detector else None)
    list_models(as_json)
    note(f"{result['outcome']}\nNext: spi score PATH --out DIR, or spi ui to compare the runs")


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Open the MLflow UI on this workspace's runs and models."""
    from spi.tracking.backend import SERVER
    from spi.tracking.ui import runs_page, serve_ui

    workspace = Workspace.open()
    if SERVER and SERVER.startswith("http"):
        print(f"This workspace logs to an MLflow server. Open {SERVER.rstrip('/')}{runs_page(workspace)}")
    else:
        listen(port).close()
        print(
            f"Starting MLflow, logging to .spi/mlflow.log. Stop with Ctrl-C.\n"
            f"The runs are at http://127.0.0.1:{port}{runs_page(workspace)}",
            flush=True,
        )
        serve_ui(workspace, port)


def stage(name: str, arguments: Annotated[list[str] | None, Argument()] = None) -> None:
    """Run one stage's code. DVC calls this."""
    run_stage(Workspace.open(), name, arguments or [])
