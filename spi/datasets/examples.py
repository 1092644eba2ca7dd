"""The examples and keywords that define a workspace's signals, in `data/signals`. They are chat text."""

from pathlib import Path

import polars as pl

from spi.files import read_versioned, replacing, write_json
from spi.workspace import Workspace

FORMAT = 1

# `origin` is file or demo, or else asked or marked for what reviewers gave. Only theirs have an `author`.
EXAMPLES = pl.Schema(
    {
        "signal": pl.String,
        "text": pl.String,
        "is_keyword": pl.Boolean,
        "positive": pl.Boolean,
        "origin": pl.String,
        "author": pl.String,
    }
)

# What was added by command, and a copy of the reviewers' answers in the store.
ADDED, ANSWERS = "examples.parquet", "answers.parquet"

# A signal needs this many example lines, unless it has keywords.
FEWEST_EXAMPLES = 2


def read(workspace: Workspace, name: str) -> pl.DataFrame:
    if not (path := workspace.signals / name).exists():
        return EXAMPLES.to_frame()
    read_versioned(_description(workspace), FORMAT)
    return pl.read_parquet(path, glob=False)


def write(workspace: Workspace, name: str, examples: pl.DataFrame) -> None:
    """The caller holds the workspace lock."""
    if examples.equals(read(workspace, name)):
        return
    write_json(_description(workspace), {"format": FORMAT})
    with replacing(workspace.signals / name) as draft:
        examples.select(*EXAMPLES).write_parquet(draft)


def names(workspace: Workspace) -> list[str]:
    return sorted(set(read(workspace, ADDED)["signal"]))


def load(workspace: Workspace, answers: pl.DataFrame | None = None) -> pl.DataFrame:
    """Return what defines each signal, with the `answers` or else their last copy.

    A line's latest label counts.
    """
    added = read(workspace, ADDED)
    answers = read(workspace, ANSWERS) if answers is None else answers
    both = pl.concat([added, answers.join(added, on="signal", how="semi", maintain_order="left")])
    return both.unique(["signal", "text", "is_keyword"], keep="last", maintain_order=True)


def counts(examples: pl.DataFrame) -> pl.DataFrame:
    """Count each signal's `examples`, `counterexamples` and `keywords`, and how many of them were `answers`."""
    line = ~pl.col("is_keyword")
    return (
        examples.group_by("signal")
        .agg(
            examples=(line & pl.col("positive")).sum(),
            counterexamples=(~pl.col("positive")).sum(),
            keywords=pl.col("is_keyword").sum(),
            answers=pl.col("origin").is_in(["asked", "marked"]).sum(),
        )
        .sort("signal")
    )


def _description(workspace: Workspace) -> Path:
    return workspace.signals / "signals.json"
