"""The IMDB benchmark, on the official split."""

from functools import partial

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import LinearSVC

from spi.benchmarks.figures import confusions, curves, two_class
from spi.benchmarks.imdb.bag import BagModel, fit_vocabulary
from spi.benchmarks.imdb.dataset import read
from spi.benchmarks.imdb.rereading import LONGEST_TOKENS, reread
from spi.benchmarks.ngrams import Counts, NgramModel, Space, count, rows_of
from spi.benchmarks.protocol import WORDS_ALONE, Results, encoder_for
from spi.benchmarks.texts import label_texts
from spi.errors import InputError
from spi.settings import Settings

__all__ = ["apply", "read", "run"]

LABELS = ("negative", "positive")
VIEWS = {"phrases": 1.0, "gapped": 0.5}
FEWEST_REVIEWS = 40

apply = partial(label_texts, labels=LABELS)


def run(examples: pl.DataFrame, settings: Settings) -> Results:
    train, test = (examples.filter(part=side) for side in ("train", "test"))
    if len(train) < FEWEST_REVIEWS or test.is_empty():
        raise InputError(
            f"IMDB needs {FEWEST_REVIEWS} training reviews, and test reviews. Add the whole archive."
        )
    options, seed = settings.benchmarks.imdb, settings.seed
    results, guesses, truth = Results(), dict[str, np.ndarray](), test["positive"].to_numpy()
    for name in options.models:
        with results.measuring(name) as figures:
            if name == "lstm":
                scores = _thesis(train, test, settings, results)
            elif name == "best":
                scores = _best(train, test, settings, results)
            else:
                model = BagModel.fit(train, fit_vocabulary(train, options.vocabulary), options.fasttext, seed)
                results.models[name], scores = model, model.predict(test["text"])
            figures |= two_class(truth, np.nan_to_num(scores))
            guesses[name] = np.take(LABELS, scores.ravel() > 0)
    results.plots["confusion"] = confusions(np.take(LABELS, truth), guesses)
    return results


def _best(train: pl.DataFrame, test: pl.DataFrame, settings: Settings, results: Results) -> np.ndarray:
    encoder = encoder_for(settings, LONGEST_TOKENS)
    counts, positive = count(train["text"], VIEWS), train["positive"].to_numpy()
    results.models["best"] = model = _fit_ngrams(counts, positive, settings.seed)
    scores = np.nan_to_num(model.predict(test["text"])).ravel()
    if not encoder:
        return scores
    results.figures[WORDS_ALONE] = two_class(test["positive"].to_numpy(), scores)
    held_out = np.zeros(len(train))
    # Reviews come film by film, so unshuffled folds share few films.
    for rest, fold in StratifiedKFold(5).split(positive, positive):
        other = _fit_ngrams(rows_of(counts, rest), positive[rest], settings.seed)
        held_out[fold] = other.scores(other.space(rows_of(counts, fold))).ravel()
    return reread(encoder, train.with_columns(score=held_out), test.with_columns(score=scores))


def _fit_ngrams(counts: Counts, positive: np.ndarray, seed: int) -> NgramModel:
    """A linear SVM over terms scaled by their naive Bayes log-ratios."""
    space = Space.fit(counts, VIEWS, rarest=2, positive=positive)
    svm = LinearSVC(random_state=seed).fit(space(counts), positive)
    return NgramModel(space, [svm.coef_.T.astype(np.float32)], [svm.intercept_])


def _thesis(train: pl.DataFrame, test: pl.DataFrame, settings: Settings, results: Results) -> np.ndarray:
    from spi.benchmarks.imdb.sentences import SentenceModel, sentence_ids

    options = settings.benchmarks.imdb
    # Reviews come film by film, so the last tenth of each class is mostly of films that the rest lack.
    train = train.with_columns(held_out=(pl.int_range(pl.len()) >= 0.9 * pl.len()).over("positive"))
    vocabulary = fit_vocabulary(train.filter(held_out=False), options.vocabulary)
    model, language, classifier = SentenceModel.fit(train, vocabulary, options, settings.seed)
    results.models["lstm"] = model
    for name, curve in {"language_model": language, "classifier": classifier}.items():
        results.tables[name] = curve
        results.plots[name] = curves(curve.drop("epoch").to_dict(), "epoch", "")
    sentences = sentence_ids(test["text"], vocabulary)["ids"]
    results.figures["lstm"]["perplexity"] = model.language_model.perplexity(sentences, options.language_model)
    return model.predict(test["text"])
