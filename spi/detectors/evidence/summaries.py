"""A few rows that stand for all of an author's traces, so that a long history costs no more than a short one.

A score needs only an author's top few contributions by topic, by line and by voice, and how many contributions
and lines they have. A summary keeps those contributions and some spare ones. One more row stands for the rest:
it counts them, and has their highest values. A contribution is replaced when its conversation grows. If that
uses up the spares, the rest row would reach the top few, so the summary is made again from every trace.

All of this is on NumPy records, which cost a fraction of a table's time when they are few.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from spi.detectors.evidence.pooling import (
    Contributions,
    Pooling,
    as_records,
    contribution_record,
    line_parts,
    log_odds,
    part_odds,
    worst_first,
)
from spi.detectors.protocol import Outlook
from spi.models.counting import ABSENT, TOP

# The conversation of the row that stands for the rest.
REST = -1

# How many contributions are kept by topic and by line, and by voice.
KEPT, KEPT_BY_VOICE = 2 * TOP, TOP

# A value under any real one. As a role, it sorts the rest row after a real contribution with an equal topic.
LOWEST = -1e9


@dataclass(frozen=True)
class EvidenceSummariser:
    """Meets `Summariser`, with the detector's weights for pooling."""

    pooling: Pooling
    blend: Mapping[str, float]

    @property
    def record(self) -> np.dtype:
        return contribution_record(line_parts(self.blend))

    def records(self, traces: pl.DataFrame) -> np.ndarray:
        return as_records(traces, traces["conversation"].to_numpy(), traces["author"].to_numpy())

    def traces(self, records: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame(
            {
                name: np.ascontiguousarray(records[name])
                for name in self.record.names or ()
                if name != "contributions"
            }
        )

    def summarise(self, summaries: np.ndarray, removed: np.ndarray, added: np.ndarray) -> np.ndarray:
        is_rest, replaced = (
            summaries["conversation"] == REST,
            np.isin(summaries["conversation"], removed["conversation"]),
        )
        contributions = _joined(summaries[~is_rest & ~replaced], added)
        by_topic = _rank(contributions["author"], worst_first(contributions, contributions["author"])) < KEPT
        by_voice = (
            _rank(contributions["author"], np.lexsort((-contributions["voice"], contributions["author"])))
            < KEPT_BY_VOICE
        )
        kept = by_topic | by_voice
        for part in line_parts(self.blend):
            kept |= (
                _rank(
                    contributions["author"], np.lexsort((-contributions[part][:, 0], contributions["author"]))
                )
                < KEPT
            )

        among_rest = removed[~_is_among(removed, summaries[replaced])]
        among_rest["len"] *= -1
        among_rest["contributions"] *= -1
        updated = _joined(
            contributions[kept], _as_rest(_joined(summaries[is_rest], contributions[~kept], among_rest))
        )
        return updated[np.argsort(updated["author"], kind="stable")]

    def incomplete(self, summaries: np.ndarray) -> np.ndarray:
        is_rest = summaries["conversation"] == REST
        rest = summaries[is_rest]
        contributions = summaries[~is_rest & np.isin(summaries["author"], rest["author"])]
        author = np.searchsorted(rest["author"], contributions["author"])

        def count(at_least_as_high: np.ndarray) -> np.ndarray:
            return np.bincount(author, at_least_as_high, len(rest))

        topics = count(contributions["topic"] >= rest["topic"][author])
        lines = np.min(
            [count((contributions[part] >= rest[part][author, :1]).sum(1)) for part in line_parts(self.blend)],
            0,
        )
        voices = count(contributions["voice"] >= rest["voice"][author])
        return rest["author"][(topics < TOP) | (lines < TOP) | (voices < 1)]

    def decisive(self, summaries: np.ndarray) -> np.ndarray:
        ordered = summaries[worst_first(summaries, summaries["author"])]
        return ordered[np.unique(ordered["author"], return_index=True)[1]]

    def beside(self, decisive: np.ndarray, traces: np.ndarray) -> np.ndarray:
        return traces[np.isin(_passage(traces), _passage(decisive))]

    def pool(self, summaries: np.ndarray, beside: np.ndarray) -> Outlook:
        # A contribution that its author's summary has only among the rest still shows who was in the passage.
        present = beside[~_is_among(beside, summaries)]
        present["len"] = present["contributions"] = 0
        rows = _joined(summaries, present)
        contributions = Contributions(rows, rows["author"])
        odds = part_odds(contributions, self.pooling)
        score = np.sum([odds[part] * self.blend[part] for part in odds], axis=0) + self.blend["bias"]
        headroom = (log_odds(contributions.worst_topic) - odds["context"]) * self.blend["context"]
        worst = contributions.rows[contributions.worst]
        return Outlook(worst["author"], score, worst["conversation"], contributions.lead(), score + headroom)


def _joined(*parts: np.ndarray) -> np.ndarray:
    """NumPy's own `concatenate` would compare the records' fields, which takes longer than copying them."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), parts[0].dtype)


def _passage(contributions: np.ndarray) -> np.ndarray:
    return contributions["conversation"] * 2**16 + contributions["part"]


def _is_among(contributions: np.ndarray, others: np.ndarray) -> np.ndarray:
    passage = np.unique(np.append(_passage(contributions), _passage(others)), return_inverse=True)[1]
    contribution = np.append(contributions["author"], others["author"]) * len(passage) + passage
    return np.isin(contribution[: len(contributions)], contribution[len(contributions) :])


def _rank(authors: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Rank each author's rows from 0, given an order that groups them by author."""
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(authors[order], authors[order])
    return ranks


def _as_rest(rows: np.ndarray) -> np.ndarray:
    authors, author = np.unique(rows["author"], return_inverse=True)
    rest = np.zeros(len(authors), rows.dtype)
    rest["author"], rest["conversation"] = authors, REST
    rest["topic"] = rest["role"] = rest["voice"] = LOWEST
    for name in ("len", "contributions"):
        rest[name] = np.bincount(author, rows[name])
    for name in ("topic", "voice"):
        np.maximum.at(rest[name], author, rows[name])
    for part in line_parts(rows.dtype.names):
        rest[part] = ABSENT
        np.maximum.at(rest[part][:, 0], author, rows[part][:, 0])
    return rest[rest["contributions"] > 0]
