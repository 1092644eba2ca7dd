"""Whether recent traffic still looks like what a model was trained on."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import bdtr, bdtrc

# A count must be this unlikely, as well as far off, before it alerts.
UNLIKELY = 0.001


@dataclass(frozen=True)
class Profile:
    """What was usual in training. `score_edges` cut held-out authors' scores into `score_shares`."""

    messages_per_conversation: float
    unknown_words: float
    unreadable_lines: float
    flag_rate: float
    false_alarm_rate: float
    score_edges: list[float]
    score_shares: list[float]


@dataclass(frozen=True)
class Signal:
    name: str
    expected: float
    observed: float
    drifted: bool


def score_edges(scores: pl.Series) -> list[float]:
    """Cut at the tenths, raised a hair so that rounding cannot move tied scores across."""
    return (np.unique(np.quantile(scores.drop_nulls(), np.arange(1, 10) / 10)) * 1.0001).tolist()


def score_shares(scores: pl.Series, edges: list[float]) -> list[float]:
    counts = np.bincount(np.searchsorted(edges, scores.drop_nulls()), minlength=len(edges) + 1) + 0.5
    return (counts / counts.sum()).tolist()


def ratio_signal(name: str, expected: float, observed: float, ratio: float) -> Signal:
    return Signal(name, expected, observed, not expected / ratio <= observed <= expected * ratio)


def share_signal(name: str, expected: float, observed: float, rise: float) -> Signal:
    return Signal(name, expected, observed, observed > expected + rise)


def score_signal(profile: Profile, scores: pl.Series, limit: float) -> Signal:
    """The population stability index, less what a sample of this size gives by chance."""
    usual, recent = np.array(profile.score_shares), np.array(score_shares(scores, profile.score_edges))
    index = max(0.0, float((recent - usual) @ np.log(recent / usual)) - len(usual) / max(1, scores.count()))
    return Signal("score distribution", 0.0, index, index > limit)


def flag_signal(profile: Profile, flags: pl.Series, ratio: float) -> Signal:
    """Live traffic may have no positives at all, so too few flags means fewer than false alarms alone."""
    count, authors = len(flags.filter(flags)), len(flags)
    many = count > 0 and bdtrc(count - 1, authors, min(1, profile.flag_rate * ratio)) < UNLIKELY
    few = bdtr(count, authors, profile.false_alarm_rate / ratio) < UNLIKELY
    return Signal("flag rate", profile.flag_rate, count / authors, bool(many or few))
