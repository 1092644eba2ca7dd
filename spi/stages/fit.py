"""Train a detector that needs only one stage."""

from spi.datasets.enough_labels import has_labels, require_labels, require_something_to_learn
from spi.datasets.splits import Training
from spi.detectors import detector_class
from spi.detectors.signals.teaching import Teaching
from spi.evaluation.metrics import average_precision, precision_recall
from spi.stages.figures import write_metrics, write_plot
from spi.workspace import Workspace


def run(workspace: Workspace, name: str) -> None:
    folder, training = workspace.artifacts / name, Training.load(workspace.artifacts / "corpus" / "train")
    settings, kind = workspace.settings(), detector_class(name)
    if getattr(kind, "learns_from_teaching", False):
        teaching = Teaching.load(workspace.artifacts)
        require_something_to_learn(len(training.corpus.positives), teaching.signals is not None)
        detector, validation = kind.fit(training, settings, teaching=teaching)  # type: ignore[call-arg]
    else:
        require_labels(training.corpus, settings.corpus.min_positives)
        detector, validation = kind.fit(training, settings)
    detector.save(folder / "detector")
    validation.save(folder / "validation")
    enough = has_labels(training.corpus, settings.corpus.min_positives)
    write_metrics(
        folder, "fit", {"validation_average_precision": average_precision(validation.authors)} if enough else {}
    )
    write_plot(folder, "fit", precision_recall(validation.authors if enough else validation.authors.clear()))
