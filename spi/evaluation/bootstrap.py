"""How far figures could move with another draw of authors. Positives and negatives are redrawn apart."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from spi.evaluation.metrics import f_score

DRAWS = 1000


def intervals(judged: pl.DataFrame) -> dict[str, dict[str, float]]:
    """Return the 95% interval of each figure, for a table with `positive`, `score` and `flagged`."""
    positive, flagged = judged["positive"].to_numpy(), judged["flagged"].to_numpy()
    ranks, positives, draws = _ranks(judged["score"], positive), max(1, positive.sum()), []
    for weights in _redraws(positive):
        hits, raised = weights[positive & flagged].sum(), max(1, weights[flagged].sum())
        f05 = f_score(hits, raised, positives, 0.5)
        draws.append((hits / raised, hits / positives, f05, _average_precision(ranks, positive, weights)))
    names = ("precision", "recall", "f05", "average_precision")
    return {name: _interval(values) for name, values in zip(names, np.array(draws).T, strict=True)}


def paired_gains(tested: pl.DataFrame) -> np.ndarray:
    """Draw how far `score` and `flagged` beat `champion` and `champion_flagged`, in AP and F0.5.

    Shape: (2, DRAWS).
    """
    positive = tested["positive"].to_numpy()

    def draws(scores: pl.Series, flags: pl.Series) -> np.ndarray:
        ranks, flagged = _ranks(scores, positive), flags.to_numpy()
        return np.array(
            [
                (
                    _average_precision(ranks, positive, weights),
                    f_score(weights[positive & flagged].sum(), weights[flagged].sum(), positive.sum(), 0.5),
                )
                for weights in _redraws(positive)
            ]
        ).T

    return draws(tested["score"], tested["flagged"]) - draws(tested["champion"], tested["champion_flagged"])


def _redraws(positive: np.ndarray) -> Iterator[np.ndarray]:
    """Yield how many times each author is drawn."""
    random, classes = np.random.default_rng(0), (np.flatnonzero(positive), np.flatnonzero(~positive))
    for _ in range(DRAWS):
        drawn = np.concatenate([random.choice(members, len(members)) for members in classes])
        yield np.bincount(drawn, minlength=len(positive))


def _ranks(scores: pl.Series, positive: np.ndarray) -> np.ndarray:
    """Count the distinct scores of positives that lie above each score: only those are thresholds."""
    lowered = -scores.fill_null(-np.inf).to_numpy()
    return np.searchsorted(np.unique(lowered[positive]), lowered)


def _average_precision(ranks: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    hits, flagged = np.bincount(ranks, weights * positive), np.bincount(ranks, weights)
    return float(hits @ (hits.cumsum() / flagged.cumsum().clip(1)) / max(1, hits.sum()))


def _interval(values: np.ndarray) -> dict[str, float]:
    return dict(zip(("low", "high"), np.quantile(values, [0.025, 0.975]).tolist(), strict=True))
