"""Teach each signal from its examples, and distil the student that scores them."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from spi.datasets import examples as stored
from spi.datasets.corpus import Corpus
from spi.detectors.signals.distilling import fit_signals
from spi.detectors.signals.encoded import EncodedLines, Words, within
from spi.detectors.signals.student import Signals
from spi.detectors.signals.teacher import Teacher
from spi.errors import InputError
from spi.files import read_json, write_json
from spi.processes import threaded
from spi.readers.messages import chunks
from spi.stages.encode import open_encoder
from spi.stages.figures import write_metrics
from spi.workspace import Workspace

if TYPE_CHECKING:
    from spi.models.encoder import Encoder

# A rare behaviour is hardly in a random sample. So the likeliest other lines are read too, up to this many
# tokens.
LIKELY_TOKENS = 15_000


def run(workspace: Workspace) -> None:
    folder, examples = workspace.artifacts / "signals", stored.load(workspace)
    counts = stored.counts(examples)
    # DVC keeps no empty folder.
    write_json(folder / "student" / "signal-names.json", counts["signal"].to_list())
    (folder / "lesson").mkdir(exist_ok=True)
    write_metrics(folder, "signals", {"signals": len(counts), **counts.drop("signal").sum().row(0, named=True)})
    messages = Corpus.load(workspace.artifacts / "corpus" / "train").messages
    quoted = messages.filter(
        pl.col("text")
        .str.strip_chars()
        .is_in(examples.filter("positive", ~pl.col("is_keyword"))["text"].implode())
    )
    quoted.select(pl.col("author").unique().sort()).write_parquet(folder / "lesson" / "authors.parquet")
    if examples.is_empty():
        return

    sample, words = (
        EncodedLines.load(workspace.artifacts / "encoded"),
        Words.load(workspace.artifacts / "encoded"),
    )
    encoder = _same_encoder(workspace)
    given = examples.filter(~pl.col("is_keyword")).with_columns(
        conversation=pl.lit(None, pl.String), ordinary=False
    )
    lesson = EncodedLines.of(_not_in(sample, given), encoder)
    signals = fit_signals(Teacher(sample + lesson, words), words, examples)

    if len(unread := _not_in(sample + lesson, messages)):
        lesson += EncodedLines.of(_likeliest(signals, unread), encoder)
        signals = fit_signals(Teacher(sample + lesson, words), words, examples)
    lesson.save(folder / "lesson", "examples")
    signals.save(folder / "student")


def _same_encoder(workspace: Workspace) -> Encoder | None:
    encoder, origin = open_encoder(workspace)
    if origin != read_json(workspace.artifacts / "encoded" / "origin.json")["encoder"]:
        raise InputError(
            "The encoder's weights have changed. Run `dvc repro --force --single-item encode`, and train again."
        )
    return encoder


def _not_in(encoded: EncodedLines, lines: pl.DataFrame) -> pl.DataFrame:
    distinct = lines.filter(pl.col("text").str.strip_chars() != "").unique(
        "text", keep="first", maintain_order=True
    )
    return distinct.join(encoded.lines, on="text", how="anti", maintain_order="left")


def _likeliest(signals: Signals, lines: pl.DataFrame) -> pl.DataFrame:
    """Take each signal's likeliest line, then each one's next, and so on."""
    odds = np.vstack(
        list(threaded(lambda part: signals.odds(signals.read(part["text"])), chunks(lines, 50_000)))
    )
    rows = pl.Series(np.argsort(-odds, axis=0, kind="stable")[:LIKELY_TOKENS].ravel()).unique(
        maintain_order=True
    )
    return within(lines[rows], LIKELY_TOKENS).with_columns(ordinary=False)
