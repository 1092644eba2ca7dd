"""The language model's part: learn from the training folds, and validate on the held-out one."""

import polars as pl

from spi.detectors.lstm.encoding import HELD_OUT
from spi.models.language_model import LanguageModel, fit_language_model
from spi.settings import Settings
from spi.text.vocabulary import Vocabulary


def fit_language(
    messages: pl.DataFrame, vocabulary: Vocabulary, settings: Settings
) -> tuple[LanguageModel, pl.DataFrame]:
    training, validation = messages.filter(~HELD_OUT)["ids"], messages.filter(HELD_OUT)["ids"]
    words = len(vocabulary.words)
    return fit_language_model(training, validation, words, settings.lstm.language_model, settings.seed)
