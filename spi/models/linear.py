"""Logistic regression, kept as plain weights so that scoring needs no scikit-learn."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array


class Linear(NamedTuple):
    weights: np.ndarray
    bias: float

    def __call__(self, features: csr_array) -> np.ndarray:
        return features @ self.weights + self.bias


def fit_logistic(features: csr_array, positive: np.ndarray, c: float, balanced: bool = False) -> Linear:
    """With one class or no features there is nothing to learn, and the model says nothing."""
    from sklearn.linear_model import LogisticRegression

    if positive.all() or not positive.any() or not features.nnz:
        return Linear(np.zeros(features.shape[1]), 0.0)
    model = LogisticRegression(alpha=1 / c, class_weight="balanced" if balanced else None, max_iter=500)
    # A column that no row has gets no weight, and would only slow the solver.
    weights, used = np.zeros(features.shape[1]), np.unique(features.indices)
    weights[used] = model.fit(features[:, used], positive).coef_[0]
    return Linear(weights, float(model.intercept_[0]))


def fit_contrastive(features: csr_array, positive: np.ndarray, c: float) -> Linear:
    """Scale each feature by its naive Bayes log-ratio first, so that lopsided ones are penalised less."""
    scale = naive_bayes_scale(features != 0, positive)
    weights, bias = fit_logistic(features @ diags_array(scale), positive, c)
    return Linear(weights * scale, bias)


def naive_bayes_scale(counts: csr_array, positive: np.ndarray) -> np.ndarray:
    """|log(P(feature | positive) / P(feature | negative))|, counting from one. Shape: (features,)."""
    in_positives, in_negatives = (counts[rows].sum(0) + 1 for rows in (positive, ~positive))
    return np.abs(np.log(in_positives / in_positives.sum() * in_negatives.sum() / in_negatives))


def cross_fit(
    fit: Callable[[np.ndarray], Linear], features: csr_array, folds: np.ndarray
) -> tuple[Linear, np.ndarray]:
    """Fit on a mask of rows, leaving out each fold in turn. Return the mean model and the held-out scores."""
    models, held_out = [], np.zeros(len(folds))
    for fold in np.unique(folds):
        models.append(fit(folds != fold))
        held_out[folds == fold] = models[-1](features)[folds == fold]
    return mean_model(models), held_out


def mean_model(models: Sequence[Linear]) -> Linear:
    weights, biases = zip(*models, strict=True)
    return Linear(np.mean(weights, axis=0), float(np.mean(biases)))
