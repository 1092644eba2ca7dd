"""Normalise the training messages and fit the vocabulary."""

import polars as pl

from spi.datasets.enough_labels import require_labels
from spi.datasets.splits import Training
from spi.detectors.lstm.encoding import encoded, fit_encoding
from spi.stages.figures import write_metrics, write_plot
from spi.workspace import Workspace


def run(workspace: Workspace) -> None:
    folder = workspace.artifacts / "lstm"
    folder.mkdir(exist_ok=True)
    training = Training.load(workspace.artifacts / "corpus" / "train")
    require_labels(training.corpus, workspace.settings().corpus.min_positives)
    vocabulary, texts = fit_encoding(training, workspace.settings().lstm.vocabulary)
    messages = encoded(texts, vocabulary)
    vocabulary.save(folder / "vocabulary.txt")
    messages.write_parquet(folder / "encoded.parquet")

    tokens = (texts["words"].str.count_matches(" ") + 1).sum()
    counts = messages["ids"].explode().drop_nulls().value_counts().sort("ids")
    coverage = counts.select(words="ids", coverage=pl.col("count").cum_sum() / tokens)
    metrics = {
        "vocabulary": len(vocabulary.words),
        "tokens": tokens,
        "coverage": coverage["coverage"][-1],
        "unreadable_messages": len(training.corpus.messages) - len(messages),
    }
    write_metrics(folder, "normalise", metrics)
    write_plot(folder, "coverage", coverage.gather_every(1 + len(coverage) // 200))
