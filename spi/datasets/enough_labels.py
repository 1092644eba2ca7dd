"""How many labels it takes to learn from them alone, and to measure a model."""

from spi.datasets.corpus import Corpus
from spi.errors import InputError

# With fewer positives than this, or negatives, a test's figures and their intervals mean nothing.
FEWEST_TESTED = 5

# Without signals, `evidence` needs this many known positives.
FEWEST_POSITIVES = 3

UNMEASURED = "There were too few labels to measure it. Its scores only rank people, and are not probabilities."


def has_labels(corpus: Corpus, count: int) -> bool:
    """Whether there are that many positive authors, and that many negative ones."""
    return min(len(corpus.positives), len(corpus.labels) - len(corpus.positives)) >= count


def can_measure(train: Corpus, test: Corpus, fewest_trained: int) -> bool:
    return has_labels(train, fewest_trained) and has_labels(test, FEWEST_TESTED)


def require_labels(train: Corpus, count: int) -> None:
    if not has_labels(train, count):
        positives = len(train.positives)
        raise InputError(
            f"This detector needs {count} positive and {count} negative training authors, and there are "
            f"{positives:,} and {len(train.labels) - positives:,}. "
            "Add labels, or train `evidence`, which needs none."
        )


def require_something_to_learn(positives: int, has_signals: bool) -> None:
    if positives < FEWEST_POSITIVES and not has_signals:
        raise InputError(
            f"There is nothing to learn from: no signals, and {positives} known positive authors. "
            f"Add example lines with `spi signals add FILE`, or at least {FEWEST_POSITIVES} positives with "
            "`spi data add PATH --labels FILE --partial`."
        )
