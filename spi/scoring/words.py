"""Which words weighed most in a line. Each is scored alone, as written, so this serves every detector."""

import polars as pl

from spi.evaluation.calibration import log_odds
from spi.scoring.model import Model
from spi.scoring.scores import score_alone
from spi.text.folding import SPACED, UNSPACED

PIECE = rf"{SPACED}|[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+|\s+"

# Unknown to every model, so its score is that of a line with nothing in it.
BLANK = "qxzjqxzj"

TOP_WORDS = 5

# A word is shown if it adds at least this to the log-odds.
LEAST = 0.1


def weighed_words(model: Model, texts: pl.Series) -> pl.Series:
    """Cut each text into pieces, each with its `text` and, for the heaviest words, its `weight`."""
    pieces = texts.str.extract_all(PIECE).to_frame("text").with_row_index("row")
    # An empty text keeps its row.
    pieces = pieces.explode("text", empty_as_null=True)
    words = pl.concat([pl.Series("text", [BLANK]), pieces["text"].drop_nulls().unique()]).to_frame()
    odds = log_odds(pl.lit(score_alone(model, words["text"])))
    weights = words.with_columns(weight=odds - odds.first()).filter(pl.col("weight") >= LEAST)
    heaviest = pl.when(pl.col("weight").rank("dense", descending=True).over("row") <= TOP_WORDS).then("weight")
    weighed = pieces.join(weights, on="text", how="left", maintain_order="left").with_columns(heaviest)
    run = pl.struct("row", "weight").rle_id().alias("run")
    runs = weighed.group_by("row", "weight", run, maintain_order=True).agg(pl.col("text").str.join())
    return runs.group_by("row", maintain_order=True).agg(pieces=pl.struct("text", "weight"))["pieces"]
