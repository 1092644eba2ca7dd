"""Platt scaling: a logistic curve that turns log-odds into probabilities and keeps their order."""

from typing import NamedTuple

import numpy as np
import polars as pl


class Calibration(NamedTuple):
    slope: float
    offset: float

    @classmethod
    def fit(cls, judged: pl.DataFrame) -> Calibration:
        from scipy.optimize import minimize
        from scipy.special import expit

        scored = judged.drop_nulls("score")
        odds, positive = scored["score"].to_numpy(), scored["positive"].to_numpy()
        # Platt's soft targets keep the slope finite when the classes separate.
        target = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            logit = line[0] * odds + line[1]
            error = expit(logit) - target
            return (np.logaddexp(0, logit) - target * logit).sum(), np.array([error @ odds, error.sum()])

        return cls(*minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.01, None), (None, None)]).x.tolist())

    def probability(self, odds: pl.Expr) -> pl.Expr:
        return sigmoid(odds * self.slope + self.offset).name.keep()

    def of_array(self, odds: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -(odds * self.slope + self.offset)))


def sigmoid(odds: pl.Expr) -> pl.Expr:
    return 1 / (1 + (-odds).exp())


def log_odds(probability: pl.Expr) -> pl.Expr:
    return ((probability + 1e-12) / (1 - probability + 1e-12)).log()


def reliability(judged: pl.DataFrame) -> pl.DataFrame:
    """Compare the predicted and the observed share of positives, by tenths of probability."""
    return (
        judged.drop_nulls("score")
        .group_by(tenth=(pl.col("score") * 10).floor().clip(0, 9))
        .agg(predicted=pl.col("score").mean(), observed=pl.col("positive").mean(), authors=pl.len())
        .sort("tenth")
        .drop("tenth")
    )
