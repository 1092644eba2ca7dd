"""Train the classifier of suspicious conversations."""

import polars as pl
from safetensors.numpy import load_file

from spi.datasets.splits import Training
from spi.detectors.lstm.conversations import fit_conversations
from spi.models.language_model import Vectors
from spi.models.training import save_weights
from spi.stages.figures import write_metrics, write_plot
from spi.workspace import Workspace


def run(workspace: Workspace) -> None:
    folder = workspace.artifacts / "lstm"
    classifier, curve = fit_conversations(
        pl.read_parquet(folder / "encoded.parquet", glob=False),
        Vectors(**load_file(folder / "vectors.safetensors")),
        Training.load(workspace.artifacts / "corpus" / "train"),
        workspace.settings(),
    )
    save_weights(classifier, folder / "classifier.safetensors")
    best = curve.sort("validation_average_precision", "epoch").row(-1, named=True)
    write_metrics(folder, "conversations", best)
    write_plot(folder, "conversations", curve)
