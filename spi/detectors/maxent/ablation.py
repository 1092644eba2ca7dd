"""The paper's table 5: what each feature set adds, under ten-fold cross-validation by author."""

import numpy as np
import polars as pl

from spi.datasets.corpus import Corpus
from spi.datasets.splits import Training
from spi.detectors.maxent.detector import labelled_profiles, prepare
from spi.detectors.maxent.profiles import Features
from spi.evaluation.metrics import summary
from spi.models.linear import cross_fit, fit_logistic
from spi.progress import Progress

ROWS = [
    "OLEX+SLEX+CTYPE+LTYPE+TTAKE",
    *(f"{words}+CTYPE+LTYPE+TTAKE" for words in ("CLEX", "OLEX", "SLEX")),
    *("OLEX+SLEX", "OLEX", "SLEX", "CTYPE+LTYPE+TTAKE"),
    *(f"OLEX+SLEX+{sets}" for sets in ("CTYPE", "LTYPE", "TTAKE", "CTYPE+LTYPE", "CTYPE+TTAKE", "LTYPE+TTAKE")),
]


def ablation(corpus: Corpus, c: float) -> dict[str, dict[str, float]]:
    """Measure each combination, flagging at a probability of one half as the paper does."""
    training = Training.deal(corpus, 10)
    terms, participants = prepare(corpus.messages)

    def measure(row: str) -> dict[str, float]:
        profiles, labels = labelled_profiles(Features(terms, row.split("+")), participants, training)
        positive, folds = labels["positive"].to_numpy(), labels["fold"].to_numpy()
        _, odds = cross_fit(lambda rows: fit_logistic(profiles[rows], positive[rows], c), profiles, folds)
        return summary(labels.with_columns(score=odds, flagged=pl.Series(np.greater(odds, 0))))

    return {row: measure(row) for row in Progress(ROWS, "Feature sets", delay=2)}
