"""Where a stage leaves the figures that DVC and MLflow show."""

from pathlib import Path

import polars as pl

from spi.files import write_json


def write_metrics(folder: Path, name: str, metrics: object) -> None:
    write_json(folder / "metrics" / f"{name}.json", metrics)


def write_plot(folder: Path, name: str, points: pl.DataFrame) -> None:
    """The first column is the horizontal axis."""
    (folder / "plots").mkdir(exist_ok=True)
    points.write_csv(folder / "plots" / f"{name}.csv")
