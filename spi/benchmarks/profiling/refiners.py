"""Baker's three refiners. Each proposes new weights, kept if they score a slice of the texts better."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from spi.benchmarks.profiling.dictionaries import SPANS, proportional

SLICES, ROUNDS_ON_A_SLICE = 100, 5
STEP = 0.05


class Slice(NamedTuple):
    hits: csr_array
    truth: np.ndarray

    def guesses(self, weights: np.ndarray) -> np.ndarray:
        """Return ones and zeros, laid out as `truth` is."""
        scores = self.hits @ weights
        parts = (scores[:, span] for span in SPANS.values())
        return np.hstack([np.eye(part.shape[1])[part.argmax(1)] for part in parts])

    def accuracy(self, weights: np.ndarray) -> float:
        return float((self.guesses(weights) * self.truth).sum() / self.truth.sum())


Refiner = Callable[[np.ndarray, Slice, np.random.Generator], np.ndarray]


def vary(weights: np.ndarray, texts: Slice, random: np.random.Generator) -> np.ndarray:
    """Move the weights of some tokens at random."""
    return weights * (1 + random.uniform(-STEP, STEP, weights.shape) * (random.random((len(weights), 1)) < 0.1))


def correct(weights: np.ndarray, texts: Slice, random: np.random.Generator) -> np.ndarray:
    """Negative reinforcement: move the tokens of each misjudged text towards the truth."""
    return _reinforced(weights, texts, texts.truth - texts.guesses(weights), random)


def reinforce(weights: np.ndarray, texts: Slice, random: np.random.Generator) -> np.ndarray:
    """Positive and negative reinforcement: those of well judged texts move too, by less."""
    guesses = texts.guesses(weights)
    return _reinforced(weights, texts, texts.truth - guesses + 0.1 * texts.truth * guesses, random)


REFINERS: dict[str, Refiner] = {"random": vary, "negative": correct, "both": reinforce}


def refine(
    weights: np.ndarray, texts: Slice, refiner: Refiner, rounds: int, seed: int
) -> tuple[np.ndarray, list[float]]:
    """Return the best weights on all of `texts`, and the accuracy there after each slice."""
    random, count = np.random.default_rng(seed), min(SLICES, len(texts.truth))
    best, history = weights, [texts.accuracy(weights)]
    for visit in range(rounds // ROUNDS_ON_A_SLICE):
        part = Slice(*(table[visit % count :: count] for table in texts))
        for _ in range(ROUNDS_ON_A_SLICE):
            weights = max(weights, proportional(refiner(weights, part, random)), key=part.accuracy)
        history.append(texts.accuracy(weights))
        if history[-1] > max(history[:-1]):
            best = weights
    return best, history


def _reinforced(
    weights: np.ndarray, texts: Slice, pulls: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A token moves by the mean pull on its hits. Steps vary, so that a refused one is not proposed again."""
    mean = texts.hits.T @ pulls / (texts.hits.sum(0)[:, None] + 1)
    return weights * (1 + STEP * random.random() * mean)
