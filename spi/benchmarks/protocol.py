"""What each benchmark's module provides."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from spi.models.fetching import fetch_encoder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from spi.models.encoder import Encoder
    from spi.settings import Settings

# The row of the part of `best` that is saved, so that `spi apply` needs no encoder.
WORDS_ALONE = "best_without_encoder"


class Classifier(Protocol):
    def save(self, folder: Path) -> None: ...


@dataclass
class Results:
    """`figures` has a row for each model, with its `accuracy`. `models` are those that can be saved."""

    figures: dict[str, dict[str, Any]] = field(default_factory=dict)
    models: dict[str, Classifier] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    plots: dict[str, Figure] = field(default_factory=dict)

    @contextmanager
    def measuring(self, model: str) -> Iterator[dict[str, Any]]:
        """Yield a model's row to fill in, and add the time that the block took."""
        print(f"Training {model}", file=sys.stderr)
        row, start = self.figures.setdefault(model, {}), time.monotonic()
        yield row
        row["seconds"] = round(time.monotonic() - start)


class Benchmark(Protocol):
    def read(self, path: Path, split: str | None, skipped: Counter[str]) -> pl.DataFrame:
        """Return labelled examples. They replace any stored ones of the same `part`."""

    def run(self, examples: pl.DataFrame, settings: Settings) -> Results: ...

    def apply(self, model: Any, path: Path, out: Path, skipped: Counter[str]) -> pl.DataFrame:
        """Label a user's own file, write the result at `out`, and return the labels."""


def encoder_for(settings: Settings, longest: int = 128) -> Encoder | None:
    """A stage runs in its workspace, so that is where a folder's name starts."""
    if not settings.encoder.name:
        return None
    from spi.models.encoder import Encoder

    return Encoder(fetch_encoder(settings.encoder.name, Path.cwd()), longest)
