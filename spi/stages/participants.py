"""Train fastText on the participants, which completes the `lstm` detector."""

import polars as pl

from spi.datasets.splits import Training
from spi.detectors.lstm.detector import LstmDetector
from spi.evaluation.metrics import average_precision, precision_recall
from spi.models.language_model import LanguageModel
from spi.models.sequence_classifier import SequenceClassifier
from spi.stages.figures import write_metrics, write_plot
from spi.text.vocabulary import Vocabulary
from spi.workspace import Workspace


def run(workspace: Workspace) -> None:
    folder = workspace.artifacts / "lstm"
    detector, validation = LstmDetector.complete(
        Vocabulary.load(folder / "vocabulary.txt"),
        LanguageModel.load(folder / "language_model.safetensors"),
        SequenceClassifier.load(folder / "classifier.safetensors"),
        pl.read_parquet(folder / "encoded.parquet", glob=False),
        Training.load(workspace.artifacts / "corpus" / "train"),
        workspace.settings(),
    )
    detector.save(folder / "detector")
    validation.save(folder / "validation")
    write_metrics(
        folder, "participants", {"validation_average_precision": average_precision(validation.authors)}
    )
    write_plot(folder, "participants", precision_recall(validation.authors))
