"""The `lstm` detector. `fit` takes in one go the steps that DVC runs as separate stages."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from spi.datasets.splits import Training
from spi.detectors.lstm.conversations import cut, fit_conversations, suspicion
from spi.detectors.lstm.encoding import encoded, fit_encoding, normalised
from spi.detectors.lstm.language import fit_language
from spi.detectors.lstm.participants import IDENTIFYING, ROLES, fit_participants, identify, regroup
from spi.detectors.protocol import Findings, PoolingStep, Validation
from spi.evaluation.calibration import log_odds
from spi.files import read_json, write_json
from spi.models.fasttext_classifier import FastTextClassifier
from spi.models.language_model import LanguageModel
from spi.models.sequence_classifier import SequenceClassifier
from spi.models.training import bfloat16, save_weights
from spi.settings import Settings
from spi.text.vocabulary import Vocabulary

# torch uses every core by itself, so threads take turns at it.
ALL_CORES = threading.Lock()


@dataclass(frozen=True)
class LstmDetector:
    vocabulary: Vocabulary
    language_model: LanguageModel
    classifier: SequenceClassifier
    fasttext: FastTextClassifier
    part: int
    max_words: int

    @classmethod
    def fit(cls, training: Training, settings: Settings) -> tuple[Self, Validation]:
        vocabulary, texts = fit_encoding(training, settings.lstm.vocabulary)
        messages = encoded(texts, vocabulary)
        language_model, _ = fit_language(messages, vocabulary, settings)
        with bfloat16():
            vectors = language_model.vectorise(messages["ids"])
        classifier, _ = fit_conversations(messages, vectors, training, settings)
        return cls.complete(vocabulary, language_model, classifier, messages, training, settings)

    @classmethod
    def complete(
        cls,
        vocabulary: Vocabulary,
        language_model: LanguageModel,
        classifier: SequenceClassifier,
        messages: pl.DataFrame,
        training: Training,
        settings: Settings,
    ) -> tuple[Self, Validation]:
        """Take the last step, fastText, and score the validation fold."""
        fasttext = fit_participants(messages, training, settings)
        sizes = settings.lstm.conversations.part, settings.lstm.participants.max_words
        detector = cls(vocabulary, language_model, classifier, fasttext, *sizes)
        held_out = training.validation()
        findings = detector.score(held_out.messages)
        return detector, Validation.of(held_out, detector.pool(findings.traces), findings.conversations)

    def score(self, messages: pl.DataFrame) -> Findings:
        read = encoded(normalised(messages), self.vocabulary)
        with ALL_CORES:
            vectors = self.language_model.vectorise(read["ids"])
            conversations = suspicion(self.classifier, cut(read, self.part), vectors)
        participants = regroup(read, self.max_words)
        traces = participants.drop("ids").hstack(self.fasttext.predict(participants["ids"], ROLES))
        lines = pl.repeat(None, len(messages), dtype=pl.Float64, eager=True)
        return Findings(
            lines.scatter(read["row"], self.fasttext.predict(read["ids"], ROLES)["predator"]),
            conversations.with_columns(log_odds(pl.col("score"))),
            traces.join(conversations.rename({"score": "suspicion"}), on="conversation", maintain_order="left"),
        )

    def pool(self, traces: pl.DataFrame) -> pl.DataFrame:
        return identify(traces)

    def pooling_steps(self) -> list[PoolingStep]:
        return IDENTIFYING

    def save(self, folder: Path) -> None:
        write_json(folder / "settings.json", {"part": self.part, "max_words": self.max_words})
        self.vocabulary.save(folder / "vocabulary.txt")
        save_weights(self.language_model, folder / "language_model.safetensors")
        save_weights(self.classifier, folder / "classifier.safetensors")
        self.fasttext.save(folder / "fasttext.bin")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            Vocabulary.load(folder / "vocabulary.txt"),
            LanguageModel.load(folder / "language_model.safetensors"),
            SequenceClassifier.load(folder / "classifier.safetensors"),
            FastTextClassifier.load(folder / "fasttext.bin"),
            **read_json(folder / "settings.json"),
        )
