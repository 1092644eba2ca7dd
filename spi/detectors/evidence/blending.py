"""Each part's weight in a score. It starts from a prior, which labels outweigh as they grow."""

import numpy as np
import polars as pl
from scipy.optimize import minimize

from spi.evaluation.metrics import average_precision
from spi.models.counting import logistic

# The weights with no labels.
PRIOR = {"lines": 0.2, "context": 0.6, "voice": 0.2, "volume": 0.0, "signals": 1.0, "meaning": 0.4}

# How firmly the prior holds: one over its variance.
FIRMNESS = 1.0

# In average precision.
NEXT_TO_NOTHING = 0.004


def trust_in(parts: pl.DataFrame, guesses: pl.DataFrame) -> dict[str, float]:
    """Trust a part that learnt from guesses as far as it finds them again: by its held-out AP squared."""
    judged = parts.join(guesses, on="author")
    return {
        part: average_precision(judged.select("positive", score=part)) ** 2
        for part in ("lines", "context", "voice")
    }


def fit_blend(authors: pl.DataFrame, trust: dict[str, float]) -> dict[str, float]:
    """Return a weight for each part, and a `bias`, from authors' held-out parts, `positive` and `is_copy`.

    Where a few words are the whole offence, a reworded copy is no positive. So the copies count only if the
    originals lose next to nothing by it.
    """
    parts, originals = [part for part in PRIOR if part in authors], authors.filter(is_copy=False)
    scale, prior = np.array([(trust.get(part, 1.0), PRIOR[part]) for part in parts]).T

    def fitted_on(table: pl.DataFrame) -> tuple[dict[str, float], float]:
        weights, bias = _fit_weights(
            table.select(parts).to_numpy() * scale, table["positive"].to_numpy(), prior
        )
        scores = pl.Series(originals.select(parts).to_numpy() @ (weights * scale))
        blend = dict(zip(parts, (weights * scale).tolist(), strict=True)) | {"bias": bias}
        return blend, average_precision(originals.select("positive", score=scores))

    (plain, plain_quality), (robust, robust_quality) = fitted_on(originals), fitted_on(authors)
    return robust if robust_quality >= plain_quality - NEXT_TO_NOTHING else plain


def fit_line_blend(lines: pl.DataFrame) -> dict[str, float]:
    """Likewise for lines, which are `positive` if they are marked."""
    parts = lines.drop("positive")
    weights, bias = _fit_weights(
        parts.to_numpy(), lines["positive"].to_numpy(), np.full(parts.width, 1 / parts.width)
    )
    return dict(zip(parts.columns, weights.tolist(), strict=True)) | {"bias": bias}


def signal_weights(strengths: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return shares that add up to 1, given how strongly each author shows each signal."""
    weights = _fit_weights(strengths, positive, np.full(strengths.shape[1], 1 / strengths.shape[1]))[0] + 1e-3
    return weights / weights.sum()


def _fit_weights(features: np.ndarray, positive: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """Logistic regression with weights of at least 0, so that no part counts against what it found.

    loss = cross-entropy + FIRMNESS * |weights - prior|**2 / 2. Shape of `features`: (rows, parts).
    """
    if positive.all() or not positive.any():
        return prior, 0.0

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = values[:-1], values[-1]
        odds = features @ weights + bias
        error = logistic(odds) - positive
        total = (np.logaddexp(0, odds) - positive * odds).sum() + FIRMNESS * (weights - prior) @ (
            weights - prior
        ) / 2
        return total, np.append(error @ features + FIRMNESS * (weights - prior), error.sum())

    found = minimize(loss, np.append(prior, 0), jac=True, bounds=[(0, None)] * len(prior) + [(None, None)]).x
    return found[:-1], float(found[-1])
