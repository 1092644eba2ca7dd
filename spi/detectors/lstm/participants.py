"""Participant classification: fastText's three scores, and the rule that joins them with suspicion."""

import polars as pl

from spi.datasets.splits import Training
from spi.detectors.lstm.encoding import HELD_OUT
from spi.detectors.protocol import PoolingStep
from spi.evaluation.calibration import log_odds
from spi.models.fasttext_classifier import FastTextClassifier
from spi.settings import Settings

ROLES = ("predator", "victim", "normal")


def regroup(messages: pl.DataFrame, max_words: int) -> pl.DataFrame:
    """Return what each participant wrote in each conversation."""
    words = pl.col("ids").explode().drop_nulls().head(max_words)
    return messages.group_by("conversation", "author", maintain_order=True).agg(words)


def fit_participants(messages: pl.DataFrame, training: Training, settings: Settings) -> FastTextClassifier:
    positive = pl.col("positive")
    role = (
        pl.when(positive)
        .then(pl.lit("predator"))
        .when(positive.any().over("conversation"))
        .then(pl.lit("victim"))
        .otherwise(pl.lit("normal"))
    )
    roles = training.corpus.participants().drop("fold").with_columns(role=role).drop_nulls("positive")
    documents = regroup(messages.filter(~HELD_OUT), settings.lstm.participants.max_words)
    documents = documents.join(roles, on=["conversation", "author"], maintain_order="left")
    # Repeat the rare roles until each is about a tenth of the commonest, or fastText ignores them.
    size = pl.len().over("role")
    copies = (size.max() // (10 * size)).clip(1)
    documents = documents.with_columns(pl.col("role").repeat_by(copies)).explode("role")
    return FastTextClassifier.fit(
        documents["ids"], documents["role"], settings.lstm.participants, settings.seed
    )


def identify(traces: pl.DataFrame) -> pl.DataFrame:
    """Average the scores by author. A conversation's suspicion falls only on its likeliest predator."""
    for step in IDENTIFYING:
        traces = step.apply(traces)
    return traces


def _averaged(traces: pl.DataFrame) -> pl.DataFrame:
    return traces.with_columns(pl.col("predator", "victim").mean().over("author"))


def _with_suspicion(traces: pl.DataFrame) -> pl.DataFrame:
    leads = pl.col("author") == pl.col("author").sort_by("predator", "author").last().over("conversation")
    return traces.with_columns(score=pl.col("suspicion") * pl.col("predator") * leads)


def _worst(traces: pl.DataFrame) -> pl.DataFrame:
    return traces.group_by("author").agg(log_odds(pl.col("score").max()), victim_score=pl.col("victim").first())


IDENTIFYING = [
    PoolingStep("author", _averaged),
    PoolingStep("conversation", _with_suspicion),
    PoolingStep("author", _worst),
]
