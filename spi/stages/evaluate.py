"""Measure a model on the test split, through the same path that users score with."""

import polars as pl

from spi.datasets.corpus import Corpus
from spi.scoring.assessment import assess
from spi.scoring.model import Model
from spi.stages.figures import write_metrics, write_plot
from spi.workspace import Workspace

# An unmeasured model has no figures, and these are its empty plots.
PLOTS = {
    "precision_recall": ["recall", "model", "length", "tfidf"],
    "test_calibration": ["predicted", "observed"],
    "recall_by_messages": ["messages", "recall"],
}


def run(workspace: Workspace, detector: str) -> None:
    folder = workspace.artifacts / detector
    test = Corpus.load(workspace.artifacts / "corpus" / "test")
    if not (model := Model.load(folder / "model")).card.measured:
        write_metrics(folder, "test", {})
        for name, columns in PLOTS.items():
            write_plot(folder, name, pl.DataFrame(schema=columns))
        return
    assessment = assess(model, test, workspace.settings().evaluation.prevalence)
    write_metrics(folder, "test", assessment.figures)
    for name, points in assessment.plots.items():
        write_plot(folder, name, points)
