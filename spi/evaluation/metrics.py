"""Metrics of the rare class, over a table with `positive` and `score`. A null score ranks last."""

import polars as pl


def f_score(hits: float, flagged: float, positives: float, beta: float) -> float:
    return (1 + beta**2) * hits / (beta**2 * positives + flagged) if hits else 0.0


def curve(judged: pl.DataFrame) -> pl.DataFrame:
    """Return what each distinct score gives as a threshold, highest first."""
    positives = max(1, int(judged["positive"].sum()))
    hits, flagged = pl.col("hits"), pl.col("flagged")
    return (
        judged.group_by(threshold="score")
        .agg(hits=pl.col("positive").sum(), flagged=pl.len())
        .sort("threshold", descending=True, nulls_last=True)
        .with_columns(hits.cum_sum(), flagged.cum_sum())
        .with_columns(
            precision=hits / flagged, recall=hits / positives, f05=1.25 * hits / (0.25 * positives + flagged)
        )
    )


def average_precision(judged: pl.DataFrame) -> float:
    gain = pl.col("recall") - pl.col("recall").shift(fill_value=0)
    return float(curve(judged).select((gain * pl.col("precision")).sum()).item())


def summary(judged: pl.DataFrame) -> dict[str, float]:
    """Measure a table that also has `flagged`."""
    hits, flagged, positives = judged.select(
        hits=(pl.col("flagged") & pl.col("positive")).sum(),
        flagged=pl.col("flagged").sum(),
        positives=pl.col("positive").sum(),
    ).row(0)
    return {
        "precision": hits / flagged if flagged else 0.0,
        "recall": hits / positives if positives else 0.0,
        "f05": f_score(hits, flagged, positives, 0.5),
        "f1": f_score(hits, flagged, positives, 1),
        "average_precision": average_precision(judged),
        "hits": hits,
        "flagged": flagged,
        "positives": positives,
        "total": len(judged),
    }


def precision_recall(judged: pl.DataFrame) -> pl.DataFrame:
    """Return the points of the curve where recall rises."""
    return curve(judged).unique("recall", keep="first", maintain_order=True).select("recall", "precision")


def recall_by_volume(judged: pl.DataFrame) -> dict[str, dict[str, float]]:
    """Split the positives of a table by how many `messages` they wrote."""
    bands = {"1-2": (1, 2), "3-5": (3, 5), "6-20": (6, 20), "21-100": (21, 100), "over_100": (101, 2**31)}
    found = {
        name: judged.filter("positive", pl.col("messages").is_between(*band)) for name, band in bands.items()
    }
    return {
        name: {"positives": len(band), "recall": len(band.filter("flagged")) / len(band)}
        for name, band in found.items()
        if len(band)
    }
