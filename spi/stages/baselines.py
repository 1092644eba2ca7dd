"""Fit the baselines that every model carries, so that it can be compared with them on any file."""

from dataclasses import replace

import polars as pl

from spi.datasets.enough_labels import has_labels
from spi.datasets.splits import Training
from spi.detectors.baselines import Baselines
from spi.evaluation.metrics import average_precision
from spi.stages.figures import write_metrics
from spi.workspace import Workspace


def run(workspace: Workspace) -> None:
    folder = workspace.artifacts / "baselines"
    training, settings = Training.load(workspace.artifacts / "corpus" / "train"), workspace.settings().corpus
    if not (enough := has_labels(training.corpus, settings.min_positives)):
        # Everyone who is not known to be positive then stands for the negatives.
        authors = training.corpus.messages.select(pl.col("author").unique().sort())
        labels = authors.with_columns(positive=pl.col("author").is_in(training.corpus.positives.implode()))
        training = Training.deal(replace(training.corpus, labels=labels), settings.folds)
    baselines, held_out = Baselines.fit(training)
    baselines.save(folder / "model")
    figures = {name: {"validation_average_precision": average_precision(held_out[name])} for name in held_out}
    write_metrics(folder, "baselines", figures if enough else {})
