"""Suspicious conversation detection: an LSTM over each part of a conversation's sentence vectors."""

import polars as pl

from spi.datasets.splits import Training
from spi.detectors.lstm.encoding import HELD_OUT
from spi.detectors.protocol import strongest
from spi.evaluation.metrics import average_precision
from spi.models.language_model import Vectors
from spi.models.sequence_classifier import SequenceClassifier, Sequences, fit_classifier
from spi.settings import Settings


def cut(messages: pl.DataFrame, length: int) -> pl.DataFrame:
    """Return the `start` and `length` of each part of each conversation."""
    return (
        messages.with_row_index("start")
        .with_columns(part=pl.int_range(pl.len()).over("conversation") // length)
        .group_by("conversation", "part", maintain_order=True)
        .agg(pl.col("start").first(), length=pl.len())
    )


def suspicion(classifier: SequenceClassifier, parts: pl.DataFrame, vectors: Vectors) -> pl.DataFrame:
    """Give each conversation the `score` of its most suspicious part."""
    scored = parts.with_columns(score=pl.Series(classifier.predict(Sequences.of(vectors, parts))))
    return strongest(scored)


def fit_conversations(
    messages: pl.DataFrame, vectors: Vectors, training: Training, settings: Settings
) -> tuple[SequenceClassifier, pl.DataFrame]:
    labels = training.corpus.conversation_labels().join(training.folds, on="conversation")
    parts = cut(messages, settings.lstm.conversations.part).join(
        labels, on="conversation", maintain_order="left"
    )
    taught, held_out = parts.filter(~HELD_OUT), parts.filter(HELD_OUT)

    def validate(classifier: SequenceClassifier) -> float:
        return average_precision(suspicion(classifier, held_out, vectors).join(labels, on="conversation"))

    classifier, history = fit_classifier(
        Sequences.of(vectors, taught),
        taught["positive"].to_numpy(),
        validate,
        settings.lstm.conversations,
        settings.seed,
    )
    curve = pl.DataFrame(history, ["train_loss", "validation_average_precision"], orient="row")
    return classifier, curve.with_row_index("epoch", 1)
