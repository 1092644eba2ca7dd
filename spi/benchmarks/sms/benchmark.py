"""The SMS benchmark: every model on ten stratified 80:20 splits, and on ten that keep duplicates together."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedGroupKFold, StratifiedShuffleSplit

from spi.benchmarks.figures import confusions, two_class
from spi.benchmarks.ngrams import Counts, NgramModel, count, rows_of
from spi.benchmarks.protocol import WORDS_ALONE, Results, encoder_for
from spi.benchmarks.sms import best, paper
from spi.benchmarks.sms.dataset import read
from spi.benchmarks.texts import label_texts
from spi.settings import Settings
from spi.text.terms import numbered

__all__ = ["apply", "read", "run"]

MODELS = ("mlp", "random_forest", "svm", "best")
LABELS = ("ham", "spam")

Split = tuple[np.ndarray, np.ndarray]

apply = partial(label_texts, labels=LABELS)


def run(examples: pl.DataFrame, settings: Settings) -> Results:
    """The saved models, the plots and the comparison of settings all come from the first split."""
    spam, counts = examples["positive"].to_numpy(), count(examples["text"], paper.VIEWS | best.VIEWS)
    number, seed = settings.benchmarks.sms.splits, settings.seed
    protocols = {
        "plain": list(StratifiedShuffleSplit(number, test_size=0.2, random_state=seed).split(spam, spam)),
        "deduplicated": list(islice(_together(examples["text"], spam, seed), number)),
    }
    results, rows, guesses = Results(), [], dict[str, np.ndarray]()
    encoder = encoder_for(settings)
    for name in (*MODELS, *[WORDS_ALONE] * bool(encoder)):
        with results.measuring(name) as figures:
            vectors = encoder.encode(examples["text"].to_list()) if encoder and name == "best" else None
            for protocol, splits in protocols.items():
                for index, (train, test) in enumerate(splits):
                    model, scores = _tried(name, counts, vectors, spam, (train, test), settings)
                    rows.append(
                        {"model": name, "protocol": protocol, "split": index} | two_class(spam[test], scores)
                    )
                    guesses.setdefault(name, np.take(LABELS, scores.ravel() > 0))
                    if model:
                        results.models.setdefault("best" if name == WORDS_ALONE else name, model)
            figures |= _summarised(pl.DataFrame(rows).filter(model=name))
    train, test = protocols["plain"][0]
    first = rows_of(counts, train)
    comparison, losses = paper.compare(first, spam[train], settings.benchmarks.sms.epochs, seed)
    results.tables = {"splits": pl.DataFrame(rows), "settings": comparison}
    results.plots = {
        "confusion": confusions(np.take(LABELS, spam[test]), guesses),
        "loss": losses,
        "tsne": paper.tsne(first, spam[train], seed),
    }
    return results


def _tried(
    name: str, counts: Counts, vectors: np.ndarray | None, spam: np.ndarray, split: Split, settings: Settings
) -> tuple[NgramModel | None, np.ndarray]:
    """Return the model, if it can be saved without pickle or an encoder, and its scores of the test rows."""
    (train, test), labels = (rows_of(counts, rows) for rows in split), spam[split[0]]
    if vectors is not None:
        return None, best.with_meaning(
            counts, vectors, spam, split, settings.benchmarks.sms.blocked, settings.seed
        )
    if name in ("best", WORDS_ALONE):
        model = best.fit_best(train, labels, settings.benchmarks.sms.blocked, settings.seed)
    elif name == "mlp":
        model = paper.fit_perceptron(train, labels, settings.benchmarks.sms.epochs, settings.seed)
    else:
        space = paper.tfidf(train)
        return None, paper.rivals(settings.seed)[name].fit(space(train), labels).predict(space(test)) - 0.5
    return model, model.scores(model.space(test))


def _together(texts: pl.Series, spam: np.ndarray, seed: int) -> Iterator[Split]:
    """Messages that differ only in case, digits, spaces or punctuation are duplicates."""
    groups = numbered(texts.str.to_lowercase().str.replace_all(r"[\W\d]+", ""))
    while True:
        yield from StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(spam, spam, groups)
        seed += 1


def _summarised(rows: pl.DataFrame) -> dict[str, Any]:
    plain, together = (
        rows.filter(protocol=name).drop("model", "protocol", "split") for name in ("plain", "deduplicated")
    )
    accuracy = pl.col("accuracy")
    spread = plain.select(accuracy_sd=accuracy.std(), lowest=accuracy.min(), highest=accuracy.max())
    apart = together.select(pl.col("accuracy", "false_positive_rate").mean().name.prefix("deduplicated_"))
    return plain.mean().row(0, named=True) | spread.row(0, named=True) | apart.row(0, named=True)
