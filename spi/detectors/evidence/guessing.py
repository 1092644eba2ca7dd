"""Guessing labels where most people are unknown, so that the detector's parts have something to learn from.

The guesses only teach those parts. They are never shown, stored as labels or measured against.
"""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spi.datasets.corpus import Corpus
from spi.datasets.splits import sample_conversations
from spi.detectors.evidence.passages import FULL, weighted
from spi.text.terms import factorised, grouping

# The likeliest unknown people are taken as positive until there are this many, but at most this share of them.
POSITIVES, MOST_POSITIVE = 30, 0.03

# This share of the likeliest stays unknown. The rest are taken as negative.
DOUBTFUL = 0.1

# Of the conversations among unknown and guessed-negative people, about this many messages are kept.
ORDINARY_MESSAGES = 60_000

# Likeness to this many known positives counts as much as the signals do.
AS_GOOD_AS_SIGNALS = 3


def mostly_unknown(corpus: Corpus) -> bool:
    negatives = len(corpus.labels) - len(corpus.positives)
    return corpus.messages["author"].n_unique() - len(corpus.labels) > negatives


class Guesser:
    """Ranks authors by the signals that they show, and by how like the known positives' their words are."""

    def __init__(
        self, corpus: Corpus, terms: csr_array, rarity: np.ndarray, by_signals: np.ndarray | None
    ) -> None:
        """`terms` has a row a message, and `by_signals` a value an author, in order of appearance."""
        self.corpus, self.by_signals = corpus, by_signals
        self.authors, numbers = factorised(corpus.messages["author"])
        self.profiles = weighted(grouping(numbers) @ terms, rarity, FULL)
        pairs = (
            corpus.participants().filter(pl.len().over("conversation") == 2).select("conversation", "author")
        )
        self.partners = pairs.join(pairs, on="conversation", suffix="_partner").filter(
            pl.col("author") != pl.col("author_partner")
        )

    def labels(self, positives: pl.Series) -> pl.DataFrame:
        """Return the known labels, and guesses that rest on only some of the known `positives`."""
        ranking = pl.DataFrame({"author": self.authors, "score": self._scores(positives)})
        unknown = ranking.join(self.corpus.labels, on="author", how="anti").sort(
            "score", "author", descending=True
        )
        count = min(max(0, POSITIVES - len(self.corpus.positives)), int(MOST_POSITIVE * len(unknown)))
        # A tie at the bottom, as among those who used no keyword, is no reason for a guess.
        candidates = unknown.filter(pl.col("score") > pl.col("score").median())
        # Of two people alone, one leads and the other only answers.
        scores = ranking.with_columns(
            pl.when(pl.col("author").is_in(positives.implode())).then(np.inf).otherwise("score").alias("score")
        )
        led = (
            self.partners.join(scores, on="author")
            .join(scores, left_on="author_partner", right_on="author", suffix="_partner")
            .filter(pl.col("score_partner") > pl.col("score"))
        )
        likeliest = candidates.join(led, on="author", how="anti", maintain_order="left").head(count)["author"]
        followers = led.filter(pl.col("author_partner").is_in(pl.concat([positives, likeliest]).implode()))
        guesses = [
            self.corpus.labels.select("author", "positive"),
            likeliest.to_frame().with_columns(positive=True),
            followers.select("author", positive=False),
            unknown.slice(int(DOUBTFUL * len(unknown))).select("author", positive=False),
        ]
        return pl.concat(guesses).unique("author", keep="first").sort("author")

    def _scores(self, positives: pl.Series) -> np.ndarray:
        scores = np.zeros(len(self.authors)) if self.by_signals is None else _standardised(self.by_signals)
        if len(positives):
            theirs = self.profiles[self.authors.is_in(positives.implode()).to_numpy()]
            likeness = self.profiles @ (theirs.mean(0) - self.profiles.mean(0))
            scores = scores + len(positives) / AS_GOOD_AS_SIGNALS * _standardised(likeness)
        return scores


def thinned(corpus: Corpus, kept_authors: pl.Series) -> Corpus:
    """Keep all conversations of some authors, and a sample of the others."""
    theirs = corpus.messages.filter(pl.col("author").is_in(kept_authors.implode()))["conversation"]
    ordinary = sample_conversations(corpus, ORDINARY_MESSAGES, "ordinary")
    return corpus.only(pl.concat([theirs, ordinary]).unique())


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-9)
