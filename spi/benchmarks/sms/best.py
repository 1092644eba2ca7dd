"""A linear SVM over letters, word pairs and shapes, cut where it blocks few real messages."""

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.model_selection import cross_val_predict
from sklearn.svm import LinearSVC

from spi.benchmarks.ngrams import Counts, NgramModel, Space, rows_of
from spi.detectors.signals.encoded import whiten

VIEWS = {"zeroed_letters": 1.0, "zeroed_pairs": 0.7, "shapes": 0.5}

# The length of the encoder's vector beside those views.
MEANING = 0.7


def fit_best(counts: Counts, spam: np.ndarray, blocked: float, seed: int) -> NgramModel:
    """`blocked` is the share of ham that may be flagged, judged by cross-validation."""
    space = Space.fit(counts, VIEWS, rarest=2)
    weights, bias = _fit(space(counts), spam, blocked, seed)
    return NgramModel(space, [weights], [bias])


def with_meaning(
    counts: Counts,
    vectors: np.ndarray,
    spam: np.ndarray,
    split: tuple[np.ndarray, np.ndarray],
    blocked: float,
    seed: int,
) -> np.ndarray:
    """Return the test rows' scores by the same SVM, with the encoder's vectors as one more view."""
    train, test = split
    space = Space.fit(rows_of(counts, train), VIEWS, rarest=2)
    features = csr_array(hstack([space(counts), csr_array(whiten(vectors, train) * MEANING)], format="csr"))
    weights, bias = _fit(features[train], spam[train], blocked, seed)
    return features[test] @ weights + bias


def _fit(features: csr_array, spam: np.ndarray, blocked: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    svm = LinearSVC(C=10, random_state=seed, max_iter=10_000)
    held_out = cross_val_predict(svm, features, spam, method="decision_function")
    svm.fit(features, spam)
    return svm.coef_.T, svm.intercept_ - np.quantile(held_out[~spam], 1 - blocked)
