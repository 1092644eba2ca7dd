"""A model: a detector with its calibration, thresholds and origin, saved as one folder."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from spi.detectors import DETECTORS, detector_class
from spi.detectors.protocol import Detector
from spi.detectors.signals.student import Signals
from spi.evaluation.calibration import Calibration
from spi.files import checksums
from spi.models.folders import newer_model, read_record, write_record

FORMAT = 2


@dataclass(frozen=True)
class Decision:
    """How log-odds become a probability and a flag."""

    slope: float
    offset: float
    threshold: float

    def apply[Table: (pl.DataFrame, pl.LazyFrame)](self, table: Table) -> Table:
        return self.flag(table.with_columns(Calibration(self.slope, self.offset).probability(pl.col("score"))))

    def probability(self, odds: np.ndarray) -> np.ndarray:
        return Calibration(self.slope, self.offset).of_array(odds)

    def flag[Table: (pl.DataFrame, pl.LazyFrame)](self, table: Table) -> Table:
        return table.with_columns(flagged=(pl.col("score") >= self.threshold).fill_null(False))


@dataclass(frozen=True)
class Card:
    """What `model.json` says about the detector beside it.

    If it is not `measured`, there were too few labels: its scores only rank, and it flags by a budget.
    `encoder` has the `name` and `sha256` of the weights that taught it.
    """

    detector: str
    authors: Decision
    conversations: Decision
    line_threshold: float
    demo: bool
    data_hash: str
    code: str
    params: dict[str, Any]
    profile: dict[str, Any]
    measured: bool = True
    encoder: dict[str, str] | None = None

    def save(self, folder: Path) -> None:
        write_record(folder / "model.json", FORMAT, asdict(self), _contents(folder))


@dataclass(frozen=True)
class Model:
    detector: Detector
    card: Card
    version: str
    folder: Path
    identity: str = ""
    signals: Signals | None = None
    # Whether the authors' threshold is someone's setting, and not the one that training chose.
    threshold_is_set: bool = False

    @classmethod
    def load(cls, folder: Path, version: str | None = None) -> Model:
        card, identity = read_card(folder, f"version {version}" if version else str(folder))
        if not version:
            exported = folder / "version.txt"
            version = exported.read_text().strip() if exported.exists() else f"unregistered-{identity}"
        if (kept := folder / "threshold.txt").exists():
            card = replace(card, authors=replace(card.authors, threshold=float(kept.read_text())))
        detector = detector_class(card.detector).load(folder / "detector")
        signals = getattr(detector, "signals", None) or Signals.load(folder / "detector")
        return cls(detector, card, version, folder, identity, signals)

    @property
    def caveats(self) -> dict[str, bool]:
        """What goes with its scores wherever they are given."""
        return {"demo": self.card.demo, "measured": self.card.measured}

    def __str__(self) -> str:
        caveats = "DEMO " * self.card.demo + "unmeasured " * (not self.card.measured)
        return f"{caveats}model {self.version} ({self.card.detector})"


def read_card(folder: Path, name: str) -> tuple[Card, str]:
    """Return a model's card and id, once its format and every file have been checked."""
    facts, identity = read_record(folder / "model.json", FORMAT, name, lambda files: files == _contents(folder))
    if facts["detector"] not in DETECTORS:
        raise newer_model(name)
    decisions: dict[str, Any] = {level: Decision(**facts[level]) for level in ("authors", "conversations")}
    return Card(**facts | decisions), identity


def _contents(folder: Path) -> dict[str, dict[str, str]]:
    return {part: checksums(folder / part) for part in ("detector", "baselines")}
