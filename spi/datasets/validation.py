"""Checks on the data before training. Great Expectations quotes failing values, so it sees only numbers."""

from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import polars as pl
from great_expectations import expectations as expect
from great_expectations.data_context.types.base import ProgressBarsConfig

from spi.datasets.corpus import Corpus


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    observed: int
    remedy: str


def validate(whole: Corpus, train: Corpus, test: Corpus) -> list[Check]:
    """Check all that was imported, and the two splits made of it."""
    places = ["conversation", "line"]
    lines = whole.messages.select(pl.col("conversation").rank("dense"), "line")
    authors = whole.labels.select(
        "positive",
        **{
            name: pl.col("author").is_in(part.messages["author"].unique().implode())
            for name, part in {"whole": whole, "train": train, "test": test}.items()
        },
    ).select(
        unmatched=~pl.col("whole"),
        both=pl.col("positive") & pl.col("train") & pl.col("test"),
    )
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.pandas_default
    line_batch = source.read_dataframe(lines.to_pandas(), asset_name="lines")

    def check(name: str, batch: Any, expectation: Any, remedy: str) -> Check:
        outcome = batch.validate(expectation)
        observed = outcome.result.get("unexpected_count", outcome.result.get("observed_value"))
        return Check(name, bool(outcome.success), int(observed or 0), remedy)

    checks = [
        check(
            "messages",
            line_batch,
            expect.ExpectTableRowCountToBeBetween(min_value=1),
            "Add chats with `spi data add`, or try `spi data demo`.",
        ),
        check(
            "duplicate lines",
            line_batch,
            expect.ExpectCompoundColumnsToBeUnique(column_list=places),
            "Each line number may appear once in a conversation, and a conversation in one split.",
        ),
    ]
    author_batch = source.read_dataframe(authors.cast(pl.Int64).to_pandas(), asset_name="authors")
    for name, column, remedy in [
        ("labels that match no author", "unmatched", "Add their chats, or import the labels again."),
        ("positive authors in both splits", "both", "Keep all of their conversations in one split."),
    ]:
        checks.append(
            check(name, author_batch, expect.ExpectColumnSumToBeBetween(column=column, max_value=0), remedy)
        )
    return checks
