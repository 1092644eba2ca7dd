"""From messages to the word ids that the networks read."""

import polars as pl

from spi.datasets.splits import Training
from spi.errors import InputError
from spi.settings import VocabularySettings
from spi.text.thesis import normalise, readable
from spi.text.vocabulary import Vocabulary

HELD_OUT = pl.col("fold") == 0


def normalised(messages: pl.DataFrame) -> pl.DataFrame:
    """Return the readable messages with their `row` in `messages` and their `words`."""
    return (
        messages.lazy()
        .with_row_index("row")
        .with_columns(words=normalise(pl.col("text")))
        .filter(readable(pl.col("text"), pl.col("words")))
        .select("row", "conversation", "author", "words")
        .collect(engine="streaming")
    )


def encoded(texts: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    return texts.with_columns(ids=vocabulary.encode(pl.col("words"))).drop("words")


def fit_encoding(training: Training, settings: VocabularySettings) -> tuple[Vocabulary, pl.DataFrame]:
    """Fit the vocabulary without the validation fold; return it with every message's words and fold."""
    texts = normalised(training.corpus.messages).join(training.folds, on="conversation", maintain_order="left")
    vocabulary = Vocabulary.fit(texts.filter(~HELD_OUT), settings.min_count, settings.max_size)
    positives = texts.filter(pl.col("author").is_in(training.corpus.positives.implode()))
    if not vocabulary.words or positives.select(HELD_OUT.n_unique()).item() < 2:
        raise InputError(
            "There is too little ASCII text for the lstm detector, which needs frequent words, and readable "
            "positive authors in both training and validation. Add more chats, or use another detector."
        )
    return vocabulary, texts
