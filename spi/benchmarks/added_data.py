"""A workspace's benchmark data, in `data/benchmarks`."""

import shutil
from pathlib import Path

import polars as pl

from spi.benchmarks import BENCHMARKS
from spi.errors import InputError
from spi.files import replacing
from spi.workspace import Workspace

FORMAT = 1


def added(workspace: Workspace) -> list[str]:
    return [name for name in BENCHMARKS if _file(workspace, name).exists()]


def load(workspace: Workspace, name: str) -> pl.DataFrame:
    require(workspace, name)
    with _file(workspace, name).open("rb") as file:
        if int(pl.read_parquet_metadata(file)["format"]) > FORMAT:
            raise InputError(f"The {name} data was written by a newer spi. Upgrade spi to use it.")
    return pl.read_parquet(_file(workspace, name), glob=False)


def require(workspace: Workspace, name: str) -> None:
    if name not in added(workspace):
        raise InputError(f"There is no {name} data yet. Run `spi data add PATH --benchmark {name}`.")


def add(workspace: Workspace, name: str, examples: pl.DataFrame) -> None:
    """Replace the parts that `examples` has. The caller holds the workspace lock."""
    if name in added(workspace):
        examples = pl.concat([load(workspace, name).join(examples, on="part", how="anti"), examples])
    with replacing(_file(workspace, name)) as draft:
        examples.sort("part", maintain_order=True).write_parquet(draft, metadata={"format": str(FORMAT)})


def remove(workspace: Workspace, name: str) -> None:
    shutil.rmtree(_file(workspace, name).parent)


def _file(workspace: Workspace, name: str) -> Path:
    return workspace.root / "data" / "benchmarks" / name / "examples.parquet"
