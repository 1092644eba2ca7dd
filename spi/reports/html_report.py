"""`report.html`: each flagged author with their top lines in context."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from spi.detectors.signals.student import SHOWN
from spi.readers.messages import id_of
from spi.readers.writing import as_given
from spi.scoring.counterparts import GUESS, TOP_LINES
from spi.scoring.model import Model
from spi.scoring.scores import Scores, signal_scores
from spi.scoring.words import weighed_words

MAX_CASES = 500
CONTEXT = 2


def render_report(scores: Scores, counterparts: pl.DataFrame, model: Model, totals: Mapping[str, int]) -> str:
    """`scores` need only be those around the flagged authors."""
    pages = Environment(loader=PackageLoader("spi.reports", "."), autoescape=True, undefined=StrictUndefined)
    shown = cases(scores, counterparts, model) if totals["flagged"] else []
    return pages.get_template("report.html").render(model=model, cases=shown, person=_person, **totals)


def cases(scores: Scores, counterparts: pl.DataFrame, model: Model) -> list[dict[str, Any]]:
    """Return the top flagged authors, each with `excerpts` and the counterparts to `protect`."""
    authors = scores.authors.filter("flagged").head(MAX_CASES)
    lines = scores.lines.with_row_index("row").with_columns(pl.col("row").cast(pl.Int64))
    marks = [pl.format("Sent: {}", "attachment")] * ("attachment" in lines)
    marks += [pl.when(name).then(pl.lit(name.capitalize())) for name in ("edited", "deleted") if name in lines]
    lines = lines.with_columns(marks=pl.concat_list(pl.lit(None, pl.String), *marks).list.drop_nulls())
    own = lines.join(authors, on="author", how="semi", maintain_order="left").drop_nulls("score")
    top = own.filter(pl.col("score").rank("ordinal", descending=True).over("author") <= TOP_LINES)
    shown = _signals_shown(own)
    # Of each signal, the first line and the strongest are given too.
    place = pl.int_range(pl.len())
    telling = shown.filter(((place == 0) | (place == pl.col("strength").arg_max())).over("author", "signal"))
    peaks = own.filter(pl.col("row").is_in(pl.concat([top["row"], telling["row"]]).implode()))
    tags = shown.group_by("row", case="author").agg(signals="signal")
    words = top.select("row", case="author").with_columns(weighed_words(model, top["text"]))
    around = pl.int_ranges(pl.col("row") - CONTEXT, pl.col("row") + CONTEXT + 1)
    excerpts = (
        peaks.select("conversation", case="author", row=around, peak="score")
        .explode("row")
        .group_by("case", "conversation", "row")
        .agg(pl.col("peak").max())
        .join(lines, on=["conversation", "row"])
        .join(words, on=["row", "case"], how="left")
        .join(tags, on=["row", "case"], how="left")
        .sort("row")
        .with_columns(
            own=pl.col("author") == pl.col("case"),
            gap=(pl.col("row").diff().over("case", "conversation") > 1).fill_null(False),
        )
        .drop("to", strict=False)
        .pipe(as_given)
        .group_by("case", "conversation", maintain_order=True)
        .agg(
            pl.col("peak").max(),
            lines=pl.struct("line", "author", "text", "score", "own", "pieces", "signals", "marks", "gap"),
        )
        .sort("peak", descending=True, maintain_order=True)
        .group_by(author="case", maintain_order=True)
        .agg(excerpts=pl.struct("conversation", "lines"))
    )
    named = pl.struct(id_of(pl.col("counterpart")), "flagged_too", guess=pl.col("basis") == GUESS)
    protect = counterparts.group_by("author").agg(protect=named)
    counted = shown.group_by("author", "signal", maintain_order=True).len()
    in_order = counted.group_by("author").agg(signals=pl.struct("signal", "len"))
    for table in (excerpts, protect, in_order):
        authors = authors.join(table, on="author", how="left", maintain_order="left")
    return as_given(authors).to_dicts()


def _signals_shown(lines: pl.DataFrame) -> pl.DataFrame:
    """Return each `row` and `author` with each `signal` that it shows and its `strength`, in order of time."""
    scores = signal_scores(lines)
    rows, columns = np.nonzero(scores.to_numpy() >= SHOWN)
    start = pl.col("time").filter(pl.col("time").str.contains(r"^\d{4}-")).min().over("conversation")
    shown = lines.select("row", "author", start=start)[rows].with_columns(
        signal=pl.Series(scores.columns, dtype=pl.String).gather(columns),
        strength=scores.to_numpy()[rows, columns],
    )
    return shown.sort("start", "row", -pl.col("strength"))


def _person(source: str, author: str) -> str:
    """Erasure finds a person's parts of the page by this. It is hex, since parsers alter some characters."""
    return f"{source}:{author}".encode().hex()
