"""Run one benchmark on its own data."""

import polars as pl

from spi.benchmarks import added_data, benchmark_module
from spi.benchmarks.saving import save_model
from spi.stages.figures import write_metrics
from spi.workspace import Workspace


def run(workspace: Workspace, name: str) -> None:
    folder = workspace.artifacts / "benchmarks" / name
    results = benchmark_module(name).run(added_data.load(workspace, name), workspace.settings())
    for label, model in results.models.items():
        save_model(model, name, folder / "models" / label)
    write_metrics(folder, "models", results.figures)
    for kind in ("tables", "plots"):
        (folder / kind).mkdir()
    overview = pl.DataFrame([{"model": label, **row} for label, row in results.figures.items()])
    for label, table in (results.tables | {"models": overview}).items():
        table.write_csv(folder / "tables" / f"{label}.csv")
    for label, figure in results.plots.items():
        figure.savefig(folder / "plots" / f"{label}.png")
