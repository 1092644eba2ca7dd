"""Distilling: fitting a weight for each term, so that a line's terms give about a teacher's score."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import LinearOperator, cg

from spi.datasets.examples import FEWEST_EXAMPLES
from spi.detectors.signals.encoded import Words
from spi.detectors.signals.student import KEYWORD_ODDS, Signals, length_scale
from spi.detectors.signals.teacher import Teacher
from spi.models.linear import Linear
from spi.text.keywords import Keyword

# How much words of like meaning are expected to share their weights, beside each term's own weight.
SHARED = 3.0

RIDGE = 1.0

# Scores under the ordinary lines' mean count for this share, since it is the top of the ranking that matters.
LOW_SCORES = 0.3

# At most this share of ordinary lines may show a signal by likeness alone.
MOST_SHOWN = 0.08


class Distiller:
    """Ridge regression on the teacher's lines, in which words of like meaning get like weights.

    The weights' prior covariance is C = diag(rarity^2) + SHARED * V V', for word vectors V. Solving
    (X C X' + RIDGE) a = y gives the weights C X' a, also for words that are in no line of X.
    """

    def __init__(self, teacher: Teacher, words: Words) -> None:
        self.features = csr_array(diags_array(length_scale(teacher.lines)[:, 0]) @ teacher.terms)
        self.ordinary, self.vectors = teacher.ordinary, words.vectors.astype(np.float32)
        self.used = np.flatnonzero(self.features.sum(0))
        self.used_vectors = self.vectors[self.used[self.used < len(self.vectors)]]
        self.own_variance = words.terms["rarity"].to_numpy()[self.used] ** 2

    def student(self, scores: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Linear:
        """Learn the scores of some rows. The student's are in standard deviations of the ordinary lines'."""
        features, targets = self.features[rows][:, self.used], np.maximum(scores, scores * LOW_SCORES)[rows]
        mean, words = np.asarray(features.mean(0), np.float32), len(self.used_vectors)

        def own_and_shared(dual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            by_term = dual @ features - dual.sum() * mean
            return self.own_variance * by_term, SHARED * by_term[:words] @ self.used_vectors

        def apply(dual: np.ndarray) -> np.ndarray:
            weights, direction = own_and_shared(dual)
            weights[:words] += self.used_vectors @ direction
            return features @ weights - mean @ weights + RIDGE * dual

        system = LinearOperator((len(targets), len(targets)), apply, dtype=np.float32)
        dual, _ = cg(system, (targets - targets.mean()).astype(np.float32), rtol=3e-3, maxiter=200)
        own, direction = own_and_shared(dual)
        weights = np.zeros(self.features.shape[1], np.float32)
        weights[: len(self.vectors)] = self.vectors @ direction
        weights[self.used] += own
        ordinary = (self.features @ weights)[self.ordinary]
        deviation = ordinary.std() + 1e-6
        return Linear(weights / deviation, float(-ordinary.mean() / deviation))


def fit_signals(teacher: Teacher, words: Words, examples: pl.DataFrame) -> Signals:
    distiller, names = Distiller(teacher, words), sorted(set(examples["signal"]))
    by_signal = [examples.filter(signal=name) for name in names]
    students, cuts = zip(*(_fit_one(teacher, distiller, own) for own in by_signal), strict=True)
    weights = np.stack([student.weights for student in students], axis=1)
    biases = [student.bias - cut for student, cut in zip(students, cuts, strict=True)]
    keywords = [sorted(map(Keyword.of, own.filter("is_keyword")["text"])) for own in by_signal]
    return Signals(words.terms.with_columns(weights=weights), names, biases, list(cuts), keywords)


def _fit_one(teacher: Teacher, distiller: Distiller, examples: pl.DataFrame) -> tuple[Linear, float]:
    """Return a student, and its cut: the score of a line that is as like the examples as half of them are."""
    answers = teacher.answers(examples)
    if len(answers.yes) < FEWEST_EXAMPLES:
        return Linear(np.zeros(distiller.features.shape[1], np.float32), 0.0), KEYWORD_ODDS / 2
    student = distiller.student(teacher.scores(answers))
    ordinary = student(distiller.features[teacher.ordinary])
    return student, max(1.0, float(np.quantile(ordinary, 1 - min(teacher.share_like(answers), MOST_SHOWN))))
