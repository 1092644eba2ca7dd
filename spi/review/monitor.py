"""Comparing what recently arrived, by any route, with the champion's training profile."""

import time
from dataclasses import asdict
from typing import Any

import polars as pl

from spi.evaluation.drift import Signal, ratio_signal
from spi.files import write_json
from spi.scoring.model import Model
from spi.scoring.traffic_profile import compare
from spi.settings import DriftSettings
from spi.store import messages as stored
from spi.store.opening import open_store
from spi.workspace import Workspace

# The latest this many messages are enough to judge by.
SAMPLE = 500_000


def check_drift(workspace: Workspace, model: Model, settings: DriftSettings) -> dict[str, Any]:
    """Write `scores/drift.json` and return it. Too few authors give no verdict on anything but volume."""
    window = settings.window_hours * 3600
    with open_store(workspace).reading() as store:
        arrivals = stored.arrivals(store).with_columns(age=(time.time() - pl.col("arrived")).clip(0) // window)
        first = min(arrivals.filter(age=0)["first"], default=store.last_id("messages") + 1)
        messages = stored.latest(store, first, SAMPLE)
    enough = messages["author"].n_unique() >= settings.min_authors
    signals = _arrival_signal(arrivals, settings) + (compare(model, messages, settings) if enough else [])
    report = {
        "model": model.version,
        "messages": len(messages),
        "enough": enough,
        "drifted": [signal.name for signal in signals if signal.drifted],
        "signals": [asdict(signal) for signal in signals],
    }
    write_json(workspace.scores / "drift.json", report)
    return report


def _arrival_signal(arrivals: pl.DataFrame, settings: DriftSettings) -> list[Signal]:
    """Training data has no rate of arrival, so volume is set against the seven windows before this one."""
    volumes = dict(arrivals.group_by("age").agg(pl.col("messages").sum()).rows())
    earlier = [volumes.get(age, 0) for age in range(1, min(7, int(max(volumes, default=0))) + 1)]
    if not earlier:
        return []
    usual = max(1, sorted(earlier)[len(earlier) // 2])
    return [ratio_signal("messages arriving", usual, volumes.get(0, 0), settings.ratio)]
