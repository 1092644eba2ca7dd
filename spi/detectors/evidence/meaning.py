"""Training the `meaning` part: which kinds of line make their author a positive, by the encoder's vectors.

A teacher learns this from authors' labels. As for a signal, a student then learns to give its scores from
words.
"""

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.sparse import csr_array, diags_array

from spi.datasets.corpus import Corpus
from spi.detectors.evidence.word_models import Parts
from spi.detectors.signals.distilling import Distiller
from spi.detectors.signals.student import length_scale
from spi.detectors.signals.teacher import LENGTH_BONUS, Teacher
from spi.detectors.signals.teaching import Teaching
from spi.models.counting import logistic
from spi.models.linear import Linear, mean_model

RIDGE = 0.3

# How much a line's TF-IDF counts beside its vector.
WORDS = 0.7

# A few positives say little of which lines tell, and a long line is likelier to. This is divided by their
# number.
LENGTH_IN_DOUBT = 2.0


def cross_fit_meaning(
    teaching: Teaching, parts: Parts, known: Corpus, stand_ins: bool
) -> tuple[Linear, np.ndarray]:
    """Return the student, and held-out scores of the lines in `parts`.

    Only `known` labels teach. With `stand_ins`, unknown people are taken as negative.
    """
    teacher = Teacher(teaching.lines, teaching.words)
    distiller = Distiller(teacher, teaching.words)
    labels = _bags(teaching.lines.lines, known, stand_ins)
    folds = labels["fold"].fill_null(-1).to_numpy()
    features = csr_array(diags_array(length_scale(parts.lines)[:, 0]) @ parts.terms)
    students, held_out = [], np.zeros(parts.lines.count)
    for fold in np.unique(parts.line_folds):
        students.append(_fit(teacher, distiller, labels, folds != fold))
        held_out[parts.line_folds == fold] = students[-1](features[parts.line_folds == fold])
    return mean_model(students), held_out


def _bags(lines: pl.DataFrame, known: Corpus, stand_ins: bool) -> pl.DataFrame:
    """Give each line a `bag`, with its `fold` and whether it is `positive`: whether any line in it is telling.

    An author's lines make one bag. If some of them are marked, each is a bag of its own.
    """
    labels = lines.join(known.labels, on="author", how="left", maintain_order="left")
    if stand_ins:
        labels = labels.with_columns(pl.col("positive").fill_null(False))
    marks = known.line_labels(known.messages).drop_nulls("positive")
    by_text = marks.group_by("author", "text").agg(marked=pl.col("positive").any())
    labels = labels.join(by_text, on=["author", "text"], how="left", maintain_order="left")
    has_marks = pl.col("author").is_in(marks["author"].implode())
    return labels.select(
        "fold",
        bag=pl.struct("author", pl.when(has_marks).then("text")).rank("dense"),
        positive=pl.when(has_marks).then("marked").otherwise("positive"),
    )


def _fit(teacher: Teacher, distiller: Distiller, labels: pl.DataFrame, seen: np.ndarray) -> Linear:
    """Return a student whose scores are in standard deviations of the ordinary lines'.

    `labels` has a row for each of the teacher's lines. Only the `seen` ones teach.
    """
    rows = np.flatnonzero(seen & labels["positive"].is_not_null().to_numpy())
    _, first, bags = np.unique(labels["bag"].to_numpy()[rows], True, True)
    positive = labels["positive"].fill_null(False).to_numpy()[rows[first]]
    if positive.all() or not positive.any():
        return Linear(np.zeros(teacher.terms.shape[1]), 0.0)
    used = np.flatnonzero(teacher.tfidf[rows].sum(0))
    meanings, tfidf = teacher.meanings, teacher.tfidf[:, used] * WORDS
    by_meaning, by_term = _fit_any_line(meanings[rows], tfidf[rows], bags, positive)
    scores = teacher.standardised(meanings @ by_meaning + tfidf @ by_term)
    return distiller.student(
        scores + (LENGTH_BONUS + LENGTH_IN_DOUBT / positive.sum()) * teacher.log_length, seen
    )


def _fit_any_line(
    meanings: np.ndarray, tfidf: csr_array, bags: np.ndarray, positive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression in which a bag's odds are the sum of its lines' odds.

    Return the weights of the columns of `meanings`, and those of `tfidf`.
    """
    dimensions = meanings.shape[1]

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        bias, weights = values[0], values[1:].astype(np.float32)
        line_odds = np.exp((meanings @ weights[:dimensions] + tfidf @ weights[dimensions:]).clip(-30, 30))
        bag_odds = np.bincount(bags, line_odds)
        log_odds = np.log(bag_odds) + bias
        error = logistic(log_odds) - positive
        by_line = (error[bags] * line_odds / bag_odds[bags]).astype(np.float32)
        gradient = np.concatenate([by_line @ meanings, by_line @ tfidf]) + RIDGE * values[1:]
        total = (np.logaddexp(0, log_odds) - positive * log_odds).sum() + RIDGE * values[1:] @ values[1:] / 2
        return total, np.append(error.sum(), gradient)

    start = np.append(-3, np.zeros(dimensions + tfidf.shape[1]))
    weights = (
        minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x[1:].astype(np.float32)
    )
    return weights[:dimensions], weights[dimensions:]
