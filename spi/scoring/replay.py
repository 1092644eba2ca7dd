"""Replaying conversations message by message, to see when each would first have raised a warning."""

import numpy as np
import polars as pl

from spi.evaluation.early_warning import NEEDED, WINDOW, first_warnings
from spi.progress import Progress
from spi.readers.messages import SCHEMA
from spi.scoring.model import Model
from spi.scoring.scores import CHUNK, Scores

# A message is read again in up to 50 windows, so a replay is held to about this many readings.
BUDGET = 400_000


def replay(model: Model, scores: Scores, labels: pl.DataFrame, budget: float = BUDGET) -> pl.DataFrame:
    """Return labelled conversations with the `message` and `line` of their first warning, and a `weight`.

    Every positive conversation is replayed. Past the budget, the negatives are the highest scoring
    and a random sample of the rest, whose weights make the count of false warnings unbiased.
    """
    messages = spoken(scores.lines.drop("score"))
    readings = pl.when(pl.len() >= NEEDED).then(pl.col("message").clip(upper_bound=WINDOW).sum()).otherwise(0)
    conversations = (
        scores.conversations.join(labels, on="conversation", maintain_order="left")
        .join(
            messages.group_by("conversation").agg(cost=readings),
            "conversation",
            "left",
            maintain_order="left",
        )
        .with_columns(pl.col("cost").fill_null(0))
    )
    cost = pl.col("cost") * ~pl.col("positive")
    certain = (cost == 0) | (cost.cum_sum() <= budget / 2)
    chance = pl.when(certain).then(1).otherwise((budget / 2 / cost.filter(~certain).sum()).clip(upper_bound=1))
    drawn = conversations.with_columns(weight=1 / chance).filter(
        chance > np.random.default_rng(0).random(len(conversations))
    )
    chosen = messages.join(
        drawn.filter(pl.col("cost") > 0), on="conversation", how="semi", maintain_order="left"
    )
    warnings = _warnings(model, chosen).join(messages, on=["conversation", "message"])
    return drawn.select("conversation", "positive", "weight").join(
        warnings.select("conversation", "message", "line"),
        on="conversation",
        how="left",
        maintain_order="left",
    )


def spoken(messages: pl.DataFrame) -> pl.DataFrame:
    """Drop the empty messages, and count the others of each conversation from 1."""
    kept = messages.filter(pl.col("text").str.strip_chars() != "")
    return kept.with_columns(message=pl.int_range(1, pl.len() + 1).over("conversation"))


def _warnings(model: Model, messages: pl.DataFrame) -> pl.DataFrame:
    """Advance all conversations together, and drop each once it has warned."""
    pending = messages.with_row_index("row").select("conversation", "message", pl.col("row").cast(pl.Int64))
    pending = pending.sort("message", "row")
    results = pending.clear().with_columns(flagged=False)
    with Progress(desc="Early warning", unit="window", delay=5) as progress:
        while len(pending):
            fits = pl.col("message").clip(upper_bound=WINDOW).cum_sum() <= CHUNK
            ends = pending.filter(fits)
            results = pl.concat([results, ends.with_columns(classify_windows(model, messages, ends))])
            pending = pending[len(ends) :].join(
                first_warnings(results), "conversation", "anti", maintain_order="left"
            )
            progress.update(len(ends))
    return first_warnings(results)


def classify_windows(model: Model, messages: pl.DataFrame, ends: pl.DataFrame) -> pl.Series:
    """Score the window that ends at each `row` as a conversation of its own."""
    names = ends.select(conversation=pl.format("window:{}", "row"))
    rows = pl.int_ranges(pl.col("row") - pl.col("message").clip(upper_bound=WINDOW) + 1, pl.col("row") + 1)
    windows = names.hstack(ends.select(row=rows)).explode("row")
    lines = messages.select(*SCHEMA)[windows["row"]].with_columns(windows["conversation"])
    found = model.detector.score(lines).conversations
    judged = names.join(found, on="conversation", how="left", maintain_order="left")
    return model.card.conversations.apply(judged)["flagged"]
