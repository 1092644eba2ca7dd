"""The thesis's system: a language model's sentence vectors, and an LSTM over each review's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import diags_array
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from spi.files import read_json, write_json
from spi.models.language_model import LanguageModel, fit_language_model
from spi.models.sequence_classifier import SequenceClassifier, Sequences, fit_classifier
from spi.models.training import bfloat16, save_weights
from spi.settings import ImdbSettings
from spi.text.terms import incidence
from spi.text.thesis import normalise
from spi.text.vocabulary import Vocabulary

# The thesis does not say where a sentence ends. Its Table 4.3 is matched only if commas end one too.
SENTENCE = r"[^.!?,;:]+"

HELD_OUT = pl.col("held_out")


@dataclass(frozen=True)
class SentenceModel:
    vocabulary: Vocabulary
    language_model: LanguageModel
    classifier: SequenceClassifier
    longest: int

    @classmethod
    def fit(
        cls, reviews: pl.DataFrame, vocabulary: Vocabulary, settings: ImdbSettings, seed: int
    ) -> tuple[Self, pl.DataFrame, pl.DataFrame]:
        """Return the model and the curves of both networks. The `held_out` reviews choose their epochs."""
        reviews = reviews.sample(fraction=1, shuffle=True, seed=seed).with_row_index("review")
        encoded = sentence_ids(reviews["text"], vocabulary).join(
            reviews.drop("text"), on="review", maintain_order="left"
        )
        language_model, perplexity = fit_language_model(
            encoded.filter(~HELD_OUT)["ids"],
            encoded.filter(HELD_OUT)["ids"],
            len(vocabulary.words),
            settings.language_model,
            seed,
            _topics(encoded.filter(~HELD_OUT), len(vocabulary.words), settings.language_model.units // 2, seed),
        )
        with bfloat16():
            vectors = language_model.vectorise(encoded["ids"], whole=True)
        spans = _spans(encoded, settings.classifier.part).join(reviews, on="review", maintain_order="left")
        taught, held_out = spans.filter(~HELD_OUT), spans.filter(HELD_OUT)

        def validate(classifier: SequenceClassifier) -> float:
            guesses = classifier.predict(Sequences.of(vectors, held_out)) > 0.5
            return float((guesses == held_out["positive"].to_numpy()).mean())

        classifier, history = fit_classifier(
            Sequences.of(vectors, taught),
            taught["positive"].to_numpy(),
            validate,
            settings.classifier,
            seed,
            copies=1,
        )
        curve = pl.DataFrame(history, ["train_loss", "validation_accuracy"], orient="row").with_row_index(
            "epoch", 1
        )
        return cls(vocabulary, language_model, classifier, settings.classifier.part), perplexity, curve

    def predict(self, texts: pl.Series) -> np.ndarray:
        """Return each text's probability of being positive, less a half: NaN if it has no known word."""
        encoded, scores = sentence_ids(texts, self.vocabulary), np.full(len(texts), np.nan)
        spans = _spans(encoded, self.longest)
        sequences = Sequences.of(self.language_model.vectorise(encoded["ids"], whole=True), spans)
        scores[spans["review"]] = self.classifier.predict(sequences) - 0.5
        return scores

    def save(self, folder: Path) -> None:
        write_json(folder / "settings.json", {"longest": self.longest})
        self.vocabulary.save(folder / "vocabulary.txt")
        save_weights(self.language_model, folder / "language_model.safetensors")
        save_weights(self.classifier, folder / "classifier.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            Vocabulary.load(folder / "vocabulary.txt"),
            LanguageModel.load(folder / "language_model.safetensors"),
            SequenceClassifier.load(folder / "classifier.safetensors"),
            **read_json(folder / "settings.json"),
        )


def sentence_ids(texts: pl.Series, vocabulary: Vocabulary) -> pl.DataFrame:
    """Return the `ids` of each sentence that has a known word, with the number of its `review`."""
    sentences = texts.str.replace_all("<br />", ".", literal=True).str.extract_all(SENTENCE)
    return (
        sentences.to_frame("text")
        .with_row_index("review")
        .explode("text")
        .select("review", ids=vocabulary.encode(normalise(pl.col("text"))))
        .filter(pl.col("ids").list.len() > 0)
    )


def _spans(encoded: pl.DataFrame, longest: int) -> pl.DataFrame:
    """A long review keeps its last sentences, where the verdict tends to be."""
    reviews = encoded.with_row_index("start").group_by("review", maintain_order=True)
    return reviews.agg(pl.col("start").tail(longest).first(), length=pl.len().clip(0, longest))


def _topics(encoded: pl.DataFrame, words: int, size: int, seed: int) -> np.ndarray:
    """Place each word by the reviews that it occurs in, as latent semantic analysis does. No label is used."""
    reviews, ids = encoded.select("review", "ids").explode("ids").to_numpy().T
    used = incidence(reviews, ids, (reviews.max() + 1, words + 1))
    weighted = normalize(used @ diags_array((used.sum(0) + 20) ** -0.5))
    _, strengths, directions = randomized_svd(weighted, size + 1, n_iter=4, random_state=seed)
    # The first direction is only how common a word is.
    return normalize(directions[1:].T * strengths[1:] ** 2)
