"""Adding reviewed people to the training split, and never to the test split."""

from dataclasses import replace

import polars as pl

from spi.datasets.corpus import Corpus, combine
from spi.datasets.reviewed import ORIGINAL
from spi.datasets.splits import circles
from spi.readers.cutting import CHANNEL

SAME = ["conversation", "author", "text"]


def with_reviewed(train: Corpus, test: Corpus, reviewed: Corpus) -> Corpus:
    """Leave out whoever is in the test split, with their conversations, and lines that training already has."""
    if reviewed.labels.is_empty():
        return train
    tested = _tested(test, reviewed)
    lines = reviewed.messages.with_columns(key="conversation", conversation=ORIGINAL).with_columns(CHANNEL)
    tainted = pl.concat(
        [
            lines.join(tested, on="author", how="semi"),
            lines.join(test.messages.with_columns(CHANNEL), on=SAME, how="semi"),
        ]
    )
    fresh = (
        lines.join(tainted, on="key", how="anti", maintain_order="left")
        .join(train.messages.with_columns(CHANNEL), on=SAME, how="anti", maintain_order="left")
        .with_columns(conversation="key", line=pl.int_range(1, pl.len() + 1).over("key"))
        .drop("key")
    )
    labels = reviewed.labels.join(tested, on="author", how="anti")
    joined = combine([train, Corpus(fresh, labels)])
    return replace(
        joined, labels=joined.labels.join(joined.messages, on="author", how="semi", maintain_order="left")
    )


def account_for(reviewed: Corpus, train: Corpus, test: Corpus) -> dict[str, int]:
    """Count the verdicts that `with_reviewed` put in `train`, and the others by reason."""

    def among(table: pl.DataFrame) -> pl.Expr:
        return pl.col("author").is_in(table["author"].implode())

    reason = (
        pl.when(among(_tested(test, reviewed)))
        .then(pl.lit("in_test"))
        .when(~among(train.labels) & among(reviewed.messages))
        .then(pl.lit("in_test"))
        .when(~among(train.labels))
        .then(pl.lit("no_text"))
        .when("positive")
        .then(pl.lit("confirmed"))
        .when(among(train.labels.filter("positive")))
        .then(pl.lit("labelled_positive"))
        .otherwise(pl.lit("dismissed"))
    )
    counts = (
        dict(reviewed.labels.select(reason=reason).group_by("reason").len().rows())
        if len(reviewed.labels)
        else {}
    )
    return {
        name: counts.get(name, 0)
        for name in ("confirmed", "dismissed", "in_test", "no_text", "labelled_positive")
    }


def _tested(test: Corpus, reviewed: Corpus) -> pl.DataFrame:
    return pl.concat(
        [reviewed.labels.join(test.messages, on="author", how="semi"), circles(test)], how="diagonal"
    )
