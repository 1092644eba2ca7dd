"""Train the language model."""

import polars as pl

from spi.detectors.lstm.language import fit_language
from spi.models.training import save_weights
from spi.stages.figures import write_metrics, write_plot
from spi.text.vocabulary import Vocabulary
from spi.workspace import Workspace


def run(workspace: Workspace) -> None:
    folder = workspace.artifacts / "lstm"
    messages = pl.read_parquet(folder / "encoded.parquet", glob=False)
    model, curve = fit_language(messages, Vocabulary.load(folder / "vocabulary.txt"), workspace.settings())
    save_weights(model, folder / "language_model.safetensors")
    write_metrics(folder, "language_model", curve.sort("validation_perplexity").row(0, named=True))
    write_plot(folder, "language_model", curve)
