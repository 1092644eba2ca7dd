"""A model of lines that learns from labels on their authors.

Each line is telling with some probability. An author is positive at one of three rates, by whether
none, one or more of their top lines are telling. Only the top lines count, so that volume adds nothing,
and weights cannot be negative, so that innocent words cannot cancel a telling one.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from spi.models.linear import Linear
from spi.text.terms import binary, grouping

TOP = 4

# The log-odds of a line that is not there.
ABSENT = -40.0

# Only the features that lean most towards positives are considered: as many as put this number in an
# average line. Long lines would otherwise offer enough rare features to learn each positive by heart.
PER_LINE = 3


def line_weights(words: csr_array, word_weights: np.ndarray) -> np.ndarray:
    """sqrt(sum(weight**2)) over a line's words, so that many faint ones do not add up to a telling one.

    Shapes: (lines, words) and (words,) give (lines,).
    """
    return np.sqrt(words @ word_weights**2)


def count_odds(top: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return authors' log-odds from those of their `top` lines. Shape of `top`: (authors, TOP).

    P(positive) = sum over k of P(k lines are telling) * rate(k), for k = none, one, more.
    `steps` lead from one rate's log-odds to the next.
    """
    chances = _chances(top)
    return np.log(chances @ logistic(steps.cumsum())) - np.log(chances @ logistic(-steps.cumsum()))


def fit_counting(
    words: csr_array, features: csr_array, authors: np.ndarray, positive: np.ndarray, l1: float, l2: float
) -> tuple[Linear, np.ndarray]:
    """Return the features' weights with the lines' bias, and the steps.

    Shapes: `words` is (lines, words), `features` is (words, features), `authors` and `positive` are (lines,).
    """
    from scipy.optimize import minimize

    _, first, authors = np.unique(authors, return_index=True, return_inverse=True)
    positive = positive[first]
    leanings = leaning(binary(grouping(authors) @ words @ features), positive)
    order = np.argsort(-leanings, kind="stable")[: (leanings > 0).sum()]
    per_line = (words.sum(0) @ features)[order] / words.shape[0]
    kept = np.sort(order[per_line.cumsum() - per_line < PER_LINE])
    live = np.flatnonzero(features[:, kept].sum(1))
    words, kept_features = words[:, live].astype(np.float64), features[live][:, kept].astype(np.float64)

    # Start from the leanings, scaled so that only the most extreme lines look telling.
    guess = leanings[kept] ** 2
    guess *= 3 / max(np.quantile(line_weights(words, kept_features @ guess), 0.99), 1)
    bounds = [(-15, 0), (0, 15), (0, 15), (-15, 0), *[(0, None)] * len(kept)]
    start = np.concatenate([[-5, 2, 2, -3], guess])
    loss = partial(_loss, words, kept_features, authors, positive, l1, l2)
    values = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", options={"maxiter": 80}).x
    weights = np.zeros(features.shape[1])
    weights[kept] = values[4:]
    return Linear(weights, float(values[3])), values[:3]


def _loss(
    words: csr_array,
    features: csr_array,
    authors: np.ndarray,
    positive: np.ndarray,
    l1: float,
    l2: float,
    values: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Return -sum(log P(label)) + the penalties, and its gradient. `positive` has a value an author."""
    steps, bias, weights = values[:3], values[3], values[4:]
    word_weights = features @ weights + 1e-9
    norms = line_weights(words, word_weights)
    places = top_lines(norms + bias, authors)
    top = np.append(norms + bias, ABSENT)[places]
    sign = np.where(positive, 1.0, -1.0)[:, None]
    # The chance of each count of telling lines, and of the author's label given that count.
    chances, rates = _chances(top), logistic(sign * steps.cumsum())
    likelihood = (chances * rates).sum(1, keepdims=True)
    later_steps = steps * [0, 1, 1]
    penalty = l1 * weights.sum() + l2 / 2 * weights @ weights + later_steps @ later_steps / 20

    # The chain rule, from the top lines back to the weights.
    by_top_line = -_likelihood_slopes(top, chances, rates) / likelihood
    by_line = np.bincount(places.ravel(), by_top_line.ravel(), len(norms) + 1)[:-1]
    by_word = (by_line / (norms + 1e-9)) @ words * word_weights
    by_weight = by_word @ features + l1 + l2 * weights
    by_rate = -(sign * chances * rates * (1 - rates) / likelihood).sum(0)
    by_step = by_rate[::-1].cumsum()[::-1] + later_steps / 10
    return penalty - np.log(likelihood).sum(), np.concatenate([by_step, [by_line.sum()], by_weight])


def _likelihood_slopes(top: np.ndarray, chances: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """How an author's likelihood moves with each top line's log-odds. Shape: (authors, TOP).

    likelihood = rate(more) + none * (rate(none) - rate(more)) + one * (rate(one) - rate(more))
    """
    none, one, telling = chances[:, :1], chances[:, 1:2], logistic(top)
    rate_none, rate_one, rate_more = np.hsplit(rates, 3)
    slope_of_none = -telling * none
    slope_of_one = none * _exp(top) - telling * one
    return slope_of_none * (rate_none - rate_more) + slope_of_one * (rate_one - rate_more)


def leaning(used: csr_array, positive: np.ndarray) -> np.ndarray:
    """Return how far each feature's share of positives exceeds what their wordiness alone would give.

    Anscombe's transform: 2 * (sqrt(seen + 3/8) - sqrt(expected + 3/8)) / sqrt(1 - the positives' share).
    Shape of `used`: (authors, features).
    """
    sizes = used.sum(1)
    share = np.clip(sizes[positive].sum() / max(sizes.sum(), 1), 1e-6, 1 - 1e-6)
    theirs, total = used[positive].sum(0), used.sum(0)
    # The square root steadies the variance of small counts.
    return 2 * (np.sqrt(theirs + 3 / 8) - np.sqrt(share * total + 3 / 8)) / np.sqrt(1 - share)


def top_lines(odds: np.ndarray, authors: np.ndarray) -> np.ndarray:
    """Return the positions of each author's top lines, with one past the end for those they lack.

    Shape: (authors, TOP).
    """
    order = np.append(np.argsort(authors * 1000.0 - odds.clip(-400, 400)), len(odds))
    counts = np.bincount(authors)[:, None]
    starts = counts.cumsum(0) - counts
    return order[np.where(np.arange(TOP) < counts, starts + np.arange(TOP), -1)]


def _chances(top: np.ndarray) -> np.ndarray:
    """Return the chances that none, one and more of the lines are telling. Shape: (authors, 3).

    none = product(1 - p); one = none * sum(p / (1 - p)).
    """
    none = (1 / (1 + _exp(top))).prod(1)
    one = none * _exp(top).sum(1)
    return np.stack([none, one, (1 - none - one).clip(0)], axis=1)


def logistic(odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + _exp(-odds))


def _exp(odds: np.ndarray) -> np.ndarray:
    return np.exp(odds.astype(np.float64).clip(-40, 40))
