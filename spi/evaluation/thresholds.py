"""Where to cut a ranking. A score at or above the threshold is flagged."""

import math

import polars as pl

from spi.evaluation.metrics import curve


def threshold_for_f05(judged: pl.DataFrame) -> float:
    """Return the threshold with the best F0.5, halfway to the next score down."""
    points = curve(judged).drop_nulls("threshold")
    if points.is_empty():
        return 1.0
    halfway = (pl.col("threshold") + pl.col("threshold").shift(-1, fill_value=0)) / 2
    return float(points.select(halfway.get(pl.col("f05").arg_max())).item())


def steady_threshold(judged: pl.DataFrame) -> float:
    """Return a threshold on probabilities for the best F0.5 on new data.

    The best cut of this data moves with a single author. In theory the best cut of probabilities is
    the best F0.5 over 1.25. Their mean is steadier than either, unless it costs so much here that the
    probabilities are not to be trusted.
    """
    points, observed = curve(judged), threshold_for_f05(judged)
    best = points.select(pl.col("f05").max().fill_null(0)).item()
    mean = (observed + best / 1.25) / 2
    at_mean = points.filter(pl.col("threshold") >= mean)["f05"]
    return mean if len(at_mean) and at_mean[-1] >= best - 0.02 else observed


def threshold_for_f3(judged: pl.DataFrame) -> float:
    """Return the cut with the best F3, which PAN measures lines by. Scores above it are flagged."""
    f3 = 10 * pl.col("hits") / (9 * pl.col("hits").max() + pl.col("flagged"))
    return float(curve(judged).select(pl.col("threshold").shift(-1, fill_value=0).get(f3.arg_max())).item())


def threshold_for_precision(judged: pl.DataFrame, floor: float) -> float | None:
    """Return the threshold with the most recall at a precision of at least `floor`, if there is one."""
    points = curve(judged).drop_nulls("threshold").filter(pl.col("precision") >= floor)
    return points["threshold"][int(points["hits"].arg_max() or 0)] if len(points) else None


def threshold_for_budget(scores: pl.Series, cases: int) -> float:
    """Return the lowest threshold that flags at most `cases` authors."""
    ranked = scores.drop_nulls().sort(descending=True)
    return math.nextafter(ranked[cases], math.inf) if cases < len(ranked) else 0.0
