"""Measuring traffic: once for a model's training profile, and then to compare with it."""

import polars as pl

from spi.detectors.baselines import Baselines
from spi.evaluation import drift
from spi.evaluation.drift import Profile, Signal
from spi.scoring.model import Model
from spi.scoring.scores import score
from spi.settings import DriftSettings


def training_profile(lines: pl.DataFrame, held_out: pl.DataFrame, baselines: Baselines) -> Profile:
    """Describe a sample of scored `lines`, and the validation authors with their scores and flags."""
    edges, flagged = drift.score_edges(held_out["score"]), pl.col("flagged")
    flags, alarms = held_out.select(all=flagged.mean(), false=(flagged & ~pl.col("positive")).mean()).row(0)
    return Profile(
        *_measure(lines, baselines), flags, alarms, edges, drift.score_shares(held_out["score"], edges)
    )


def compare(model: Model, messages: pl.DataFrame, settings: DriftSettings) -> list[Signal]:
    profile, scores = Profile(**model.card.profile), score(model, messages)
    length, unknown, unreadable = _measure(scores.lines, Baselines.load(model.folder / "baselines"))
    return [
        drift.ratio_signal(
            "messages per conversation", profile.messages_per_conversation, length, settings.ratio
        ),
        drift.share_signal("unknown words", profile.unknown_words, unknown, settings.rise),
        drift.share_signal("unreadable lines", profile.unreadable_lines, unreadable, settings.rise),
        drift.score_signal(profile, scores.authors["score"], settings.score_shift),
        drift.flag_signal(profile, scores.authors["flagged"], settings.ratio),
    ]


def _measure(lines: pl.DataFrame, baselines: Baselines) -> tuple[float, float, float]:
    length = len(lines) / lines["conversation"].n_unique()
    return length, baselines.unknown_words(lines["text"]), lines["score"].null_count() / len(lines)
