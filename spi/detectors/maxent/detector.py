"""The `maxent` detector: maximum entropy, which is logistic regression, over binary profiles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spi.datasets.splits import Training
from spi.detectors.maxent.conversational import PARTICIPANT
from spi.detectors.maxent.lexical import lexical_terms
from spi.detectors.maxent.profiles import LEXICAL, Features, participant_terms
from spi.detectors.protocol import Findings, PoolingStep, Validation, strongest
from spi.evaluation.calibration import sigmoid
from spi.files import read_json, write_json
from spi.models.linear import Linear, fit_logistic
from spi.readers.messages import chunks, in_order
from spi.settings import Settings
from spi.text.terms import numbered, shared_terms, term_matrix

# Training reads this many messages at a time, since their terms take far more memory than their text.
PIECE = 100_000


@dataclass(frozen=True)
class MaxentDetector:
    features: Features
    classifier: Linear

    # A profile is made of the author's own conversations, whatever the others in them do elsewhere.
    pools_alone = True

    @classmethod
    def fit(cls, training: Training, settings: Settings) -> tuple[Self, Validation]:
        terms, participants = prepare(training.corpus.messages)
        features = Features(terms, settings.maxent.features)
        profiles, labels = labelled_profiles(features, participants, training)
        positive, folds = labels["positive"].to_numpy(), labels["fold"].to_numpy()
        authors, conversations = [], []
        for fold in np.unique(folds):
            fitted = cls(
                features, fit_logistic(profiles[folds != fold], positive[folds != fold], settings.maxent.c)
            )
            authors.append(
                labels.filter(fold=fold).with_columns(score=fitted.classifier(profiles[folds == fold]))
            )
            held_out = participants.join(
                training.folds.filter(fold=fold), on="conversation", maintain_order="left"
            )
            conversations.append(fitted._conversations(held_out))
        validation = Validation.of(training.corpus, pl.concat(authors), pl.concat(conversations))
        return cls(features, fit_logistic(profiles, positive, settings.maxent.c)), validation

    def score(self, messages: pl.DataFrame) -> Findings:
        lexical = lexical_terms(messages)
        readable = np.bincount(lexical["row"], minlength=len(messages)) > 0
        participants = self.features.participants(
            participant_terms(messages, lexical), messages.filter(readable)
        )
        odds = (
            term_matrix(lexical, len(messages), self.features.terms) @ self._own_weights()
            + self.classifier.bias
        )
        lines = pl.select(pl.when(pl.Series(readable)).then(sigmoid(pl.lit(pl.Series(odds))))).to_series()
        return Findings(lines, self._conversations(participants), participants)

    def pool(self, traces: pl.DataFrame) -> pl.DataFrame:
        authors = traces.group_by("author", maintain_order=True).agg(pl.col("readable").any())
        scores = self._odds(traces, numbered(traces["author"]))
        return authors.with_columns(score=scores).filter("readable").drop("readable")

    def pooling_steps(self) -> list[PoolingStep]:
        return [PoolingStep("conversation", self.features.with_others), PoolingStep("author", self.pool)]

    def _conversations(self, participants: pl.DataFrame) -> pl.DataFrame:
        return strongest(
            participants.with_columns(score=self._odds(participants, np.arange(len(participants)))).filter(
                "readable"
            )
        )

    def _odds(self, participants: pl.DataFrame, people: np.ndarray) -> np.ndarray:
        blocks = [self.classifier(block) for block in self.features.profiles(participants, people)]
        return np.concatenate([np.empty(0), *blocks])

    def _own_weights(self) -> np.ndarray:
        """Return each term's weight in SLEX or, for a model without it, in the next lexical set."""
        weights, sets = np.zeros(len(self.features.terms)), list(self.features.sets)
        if lexical := [name for name in LEXICAL if name in sets]:
            start = sum(len(self.features.columns(name)) for name in sets[: sets.index(lexical[0])])
            columns = self.features.columns(lexical[0])
            weights[columns] = self.classifier.weights[start : start + len(columns)]
        return weights

    def save(self, folder: Path) -> None:
        write_json(folder / "settings.json", {"sets": self.features.sets, "bias": self.classifier.bias})
        self.features.terms.to_frame("term").write_parquet(folder / "terms.parquet")
        np.save(folder / "weights.npy", self.classifier.weights)

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = read_json(folder / "settings.json")
        terms = pl.read_parquet(folder / "terms.parquet", glob=False)
        return cls(
            Features(terms["term"], facts["sets"]), Linear(np.load(folder / "weights.npy"), facts["bias"])
        )


def prepare(messages: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Return the terms worth keeping, and the participants in those terms."""
    pieces = list(map(_found, chunks(in_order(messages), PIECE)))
    used = pl.concat(found.select("author", "term") for found, _ in pieces)
    terms = shared_terms(used.select("term").with_row_index("row"), numbered(used["author"]))
    return terms, pl.concat(Features(terms, ()).participants(*piece) for piece in pieces)


def _found(messages: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return each participant's terms, and the participants that wrote something readable."""
    lexical = lexical_terms(messages)
    return participant_terms(messages, lexical).unique(), messages.select(PARTICIPANT)[lexical["row"].unique()]


def labelled_profiles(
    features: Features, participants: pl.DataFrame, training: Training
) -> tuple[csr_array, pl.DataFrame]:
    authors = participants.select(pl.col("author").unique(maintain_order=True)).with_row_index("row")
    labels = authors.join(training.corpus.labels, on="author", maintain_order="left")
    return features.matrix(participants, numbered(participants["author"]))[
        labels["row"].to_numpy()
    ], labels.drop("row")
