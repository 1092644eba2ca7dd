"""Fitting the parts that learn from words and letters. Each fold is scored by models that did not see it."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

from spi.datasets.splits import Training
from spi.detectors.evidence.copies import IS_COPY, ORIGINAL_AUTHOR
from spi.detectors.evidence.passages import FULL, HALF, Layout, beside, weighted
from spi.detectors.signals.encoded import Words
from spi.models.counting import fit_counting, line_weights
from spi.models.linear import Linear, fit_contrastive, fit_logistic
from spi.settings import EvidenceSettings
from spi.text.terms import binary, grouping, numbered
from spi.text.vocabulary import MIN_AUTHORS

# A line is of usual length up to this quantile.
USUAL_LENGTH = 0.9


class Fitted(NamedTuple):
    """One fold's models. `lines` weighs letter groups, and `steps` are as `count_odds` takes them."""

    topic: Linear
    role: Linear
    voice: Linear
    lines: Linear
    steps: np.ndarray


class Parts:
    """The features of a training corpus, on which models are fitted to one set of labels after another."""

    def __init__(self, training: Training, words: Words, settings: EvidenceSettings) -> None:
        """`training` has every author's fold among its labels, and as positive all who are so in any fold."""
        self.messages = messages = training.corpus.messages
        self.settings = settings
        self.lines, self.terms = words.read(messages["text"])
        self.layout = layout = Layout(messages, settings.passage)
        self.authors = numbered(messages["author"])
        self.contributions = (
            layout.contributions.join(training.corpus.labels, on="author", how="left", maintain_order="left")
            .join(
                training.folds.rename({"fold": "conversation_fold"}), on="conversation", maintain_order="left"
            )
            .with_columns(pl.col("fold").fill_null(pl.col("conversation_fold")), original=ORIGINAL_AUTHOR)
        )
        self.contribution_folds, self.conversation_folds = (
            self.contributions["fold"].to_numpy(),
            self.contributions["conversation_fold"].to_numpy(),
        )
        self.line_folds = self.contribution_folds[layout.contribution_of_line]
        self.is_original = messages.select(~IS_COPY).to_series().to_numpy()
        self.usual_words = max(1.0, float(np.quantile(self.lines.word_counts[self.is_original], USUAL_LENGTH)))

        own = layout.by_contribution @ self.terms
        heard = layout.by_passage @ own
        self.idf = ((np.log(heard.shape[0] / (1 + binary(heard).sum(0)) + 1) + 1) / 5).astype(np.float32)
        self.passages = beside(weighted(heard, self.idf, HALF), layout.passage_shape())
        self.said, self.voices = weighted(own, self.idf, HALF), weighted(own, self.idf, FULL)

    def fit(self, labels: pl.DataFrame, fold: int) -> Fitted:
        """Learn from the `labels` outside one fold. An author without a label teaches nothing."""
        contributions = self.contributions.drop("positive").join(
            labels.select(original="author", positive="positive"),
            on="original",
            how="left",
            maintain_order="left",
        )
        known, positive = (
            contributions["positive"].is_not_null().to_numpy(),
            contributions["positive"].fill_null(False).to_numpy(),
        )
        # One known negative makes a passage ordinary, so that a dismissal teaches though the other side is
        # unknown.
        judged = self.layout.by_passage @ (known & (self.conversation_folds != fold)) > 0
        suspicious = self.layout.by_passage @ positive > 0
        topic = fit_logistic(self.passages[judged], suspicious[judged], self.settings.topic_c)

        in_suspicious = (judged & suspicious)[self.layout.passage_of_contribution]
        role = self._fit_role(in_suspicious, known, positive)

        known = known & (self.contribution_folds != fold)
        voice = fit_logistic(self.voices[known], positive[known], self.settings.voice_c, balanced=True)

        rows, positive = (
            known[self.layout.contribution_of_line] & self.lines.readable & self.is_original,
            positive[self.layout.contribution_of_line],
        )
        lines, steps = fit_counting(
            self.lines.words[rows],
            self.gram_matrix,
            self.authors[rows],
            positive[rows],
            self.settings.l1,
            self.settings.l2,
        )
        return Fitted(topic, role, voice, lines, steps)

    def held_out(self, fitted: Mapping[int, Fitted]) -> tuple[pl.DataFrame, np.ndarray]:
        """Return the contributions with their `topic`, `role` and `voice`, and each line's log-odds."""
        topic, role, voice = np.zeros((3, len(self.contributions)))
        telling, size = np.full(self.lines.count, np.nan), self.terms.shape[1]
        for fold, models in fitted.items():
            in_conversations, theirs = self.conversation_folds == fold, self.contribution_folds == fold
            topic[in_conversations] = models.topic(self.passages)[self.layout.passage_of_contribution][
                in_conversations
            ]
            own, reply, shape = np.split(models.role.weights, [size, 2 * size])
            heard = self.layout.of_others((self.said @ reply)[:, None])[:, 0]
            role[in_conversations] = (
                self.said @ own + heard + self.layout.contribution_shape() @ shape + models.role.bias
            )[in_conversations]
            voice[theirs] = models.voice(self.voices)[theirs]
            rows = (self.line_folds == fold) & self.lines.readable
            telling[rows] = (
                line_weights(self.lines.words[rows], self.gram_matrix @ models.lines.weights)
                + models.lines.bias
            )
        return self.layout.contributions.with_columns(topic=topic, role=role, voice=voice), telling

    @cached_property
    def grams(self) -> pl.Series:
        """The letter groups in positives' lines that enough authors used."""
        positive = self.contributions["positive"].fill_null(False).to_numpy()[self.layout.contribution_of_line]
        grams = self.lines.grams_of(positive & self.is_original)
        by_author = grouping(self.authors[self.is_original]) @ self.lines.words[self.is_original]
        users = binary(by_author @ self.lines.gram_matrix(grams)).sum(0)
        return grams.filter(users >= MIN_AUTHORS)

    @cached_property
    def gram_matrix(self) -> csr_array:
        return self.lines.gram_matrix(self.grams)

    def _fit_role(self, suspicious: np.ndarray, known: np.ndarray, positive: np.ndarray) -> Linear:
        """Only contributions in suspicious passages teach.

        For the others, a matrix of all that each hears would be vast.
        """
        heard = self.layout.of_others(diags_array(suspicious.astype(np.float32)) @ self.said)
        rows = suspicious & known
        features = beside(self.said[rows], csr_array(heard)[rows], self.layout.contribution_shape()[rows])
        return fit_contrastive(features, positive[rows], self.settings.role_c)
