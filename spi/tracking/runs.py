"""Logging a detector's stage outputs as one MLflow run, and registering its model."""

import time
from collections.abc import Iterator
from importlib.metadata import version as installed
from pathlib import Path
from typing import Any

import mlflow
import polars as pl
from matplotlib.figure import Figure
from mlflow.entities import Metric
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from spi.datasets.corpus import Corpus
from spi.files import read_json
from spi.scoring.model import read_card
from spi.tracking import backend
from spi.tracking.backend import NAME
from spi.tracking.card import model_card
from spi.tracking.lineage import log_lineage
from spi.tracking.registry import Registry

# MLflow lists metrics by name, so these are numbered to come first.
HEADLINE_METRICS = {
    name: f"{place}_test_{name}"
    for place, name in enumerate(("average_precision", "f05", "precision", "recall"), 1)
}

INPUT = Schema(
    [
        *(ColSpec("string", name) for name in ("conversation", "author", "text")),
        ColSpec("long", "line", required=False),
        ColSpec("string", "time", required=False),
    ]
)


def register(registry: Registry, detector: str) -> int:
    """Return the version of the detector's current model, logging and registering it only if it is new."""
    folder, corpus = (registry.workspace.artifacts / name for name in (detector, "corpus"))
    card, identity = read_card(folder / "model", detector)
    for known in registry.versions():
        if known.tags.get("id") == identity and "retired" not in known.tags:
            return int(known.version)

    tags = {"detector": detector, "id": identity, "data_hash": card.data_hash, "code": card.code}
    tags |= {"demo": str(card.demo), "measured": str(card.measured)}
    tags |= {f"encoder_{name}": value for name, value in (card.encoder or {}).items()}
    tested = read_json(folder / "metrics/test.json").get("authors", {})
    tags |= {f"test_{name}": str(tested[name]) for name in HEADLINE_METRICS if tested}
    experiment = backend.experiment(registry.client, registry.workspace)
    name = detector + " (demo)" * card.demo + " (unmeasured)" * (not card.measured)
    description = model_card(
        card, *(read_json(path) for path in (corpus / "metrics/validate.json", folder / "metrics/test.json"))
    )
    for dead in registry.client.search_runs([experiment], f"tags.id = '{identity}' AND status = 'RUNNING'"):
        registry.client.set_terminated(dead.info.run_id, "KILLED")
    with mlflow.start_run(experiment_id=experiment, run_name=name, tags=tags, description=description) as run:
        log_lineage(Corpus.load(corpus / "train"))
        mlflow.log_text(description, "model_card.md")
        mlflow.log_params({"detector": detector, "data_hash": card.data_hash, **dict(flat(card.params, "."))})
        for stages in (corpus, registry.workspace.artifacts / "signals", folder):
            log_figures(stages, run.info.run_id)
        mlflow.log_metrics({metric: tested[name] for name, metric in HEADLINE_METRICS.items() if tested})
        mlflow.log_artifact(str(corpus / "checks.json"))
        logged = mlflow.pyfunc.log_model(
            name=detector,
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": str(folder / "model")},
            signature=ModelSignature(INPUT),
            pip_requirements=[f"spi-pipeline=={installed('spi-pipeline')}"],
        )
    # Last, so that a version never points at a run that was cut short.
    created = registry.client.create_model_version(
        NAME, logged.model_uri, run.info.run_id, tags, description=description, model_id=logged.model_id
    )
    registry.keep_spare(created, folder / "model")
    return int(created.version)


def log_figures(folder: Path, run: str) -> None:
    """Log the metrics and plots in `folder`; a plot by epoch is logged as a training curve too."""
    values = [
        (name, value, 0)
        for path in sorted(folder.glob("metrics/*.json"))
        for name, value in flat({path.stem: read_json(path)}, "_")
    ]
    for path in sorted(folder.glob("plots/*.csv")):
        if (points := pl.read_csv(path, glob=False, infer_schema_length=None)).is_empty():
            continue
        mlflow.log_figure(_figure(points, path.stem), f"plots/{path.stem}.png")
        if "epoch" in points:
            for epoch, name, value in points.unpivot(index="epoch").rows():
                values.append((f"{path.stem}_curve_{name}", value, epoch))
    now = int(time.time() * 1000)
    metrics = [Metric(name, value, now, step) for name, value, step in values if isinstance(value, int | float)]
    mlflow.MlflowClient().log_batch(run, metrics)


def flat(tree: dict[str, Any], separator: str) -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from ((f"{name}{separator}{inner}", leaf) for inner, leaf in flat(value, separator))
        else:
            yield name, value


def _figure(points: pl.DataFrame, title: str) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    across, *series = points.get_columns()
    for column in series:
        axes.plot(across, column, marker=".", label=column.name)
    axes.set(title=title.replace("_", " "), xlabel=across.name)
    axes.legend()
    return figure
