"""Expiring chat that arrived longer ago than the retention period, unless it is held."""

import time

from spi.privacy.place import Expiry
from spi.privacy.places import places
from spi.workspace import Workspace


def expire(workspace: Workspace) -> dict[str, int]:
    """Return how many `messages` and `files` went, and how many `cases` lost text.

    The caller holds the inbox lock.
    """
    counts = dict.fromkeys(("messages", "files", "cases"), 0)
    if (days := workspace.settings().review.retention_days) is None:
        return counts
    expiry = Expiry(workspace, time.time() - days * 86400)
    for place in places(workspace):
        place.expire(expiry)
    return counts | expiry.counts
