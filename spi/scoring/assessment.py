"""A model set against labels, with the baselines beside it."""

from typing import Any, NamedTuple

import polars as pl

from spi.datasets.corpus import Corpus
from spi.datasets.enough_labels import FEWEST_TESTED, has_labels
from spi.detectors.baselines import Baselines
from spi.evaluation.bootstrap import intervals
from spi.evaluation.calibration import reliability
from spi.evaluation.early_warning import latency_figures
from spi.evaluation.metrics import f_score, precision_recall, recall_by_volume, summary
from spi.evaluation.prevalence import at_prevalence
from spi.scoring.model import Model
from spi.scoring.replay import BUDGET, replay
from spi.scoring.scores import Scores, flagged_lines, score


class Assessment(NamedTuple):
    figures: dict[str, Any]
    plots: dict[str, pl.DataFrame]
    warnings: pl.DataFrame


def assess(model: Model, corpus: Corpus, prevalence: float, replay_budget: float = BUDGET) -> Assessment:
    """Every labelled author counts, readable or not. Unknown authors are left out."""
    scores, labels = score(model, corpus.messages), corpus.conversation_labels()
    authors = scores.authors.join(corpus.labels, on="author", maintain_order="left")
    baselines = {
        name: table.join(corpus.labels, on="author", maintain_order="left")
        for name, table in Baselines.load(model.folder / "baselines").score(corpus.messages).items()
    }
    warnings = replay(model, scores, labels, replay_budget)
    squared_error = (pl.col("score").fill_null(0) - pl.col("positive")) ** 2
    figures = {
        "authors": summary(authors),
        "conversations": summary(scores.conversations.join(labels, on="conversation")),
        "intervals": intervals(authors) if has_labels(corpus, FEWEST_TESTED) else {},
        "baselines": {name: summary(table) for name, table in baselines.items()},
        "brier_score": authors.select(squared_error.mean()).item(),
        "by_messages": recall_by_volume(authors),
        "at_prevalence": at_prevalence(summary(authors), prevalence),
        "early_warning": latency_figures(warnings) | {"replayed_share": len(warnings) / max(1, len(labels))},
    }
    if len(corpus.marked):
        figures["lines"] = _line_figures(model, scores, corpus)
    bands = [{"messages": band, "recall": found["recall"]} for band, found in figures["by_messages"].items()]
    plots = {
        "precision_recall": _curves({"model": authors, **baselines}),
        "test_calibration": reliability(authors).drop("authors"),
        "recall_by_messages": pl.DataFrame(bands),
    }
    return Assessment(figures, plots, warnings)


def _line_figures(model: Model, scores: Scores, corpus: Corpus) -> dict[str, float | None]:
    """PAN's second problem, and how often a rightly flagged author's top line is a marked one."""
    marked = corpus.marked.with_columns(marked=True)
    lines = flagged_lines(model, scores).join(
        marked, on=["conversation", "line"], how="left", maintain_order="left"
    )
    lines = lines.with_columns(pl.col("marked").fill_null(False))
    hits, picked = lines.filter("flagged", "marked").height, lines.filter("flagged").height
    right = lines.filter(pl.col("author").is_in(corpus.positives.implode()))
    top = right.group_by("author").agg(pl.col("marked").get(pl.col("score").arg_max()))
    return {
        "precision": hits / max(1, picked),
        "recall": hits / len(marked),
        "f3": f_score(hits, picked, len(marked), 3),
        "every_line_f3": f_score(lines.filter("marked").height, len(lines), len(marked), 3),
        "top_line_marked": top.select(pl.col("marked").mean()).item(),
    }


def _curves(rankings: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Return each ranking's precision at the same steps of recall."""
    steps = pl.DataFrame({"recall": [step / 100 for step in range(1, 101)]})
    return steps.with_columns(
        steps.join_asof(precision_recall(judged), on="recall", strategy="forward")["precision"].alias(name)
        for name, judged in rankings.items()
    )
