"""fastText over lists of word ids, so that no text can be taken for one of its control words."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
import polars as pl

from spi.errors import InputError
from spi.settings import FastTextSettings

LABEL = "__label__"

# Only one thread is reproducible, but with one fastText leaves most of its matrix uninitialised. So it
# trains in a new process, whose memory comes zeroed from the system or, with this setting, from glibc.
ZEROED_MEMORY = {"MALLOC_PERTURB_": "255"}
TRAIN = "import fasttext, json, sys; fasttext.train_supervised(**json.load(sys.stdin)).save_model('model.bin')"


@dataclass(frozen=True)
class FastTextClassifier:
    model: Any

    @classmethod
    def fit(
        cls,
        documents: pl.Series,
        labels: pl.Series,
        settings: FastTextSettings,
        seed: int,
        section: str = "lstm.participants",
    ) -> FastTextClassifier:
        """`section` is where params.yaml has the settings."""
        lines = (LABEL + labels + " " + _spelt(documents)).shuffle(seed)
        options = {
            "input": "documents.txt",
            "dim": settings.dimensions,
            "epoch": settings.epochs,
            "lr": settings.learning_rate,
            "wordNgrams": 2,
            "bucket": settings.buckets,
            "thread": 1,
            "seed": seed,
            "verbose": 0,
        }
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "documents.txt").write_text("".join(lines + "\n"))
            done = subprocess.run(
                [sys.executable, "-c", TRAIN],
                input=json.dumps(options).encode(),
                cwd=folder,
                env=os.environ | ZEROED_MEMORY,
                capture_output=True,
            )
            if b"Encountered NaN" in done.stderr:
                raise InputError(f"fastText's training diverged. Lower {section}.learning_rate in params.yaml.")
            done.check_returncode()
            return cls.load(Path(folder, "model.bin"))

    def predict(self, documents: pl.Series, classes: Sequence[str]) -> pl.DataFrame:
        """Return a column of probabilities for each class; one that training never saw gets zeros."""
        scores = np.zeros((len(documents), len(classes)))
        if len(documents):
            labels, probabilities = map(np.array, self.model.predict(_spelt(documents).to_list(), k=-1))
            for column, name in enumerate(classes):
                scores[:, column] = (probabilities * (labels == LABEL + name)).sum(axis=1)
        return pl.DataFrame(scores.clip(max=1), list(classes), orient="row")

    def save(self, path: Path) -> None:
        self.model.save_model(str(path))

    @classmethod
    def load(cls, path: Path) -> FastTextClassifier:
        return cls(fasttext.load_model(str(path)))


def _spelt(documents: pl.Series) -> pl.Series:
    return documents.cast(pl.List(pl.String)).list.join(" ")
