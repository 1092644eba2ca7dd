"""Safie et al.: TF-IDF into a perceptron, with the comparisons and the t-SNE plot of the paper."""

import time
import warnings
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.sparse import csr_array
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from spi.benchmarks.figures import curves, two_class
from spi.benchmarks.ngrams import Counts, NgramModel, Space
from spi.progress import Progress

VIEWS = {"words": 1.0}
LAYERS, RATE = (200, 200, 200), 0.01

OPTIMISERS = [(LAYERS, solver, rate) for solver in ("sgd", "adam") for rate in (0.0001, 0.01, 0.1)]
SHAPES = [(layers, "adam", RATE) for layers in ((800,), (200,), (200, 200))]


def tfidf(counts: Counts) -> Space:
    return Space.fit(counts, VIEWS, rarest=1)


def fit_perceptron(counts: Counts, spam: np.ndarray, epochs: int, seed: int) -> NgramModel:
    space = tfidf(counts)
    return _as_model(space, _trained(space(counts), spam, LAYERS, "adam", RATE, epochs, seed))


def rivals(seed: int) -> dict[str, Any]:
    """The paper's SVM predicts one class, as the library's old default kernel width does. This is today's."""
    return {"random_forest": RandomForestClassifier(random_state=seed, n_jobs=-1), "svm": SVC()}


def compare(counts: Counts, spam: np.ndarray, epochs: int, seed: int) -> tuple[pl.DataFrame, Figure]:
    """Try the optimisers, rates and layers on training data, a fifth of which validates."""
    space = tfidf(counts)
    taught, held_out, labels, truth = train_test_split(
        space(counts), spam, test_size=0.2, stratify=spam, random_state=seed
    )
    rows, losses = [], {}
    for layers, solver, rate in Progress(OPTIMISERS + SHAPES, "Comparing settings", delay=2):
        start = time.monotonic()
        network = _trained(taught, labels, layers, solver, rate, epochs, seed)
        rows.append(
            {"layers": "x".join(map(str, layers)), "optimiser": solver, "learning_rate": rate}
            | {"epochs": network.n_iter_, "loss": float(network.loss_), "seconds": time.monotonic() - start}
            | two_class(truth, _as_model(space, network).scores(held_out))
        )
        if layers == LAYERS:
            losses[f"{solver} at {rate}"] = network.loss_curve_
    figure = curves(losses, "epoch", "training loss")
    figure.axes[0].set(xscale="log", yscale="log")
    return pl.DataFrame(rows), figure


def tsne(counts: Counts, spam: np.ndarray, seed: int) -> Figure:
    features = tfidf(counts)(counts)
    dense = TruncatedSVD(min(50, *features.shape), random_state=seed).fit_transform(features)
    points = TSNE(random_state=seed, max_iter=500).fit_transform(dense)
    figure = Figure(figsize=(6, 6), layout="constrained")
    axes = figure.subplots()
    for name, rows in {"ham": ~spam, "spam": spam}.items():
        axes.scatter(points[rows, 0], points[rows, 1], s=4, label=name)
    axes.set(title="t-SNE of the training messages' TF-IDF", xticks=[], yticks=[])
    axes.legend(markerscale=3)
    return figure


def _trained(
    features: csr_array,
    spam: np.ndarray,
    layers: tuple[int, ...],
    solver: str,
    rate: float,
    epochs: int,
    seed: int,
) -> MLPClassifier:
    """As in the paper, training stops once two epochs bring no gain."""
    network = MLPClassifier(
        layers, solver=solver, learning_rate_init=rate, max_iter=epochs, n_iter_no_change=2, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(features, spam)


def _as_model(space: Space, network: MLPClassifier) -> NgramModel:
    return NgramModel(space, network.coefs_, network.intercepts_)
