"""Models over weighted terms. The terms are hashed, so a saved model holds no text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from spi.benchmarks.views import VIEWS
from spi.errors import InputError
from spi.files import read_json, write_json
from spi.models.linear import naive_bayes_scale

Counts = dict[str, csr_array]

ARRAYS = [f"{name}.safetensors" for name in ("hashes", "scales", "weights", "biases")]


def count(texts: pl.Series, views: Iterable[str]) -> Counts:
    hasher = FeatureHasher(2**31 - 1, input_type="string", dtype=np.float32, alternate_sign=False)
    return {view: csr_array(hasher.transform(map(VIEWS[view], texts))) for view in views}


def rows_of(counts: Counts, rows: np.ndarray) -> Counts:
    return {view: matrix[rows] for view, matrix in counts.items()}


class Space(NamedTuple):
    """For each view, the `hashes` of its known terms with their `scales`, and its length in a row."""

    lengths: Mapping[str, float]
    hashes: dict[str, np.ndarray]
    scales: dict[str, np.ndarray]

    @classmethod
    def fit(
        cls, counts: Counts, lengths: Mapping[str, float], rarest: int, positive: np.ndarray | None = None
    ) -> Self:
        """Keep terms in `rarest` texts or more. Scale by rarity or, given labels, by naive Bayes."""
        space = cls(lengths, {}, {})
        for view in lengths:
            hashes, texts = np.unique(counts[view].indices, return_counts=True)
            hashes, texts = hashes[texts >= rarest], texts[texts >= rarest]
            if not len(hashes):
                raise InputError("The training texts have no words in common. Add more of them.")
            if positive is None:
                scales = np.log((1 + counts[view].shape[0]) / (1 + texts)) + 1
            else:
                scales = naive_bayes_scale(_known(counts[view], hashes), positive)
            space.hashes[view], space.scales[view] = hashes, scales.astype(np.float32)
        return space

    def __call__(self, counts: Counts) -> csr_array:
        blocks = []
        for view, length in self.lengths.items():
            known = _known(counts[view], self.hashes[view])
            known.data = (1 + np.log(known.data)) * self.scales[view][known.indices]
            blocks.append(normalize(known) * length)
        return csr_array(hstack(blocks, format="csr"))


@dataclass(frozen=True)
class NgramModel:
    """One layer of weights and biases is a linear model. More are a perceptron with rectifiers."""

    space: Space
    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def predict(self, texts: pl.Series) -> np.ndarray:
        """Return a row of scores for each text: NaN if none of its terms is known."""
        parts = (
            self.space(count(texts[at : at + 5000], self.space.lengths)) for at in range(0, len(texts), 5000)
        )
        return np.vstack([np.where(part.sum(1)[:, None] > 0, self.scores(part), np.nan) for part in parts])

    def scores(self, features: csr_array) -> np.ndarray:
        values = features @ self.weights[0] + self.biases[0]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            values = values.clip(0) @ weights + bias
        return values

    def save(self, folder: Path) -> None:
        write_json(folder / "views.json", self.space.lengths)
        layers = ({str(at): array for at, array in enumerate(each)} for each in (self.weights, self.biases))
        for name, arrays in zip(ARRAYS, (self.space.hashes, self.space.scales, *layers), strict=True):
            save_file({key: np.ascontiguousarray(each) for key, each in arrays.items()}, folder / name)

    @classmethod
    def load(cls, folder: Path) -> Self:
        hashes, scales, *layers = (load_file(folder / name) for name in ARRAYS)
        weights, biases = ([each[str(at)] for at in range(len(each))] for each in layers)
        return cls(Space(read_json(folder / "views.json"), hashes, scales), weights, biases)


def _known(counts: csr_array, hashes: np.ndarray) -> csr_array:
    places = pl.Series(counts.indices).replace_strict(
        hashes, np.arange(len(hashes), dtype=np.int32), default=None
    )
    found = places.is_not_null().to_numpy()
    starts = np.append(0, found.cumsum())[counts.indptr].astype(np.int32)
    return csr_array(
        (counts.data[found], places.drop_nulls().to_numpy(writable=True), starts),
        (counts.shape[0], len(hashes)),
    )
