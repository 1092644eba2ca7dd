"""The teacher: how much each encoded line is like a signal's examples, and which line to ask about next."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

from spi.datasets.reviewed import CASE_NUMBER
from spi.detectors.signals.encoded import EncodedLines, Words, whiten
from spi.text.keywords import Keyword, lines_with

# The variance of an answer's noise, where a line's likeness to itself is about 2.
NOISE = 3.0

# This many of the likeliest lines count as examples too. Together they weigh as much as WORTH real ones.
LIKELIEST, WORTH = 50, 10

# Short lines are alike by chance, so a line gains this much for each standard deviation of its log length.
LENGTH_BONUS = 0.15

# Each yes more than there were noes moves the next question this far down the ranking.
STEP = 5


class Answers(NamedTuple):
    """The rows of the lines that are known to show a signal, and known not to."""

    yes: np.ndarray
    no: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([self.yes, self.no])

    @property
    def targets(self) -> np.ndarray:
        return np.repeat([1.0, 0.0], [len(self.yes), len(self.no)])


class Teacher:
    """Kernel ridge regression. Two lines are alike by their whitened vectors plus their centred TF-IDF."""

    def __init__(self, encoded: EncodedLines, words: Words) -> None:
        self.encoded, self.ordinary = encoded, encoded.lines["ordinary"].to_numpy()
        self.lines, self.terms = words.read(encoded.lines["text"])
        self.meanings = whiten(encoded.vectors, self.ordinary)
        weighted = self.terms @ diags_array(words.terms["rarity"].to_numpy())
        self.tfidf = csr_array(diags_array(1 / np.sqrt((weighted**2).sum(1) + 0.1)) @ weighted)
        self.usual_tfidf = self.tfidf[self.ordinary].mean(0)

    def answers(self, examples: pl.DataFrame) -> Answers:
        """Find one signal's examples among the lines."""
        given = examples.filter(~pl.col("is_keyword"))
        return Answers(*(self.encoded.rows_of(given.filter(positive=side)["text"]) for side in (True, False)))

    def scores(self, answers: Answers) -> np.ndarray:
        """Score every line, in standard deviations of the ordinary lines' scores."""
        first = self.standardised(self._likeness(answers.rows, self._inverse(answers.rows) @ answers.targets))
        likeliest = self._unanswered(first, answers)[:LIKELIEST]
        second = self.standardised(self._likeness(likeliest, np.ones(len(likeliest))))
        blended = self.standardised(first + second * WORTH / max(WORTH, len(answers.rows)))
        return blended + LENGTH_BONUS * self.log_length

    def share_like(self, answers: Answers) -> float:
        """Return the share of ordinary lines that outscore the median example, when that is left out."""
        inverse = self._inverse(answers.rows)
        weights = inverse @ answers.targets
        left_out = (answers.targets - weights / np.diag(inverse))[: len(answers.yes)]
        others = np.setdiff1d(np.flatnonzero(self.ordinary), answers.rows)
        above = self._likeness(answers.rows, weights)[others] >= np.median(left_out)
        return (above.sum() + 1) / (len(others) + 1)

    def questions(self, examples: pl.DataFrame) -> np.ndarray:
        """Return the rows of the lines to ask about, the most useful first.

        An answer teaches most where it is in doubt. So a run of yeses moves the questions down the ranking,
        and a run of noes moves them back up. With no examples yet, lines that have a keyword stand for them.
        """
        answers = self.answers(examples)
        keywords = [Keyword.of(text) for text in examples.filter("is_keyword")["text"]]
        matches = np.concatenate([answers.yes, *lines_with(keywords, self.lines)])
        seeds = (
            answers if len(answers.yes) > 1 else answers._replace(yes=np.setdiff1d(matches, answers.no)[:100])
        )
        if not len(seeds.yes):
            return seeds.yes
        ranked = self._unanswered(self.scores(seeds), answers)
        asked = examples.filter(origin="asked")["positive"]
        lead = int(asked.sum()) - int((~asked).sum())
        return np.roll(ranked, -min(max(0, lead * STEP), len(ranked) // 2))

    def _likeness(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum of every line's likeness to some lines."""
        weights = weights.astype(np.float32)
        by_term = weights @ self.tfidf[rows] - weights.sum() * self.usual_tfidf
        return (
            self.meanings @ (weights @ self.meanings[rows]) + self.tfidf @ by_term - self.usual_tfidf @ by_term
        )

    def _inverse(self, rows: np.ndarray) -> np.ndarray:
        """Invert the likeness of some lines to each other, plus the noise."""
        tfidf, meanings, usual = self.tfidf[rows], self.meanings[rows], self.usual_tfidf
        centred = (tfidf @ tfidf.T).toarray() - np.add.outer(tfidf @ usual, tfidf @ usual) + usual @ usual
        return np.linalg.inv(meanings @ meanings.T + centred + NOISE * np.eye(len(rows)))

    def _unanswered(self, scores: np.ndarray, answers: Answers) -> np.ndarray:
        ranked = np.argsort(-scores, kind="stable")
        return ranked[~np.isin(ranked, answers.rows) & self._from_chats[ranked]]

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return (values - values[self.ordinary].mean()) / (values[self.ordinary].std() + 1e-9)

    @cached_property
    def _from_chats(self) -> np.ndarray:
        """Whole lines of the imports. Reviewed chat can expire, and an answer would outlive it."""
        return (
            self.encoded.lines.select(pl.col("conversation").is_not_null() & CASE_NUMBER.is_null())
            .to_series()
            .to_numpy()
        )

    @cached_property
    def log_length(self) -> np.ndarray:
        return self.standardised(np.log1p(self.lines.word_counts))
