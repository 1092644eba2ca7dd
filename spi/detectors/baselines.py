"""What a detector has to beat: how much an author wrote, and word 1-2-gram TF-IDF by author."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spi.datasets.splits import Training
from spi.evaluation.calibration import sigmoid
from spi.evaluation.thresholds import threshold_for_f05
from spi.files import read_json, write_json
from spi.models.linear import cross_fit, fit_logistic
from spi.text.terms import numbered, shared_terms, uses, with_pairs

# Authors are scored in blocks of about this many messages, to bound memory.
BLOCK = 300_000


@dataclass(frozen=True)
class Baselines:
    terms: pl.DataFrame
    bias: float
    thresholds: dict[str, float]

    @classmethod
    def fit(cls, training: Training) -> tuple[Self, dict[str, pl.DataFrame]]:
        """Return the baselines, and their held-out scores beside the labels."""
        labels = training.corpus.labels
        messages = training.corpus.messages.join(labels, on="author", how="semi", maintain_order="left")
        authors, counts = _counts(messages)
        authors = authors.join(labels, on="author", maintain_order="left")
        idf = ((1 + len(authors)) / (1 + pl.len())).log() + 1
        shared = shared_terms(counts, np.arange(len(authors))).implode()
        terms = counts.filter(pl.col("term").is_in(shared)).group_by("term").agg(idf=idf).sort("term")
        features, positive = _tfidf(counts, len(authors), terms), authors["positive"].to_numpy()

        model, odds = cross_fit(
            lambda rows: fit_logistic(features[rows], positive[rows], 10, balanced=True),
            features,
            authors["fold"].to_numpy(),
        )
        held_out = _scored(authors, odds)
        thresholds = {name: threshold_for_f05(judged) for name, judged in held_out.items()}
        return cls(terms.with_columns(weight=model.weights), model.bias, thresholds), held_out

    def score(self, messages: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Return each baseline's `author`, `score` and `flagged`."""
        numbers = pl.Series("block", numbered(messages["author"]) % (len(messages) // BLOCK + 1))
        blocks = map(_counts, messages.with_columns(numbers).partition_by("block") or [messages])
        scored = [
            (authors, _tfidf(counts, len(authors), self.terms) @ self.terms["weight"].to_numpy())
            for authors, counts in blocks
        ]
        authors, odds = (
            pl.concat(each for each, _ in scored),
            np.concatenate([each for _, each in scored]) + self.bias,
        )
        return {
            name: table.with_columns(flagged=pl.col("score") >= self.thresholds[name])
            for name, table in _scored(authors, odds).items()
        }

    def unknown_words(self, texts: pl.Series) -> float:
        """Return the share of words that were rare or absent in training."""
        known = _words(texts)["term"].is_in(self.terms["term"].implode())
        return len(known.filter(~known)) / max(1, len(known))

    def save(self, folder: Path) -> None:
        write_json(folder / "settings.json", {"bias": self.bias, "thresholds": self.thresholds})
        self.terms.write_parquet(folder / "terms.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(pl.read_parquet(folder / "terms.parquet", glob=False), **read_json(folder / "settings.json"))


def _words(texts: pl.Series) -> pl.DataFrame:
    return uses(texts.str.to_lowercase().str.extract_all(r"\w\w+"))


def _counts(messages: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the authors with their `length`, and how often each, by `row`, used each `term`."""
    authors = messages.group_by("author", maintain_order=True).agg(length=pl.col("text").str.len_chars().sum())
    used = with_pairs(_words(messages["text"]))
    by_author = used.with_columns(row=numbered(messages["author"])[used["row"]])
    return authors, by_author.group_by("row", "term").len()


def _tfidf(counts: pl.DataFrame, authors: int, terms: pl.DataFrame) -> csr_array:
    known = counts.join(terms.with_row_index("column"), on="term").sort("row", "column")
    values = ((1 + known["len"].log()) * known["idf"]).to_numpy()
    rows, columns = (known[name].cast(pl.Int32).to_numpy() for name in ("row", "column"))
    return csr_array(
        (values / np.sqrt(np.bincount(rows, values**2))[rows], (rows, columns)), (authors, len(terms))
    )


def _scored(authors: pl.DataFrame, odds: np.ndarray) -> dict[str, pl.DataFrame]:
    return {
        "length": authors.with_columns(score=pl.col("length").cast(pl.Float64)),
        "tfidf": authors.with_columns(score=sigmoid(pl.lit(pl.Series(odds)))),
    }
