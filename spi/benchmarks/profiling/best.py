"""Ridge regression over words and spelling for each trait, then one small model that chooses both together."""

from itertools import product

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from spi.benchmarks.ngrams import NgramModel, Space, count
from spi.benchmarks.profiling.dataset import TRAITS
from spi.benchmarks.profiling.dictionaries import memberships
from spi.benchmarks.views import POST_BREAK

VIEWS = {"pairs": 0.63, "spelling": 0.63, "by_post": 0.45}
PENALTY = 0.1
PROFILES = list(product(*TRAITS.values()))

# The score of a profile that no training author had.
UNSEEN = -1e3


def fit_best(documents: pl.DataFrame) -> NgramModel:
    authors = _joined(documents)
    counts = count(authors["text"], VIEWS)
    space, truth = Space.fit(counts, VIEWS, rarest=3), memberships(authors)
    features = space(counts)
    # With far fewer authors than terms, the dual form is small, and gives each author's held-out scores too.
    inverse = np.linalg.inv((features @ features.T).toarray() + 1.0 + PENALTY * np.eye(len(authors)))
    dual = inverse @ truth
    held_out = truth - dual / inverse.diagonal()[:, None]
    profiles = [PROFILES.index(pair) for pair in authors.select(*TRAITS).rows()]
    chooser = LogisticRegression(alpha=0.1, max_iter=1000).fit(held_out, profiles)
    # With two classes, scikit-learn scores only the second.
    weights, biases, scored = (
        np.zeros((truth.shape[1], len(PROFILES))),
        np.full(len(PROFILES), UNSEEN),
        chooser.classes_[-len(chooser.coef_) :],
    )
    biases[chooser.classes_] = 0
    weights[:, scored], biases[scored] = chooser.coef_.T, chooser.intercept_
    return NgramModel(
        space, [(features.T @ dual @ weights).astype(np.float32)], [dual.sum(0) @ weights + biases]
    )


def profile(model: NgramModel, documents: pl.DataFrame) -> pl.DataFrame:
    authors = _joined(documents.select("key", "text"))
    scores = model.predict(authors["text"])
    chosen = pl.DataFrame(PROFILES, list(TRAITS), orient="row")[scores.argmax(1)]
    return authors.select("key").hstack(chosen).filter(~np.isnan(scores[:, 0]))


def _joined(documents: pl.DataFrame) -> pl.DataFrame:
    return documents.group_by("key", maintain_order=True).agg(
        pl.col("text").str.join(POST_BREAK), pl.exclude("text").first()
    )
