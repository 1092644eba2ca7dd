"""The measures and plots that the benchmarks share."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from spi.evaluation.metrics import summary


def two_class(positive: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """A score above zero says positive."""
    flagged = scores.ravel() > 0
    figures = summary(pl.DataFrame({"positive": positive, "score": scores.ravel(), "flagged": flagged}))
    return {
        "accuracy": float((flagged == positive).mean()),
        **{name: figures[name] for name in ("precision", "recall", "f1")},
        "false_positive_rate": float(flagged[~positive].mean()),
    }


def curves(series: Mapping[str, Sequence[float] | pl.Series], across: str, up: str) -> Figure:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, values in series.items():
        axes.plot(range(1, len(values) + 1), values, marker="." if len(values) < 30 else "", label=name)
    axes.set(xlabel=across, ylabel=up)
    axes.legend()
    return figure


def confusions(truth: np.ndarray, guesses: Mapping[str, np.ndarray]) -> Figure:
    """Draw a confusion matrix for each model's labels."""
    from sklearn.metrics import ConfusionMatrixDisplay

    figure = Figure(figsize=(4.2 * len(guesses), 4), layout="constrained")
    for axes, (name, guess) in zip(
        figure.subplots(1, len(guesses), squeeze=False)[0], guesses.items(), strict=True
    ):
        ConfusionMatrixDisplay.from_predictions(
            truth, guess, ax=axes, colorbar=False, cmap="Blues", values_format="d"
        )
        axes.set_title(name)
    return figure
