"""Early warning, as Vogt, Leser and Akbik (2021) define it."""

import math

import polars as pl

from spi.evaluation.metrics import f_score

# After each message the last WINDOW are classified. NEEDED positive results of the last RECENT warn.
WINDOW, NEEDED, RECENT = 50, 5, 10

# A warning at the 90th message costs one half.
STEEPNESS = math.log(3) / 89


def first_warnings(results: pl.DataFrame) -> pl.DataFrame:
    """Given `flagged` after each `message` of a `conversation`, return the message that first warns."""
    recent = pl.col("flagged").cast(pl.Int32).rolling_sum(RECENT, min_samples=1).over("conversation")
    warned = results.sort("conversation", "message").filter(recent >= NEEDED)
    return warned.group_by("conversation").agg(pl.col("message").min())


def latency_figures(warnings: pl.DataFrame) -> dict[str, float | None]:
    """Measure conversations with `positive`, the warning's `message` or null, and a sampling `weight`."""
    warned = warnings.drop_nulls("message")
    correct, raised = warned.filter("positive"), float(warned["weight"].sum())
    cost = -1 + 2 / (1 + (-STEEPNESS * (pl.col("message") - 1)).exp())
    speed, median = correct.select(speed=1 - cost.median(), median=pl.col("message").median()).row(0)
    f1 = f_score(len(correct), raised, float(warnings["positive"].sum()), 1)
    return {
        "f1": f1,
        "speed": speed,
        "f_latency": f1 * (speed or 0),
        "median_message": median,
        "correct_warnings": len(correct),
        "false_warnings": raised - len(correct),
    }
