"""Preparing a case for its page."""

from itertools import groupby
from typing import Any

import polars as pl

from spi.review.terms import OPEN, RANDOM_CHECK
from spi.scoring.model import Model
from spi.scoring.words import weighed_words

Facts = dict[str, Any]

# Lines further than this from the evidence are folded away.
CONTEXT = 3


def is_blind(case: Facts, has_checks: bool) -> bool:
    """Whether a case could be a random check.

    If only checks had their scores hidden, that would give them away.
    """
    could_be_check = (has_checks and not case["reported"]) or case["origin"] == RANDOM_CHECK
    return could_be_check and case["status"] == OPEN and not case["reopened"]


def blinded(case: Facts, has_checks: bool) -> Facts:
    """Return a case without what would tell a random check from a flag, until it has had a verdict."""
    if not is_blind(case, has_checks):
        return case | {"blind": False}
    hidden: Facts = {
        "blind": True,
        "origin": None,
        "shadow": None,
        "score": None,
        "protect": [each["author"] for each in case["counterparts"]],
        # A check opens at the same time as a flag.
        "opened": _truncate_to_day(case["opened"]),
        "waiting_since": _truncate_to_day(case["waiting_since"]),
    }
    hidden |= {name: None for name in ("rise", "holds_conversations") if name in case}
    if "conversations" in case:
        hidden["conversations"] = [
            each | {"lines": [line | {"score": None} for line in each["lines"]]}
            for each in case["conversations"]
        ]
    if "signals" in case:
        hidden["signals"] = [each | {"score": None} for each in case["signals"]]
    if "decisions" in case:
        hidden["decisions"] = [each | {"score": None} for each in case["decisions"]]
    if "audit" in case:
        hidden["audit"] = [
            each | {"action": each["action"].partition(":")[0], "at": _truncate_to_day(each["at"])}
            for each in case["audit"]
            if not each["action"].startswith("rescore")
        ]
    return case | hidden


def curve(case: Facts, has_checks: bool) -> list[tuple[int, float]]:
    """The score by messages written. While a case is blind, it is a share of its own highest."""
    highest = max((score for _, score in case["rise"]), default=0) if is_blind(case, has_checks) else 1
    return [(written, score / (highest or 1)) for written, score in case["rise"]]


def mark_words(case: Facts, model: Model | None) -> None:
    """Give each evidence line `pieces`: each wording, cut around the words that weighed most."""
    conversations = [*case["conversations"], *case["later_conversations"]]
    lines = [line for each in conversations for line in each["lines"] if line["evidence"]]
    if model and lines:
        texts = [text for line in lines for text in (line["text"], *line["edits"])]
        weighed = iter(weighed_words(model, pl.Series(texts, dtype=pl.String)).to_list())
        for line in lines:
            line["pieces"] = [next(weighed) for _ in range(1 + len(line["edits"]))]


def folds(lines: list[Facts]) -> list[tuple[bool, list[Facts]]]:
    """Cut a conversation into runs of lines, each with whether it is near the evidence."""
    peaks = [at for at, line in enumerate(lines) if line["evidence"] or line["signals"] or line["example_of"]]
    runs = groupby(enumerate(lines), lambda place: any(abs(place[0] - peak) <= CONTEXT for peak in peaks))
    return [(near, [line for _, line in run]) for near, run in runs]


def _truncate_to_day(timestamp: str) -> str:
    return timestamp.partition("T")[0]
