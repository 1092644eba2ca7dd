"""fastText over a review's words, normalised as the thesis does."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from spi.errors import InputError
from spi.files import read_json, write_json
from spi.models.fasttext_classifier import FastTextClassifier
from spi.settings import FastTextSettings, VocabularySettings
from spi.text.thesis import normalise
from spi.text.vocabulary import Vocabulary

WORDS = normalise(pl.col("text").str.replace_all("<br />", " ", literal=True))


def fit_vocabulary(reviews: pl.DataFrame, settings: VocabularySettings) -> Vocabulary:
    each = pl.int_range(pl.len())
    texts = reviews.select(conversation=each, author=each, words=WORDS)
    vocabulary = Vocabulary.fit(texts, settings.min_count, settings.max_size)
    if not vocabulary.words:
        raise InputError("The training reviews have no frequent ASCII words. Add more of them.")
    return vocabulary


@dataclass(frozen=True)
class BagModel:
    vocabulary: Vocabulary
    classifier: FastTextClassifier
    max_words: int

    @classmethod
    def fit(cls, reviews: pl.DataFrame, vocabulary: Vocabulary, settings: FastTextSettings, seed: int) -> Self:
        ids, labels = _ids(reviews["text"], vocabulary, settings.max_words), reviews["positive"].cast(pl.String)
        return cls(
            vocabulary,
            FastTextClassifier.fit(ids, labels, settings, seed, "benchmarks.imdb.fasttext"),
            settings.max_words,
        )

    def predict(self, texts: pl.Series) -> np.ndarray:
        """Return each text's probability of being positive, less a half: NaN if it has no known word."""
        ids = _ids(texts, self.vocabulary, self.max_words)
        return np.where(ids.list.len() > 0, self.classifier.predict(ids, ["true"])["true"] - 0.5, np.nan)

    def save(self, folder: Path) -> None:
        write_json(folder / "settings.json", {"max_words": self.max_words})
        self.vocabulary.save(folder / "vocabulary.txt")
        self.classifier.save(folder / "fasttext.bin")

    @classmethod
    def load(cls, folder: Path) -> Self:
        vocabulary, settings = Vocabulary.load(folder / "vocabulary.txt"), read_json(folder / "settings.json")
        return cls(vocabulary, FastTextClassifier.load(folder / "fasttext.bin"), **settings)


def _ids(texts: pl.Series, vocabulary: Vocabulary, most: int) -> pl.Series:
    return texts.to_frame("text").select(vocabulary.encode(WORDS).list.tail(most)).to_series()
