"""Invented traffic, and detectors of a chosen skill. A line gives its author's truth and a number, in words."""

import zlib
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from spi.detectors.protocol import Findings, strongest
from spi.scoring.model import Decision


@dataclass(frozen=True)
class Skilled:
    """A positive's log-odds are `skill` deviations higher.

    Half of the noise is common to all such detectors.
    """

    skill: float
    seed: int
    shift: float = 0
    pools_alone = True

    def score(self, messages):
        odds = [self._odds(text) for text in messages["text"]]
        lines = messages.with_columns(score=pl.Series(odds, dtype=pl.Float64))
        participants = lines.group_by("conversation", "author", maintain_order=True).agg(pl.col("score").max())
        return Findings(1 / (1 + (-lines["score"]).exp()), strongest(participants), participants)

    def pool(self, traces):
        return traces.group_by("author").agg(pl.col("score").max())

    def _odds(self, text):
        common, own = (
            np.random.default_rng([zlib.crc32(text.encode()), seed]).normal() for seed in (0, self.seed)
        )
        return self.skill * text.startswith("yes") + (common + own) / 2**0.5 - 2.5 + self.shift


def skilled(model, version, skill, shift=0):
    plain = Decision(1, 0, 0.5)
    card = replace(model.card, authors=plain, conversations=plain)
    return replace(
        model, detector=Skilled(skill, version, shift), card=card, version=str(version), identity=f"m{version}"
    )


def day_of_chat(day, people=150, positives=6):
    """New people each day, and a few who write on every day."""
    names = [f"{'bad' if number < positives else 'new'}-{day}-{number}" for number in range(people)]
    time = f"{date(2026, 3, 1) + timedelta(day)}T12:00:00Z"
    return [
        {
            "conversation": f"{name} {day}",
            "author": name,
            "text": f"{'yes' if name.startswith('bad') else 'no'} {name} {day}",
            "time": time,
        }
        for name in (*names, *(f"regular-{number}" for number in range(15)))
    ]
