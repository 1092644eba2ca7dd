"""Early warnings on the live route."""

from dataclasses import replace

import polars as pl

from spi.evaluation.early_warning import NEEDED, RECENT, first_warnings
from spi.review.scorebook import Scorebook, as_frame
from spi.scoring.model import Model
from spi.scoring.replay import classify_windows, spoken
from spi.store import tables
from spi.store.ingest import Ingested

# Windows cost many times more than the conversation, so they are read only once that scores at least this
# share of its threshold.
WORTH_A_LOOK = 0.05


def new_warnings(book: Scorebook, ingested: Ingested) -> set[int]:
    """Return the conversations that warn for the first time, at one of their new messages."""
    new = sorted((each.position, each.conversation) for batch in ingested.new.values() for each in batch)
    first_new = {conversation: position for position, conversation in reversed(new)}
    # Another process may have scored them first.
    if unscored := set(first_new) - set(book.line_scores):
        book.examine(unscored)
    bar = WORTH_A_LOOK * _warning_model(book).card.conversations.threshold
    near = [number for number in first_new if book.conversation_scores.get(number, (0,))[0] >= bar]
    unwarned = [
        row.id
        for row in book.store.rows(tables.conversations, id=near)
        if not row.warned and row.size >= NEEDED
    ]
    if not unwarned:
        return set()
    lines = (
        spoken(as_frame(book.messages(unwarned)))
        .with_row_index("row")
        .with_columns(pl.col("row").cast(pl.Int64))
    )
    start = pl.col("conversation").replace_strict({str(number): first_new[number] for number in unwarned})
    first = pl.col("message").filter(pl.col("line") >= start).min().over("conversation")
    ends = lines.filter(pl.col("message") > first - RECENT)
    ends = ends.select("conversation", "message", "row", flagged=pl.lit(None, pl.Boolean))

    # Neighbouring windows are nearly the same text, and a run long enough to warn has a probe in it.
    is_probe = (pl.col("message").max().over("conversation") - pl.col("message")) % NEEDED == 0
    results = _classified(book, lines, ends, is_probe)
    near_a_hit = (
        pl.col("flagged").fill_null(False).cast(pl.Int8).rolling_max(2 * RECENT - 1, min_samples=1, center=True)
    )
    pending = (near_a_hit.over("conversation") == 1) & pl.col("flagged").is_null()
    # A conversation that warns at all mostly does so soon, and is then read no further.
    warned = pl.lit(False)
    for at_most in (2 * RECENT, len(results)):
        results = _classified(
            book, lines, results, pending & ~warned & (pending.cum_sum().over("conversation") <= at_most)
        )
        found = first_warnings(results.with_columns(pl.col("flagged").fill_null(False)))["conversation"]
        warned = pl.col("conversation").is_in(found.implode())
    return set(map(int, found))


def _classified(book: Scorebook, lines: pl.DataFrame, ends: pl.DataFrame, chosen: pl.Expr) -> pl.DataFrame:
    """Fill in `flagged` for the windows that end at the chosen rows."""
    if (places := ends.select(chosen.arg_true()).to_series()).is_empty():
        return ends
    return ends.with_columns(
        ends["flagged"].scatter(places, classify_windows(_warning_model(book), lines, ends[places]))
    )


def _warning_model(book: Scorebook) -> Model:
    """A window must reach a threshold that was set for authors, as well as its own."""
    card = book.model.card
    threshold = max(card.conversations.threshold, card.authors.threshold * book.model.threshold_is_set)
    return replace(
        book.model, card=replace(card, conversations=replace(card.conversations, threshold=threshold))
    )
