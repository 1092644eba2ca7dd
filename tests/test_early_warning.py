import math
from pathlib import Path

import polars as pl
import pytest
from support import chat

from spi.detectors.protocol import Findings
from spi.evaluation.early_warning import latency_figures
from spi.scoring.model import Card, Decision, Model
from spi.scoring.replay import replay
from spi.scoring.scores import score


class Keyword:
    """Flags whatever holds the word "card", so the expected warnings can be worked out by hand."""

    def score(self, messages):
        lines = messages.with_columns(score=pl.col("text").str.contains("card").cast(pl.Float64))
        rooms = lines.group_by("conversation").agg(pl.col("score").max() * 2 - 1)
        return Findings(lines["score"], rooms, lines)

    def pool(self, traces):
        return traces.group_by("author").agg(pl.col("score").max())


MODEL = Model(Keyword(), Card("keyword", *[Decision(1, 0, 0.5)] * 2, 0.5, False, "", "", {}, {}), "1", Path())


def warnings(rooms, positive, budget=math.inf):
    messages = chat(*((name, "a", text) for name, texts in rooms.items() for text in texts))
    labels = messages.select(pl.col("conversation").unique()).with_columns(positive=positive)
    return replay(MODEL, score(MODEL, messages), labels, budget).sort("conversation")


def test_a_warning_comes_at_the_fifth_positive_result():
    rooms = {"a": ["hi", "", "card", *["ok"] * 70], "b": ["card", "ok", "ok", "ok"], "c": ["ok"] * 9}
    assert warnings(rooms, True).select("message", "line").rows() == [(6, 7), (None, None), (None, None)]


def test_a_sample_estimates_the_false_warnings():
    found = warnings({f"r{n}": ["card"] * 5 for n in range(600)}, False, budget=4000)
    assert len(found) < 400
    assert latency_figures(found)["false_warnings"] == pytest.approx(600, rel=0.15)


def test_a_warning_at_message_90_halves_the_score():
    found = pl.DataFrame({"positive": [True, True], "message": [90, None], "weight": 1.0})
    assert latency_figures(found)["f_latency"] == pytest.approx(2 / 3 * 0.5)
