"""A second opinion from the encoder, on only those reviews that the n-gram model is least sure of."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from spi.detectors.signals.encoded import whiten

if TYPE_CHECKING:
    from spi.models.encoder import Encoder

# The share of reviews that are read again.
DOUBTFUL = 0.27

# Of a long review, the encoder reads this many words from its start and its end, where the verdict is.
FIRST_WORDS, LAST_WORDS, LONGEST_TOKENS = 70, 200, 400

# The n-gram score is scaled up, so that the penalty on the vector's weights hardly touches its own.
SCORE_SCALE = 10


def reread(encoder: Encoder, train: pl.DataFrame, test: pl.DataFrame) -> np.ndarray:
    """Return the test reviews' final scores. Both tables have a `text`, and a held-out n-gram `score`."""
    doubt = np.quantile(train["score"].abs(), DOUBTFUL)
    taught, asked = train.filter(pl.col("score").abs() <= doubt), test["score"].abs().to_numpy() <= doubt
    both = pl.concat([taught.select("text", "score"), test.filter(asked).select("text", "score")])
    vectors = whiten(encoder.encode(_shortened(both["text"]).to_list()), slice(len(taught)))
    features = np.column_stack([vectors, both["score"] * SCORE_SCALE])
    penalties = {"alpha": [1 / 0.3, 1, 1 / 3, 0.1]}
    head = GridSearchCV(LogisticRegression(max_iter=1000), penalties, scoring="neg_log_loss", cv=3)
    head.fit(features[: len(taught)], taught["positive"])
    scores = test["score"].to_numpy(writable=True)
    scores[asked] = head.decision_function(features)[len(taught) :]
    return scores


def _shortened(texts: pl.Series) -> pl.Series:
    words = texts.str.replace_all("<br />", " ", literal=True).str.extract_all(r"\S+")
    return (
        words.list.head(FIRST_WORDS)
        .list.concat(words.list.slice(FIRST_WORDS).list.tail(LAST_WORDS))
        .list.join(" ")
    )
