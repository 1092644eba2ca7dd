"""The words that cases are described in."""

from enum import StrEnum
from typing import Any

OPEN, CONFIRMED, DISMISSED, UNSURE = STATUSES = ("open", "confirmed", "dismissed", "unsure")
VERDICTS = (CONFIRMED, DISMISSED, UNSURE)

# Why a case was opened. A random check is stored, and exported, as a `sample`.
FLAG, WARNING, REPORT, RANDOM_CHECK = "flag", "warning", "report", "sample"

# One case in this many is a random check.
CHECK_EVERY = 10

# Who the audit log says did what no person did.
SYSTEM = "spi"


class VerdictRoute(StrEnum):
    """How a verdict arrived. Only `PAGE` authenticates the reviewer's name."""

    PAGE = "page"
    API = "API"
    CLI = "CLI"


def is_waiting_check(case: Any) -> bool:
    """A random check that has had no verdict.

    It suspects no one, and a reviewer must not know it from a flag.
    """
    return case.origin == RANDOM_CHECK and case.status == OPEN and not case.reopened
