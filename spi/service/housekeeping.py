"""What the service does between requests."""

import threading
import time
from functools import partial

from spi.connectors.webhook import deliver
from spi.files import is_locked
from spi.privacy.erasure import honour_receipts
from spi.privacy.retention import expire
from spi.processes import repeat
from spi.review.intake import intake_for
from spi.review.shadow_runs import run_shadow, shadowed
from spi.service.champion import Champion
from spi.store.opening import open_store
from spi.tracking.registry import Registry
from spi.workspace import Workspace

BACKLOG_SECONDS = 1
EXPIRY_SECONDS = 3600

# With this many conversations on its backlog, a model may not have read the history, and sets no threshold yet.
FEW = 200

# After a shadow run it rests this long, and this many times as long as the run took.
SHADOW_SECONDS, SHADOW_REST = 10, 10


def keep_scoring(workspace: Workspace, champion: Champion, stopped: threading.Event) -> None:
    """Score what no request will: all of history for a new champion, and what a kill left on the backlog."""
    seen: set[int] = set()

    def chore() -> None:
        nonlocal seen
        # The inbox scores its own files, once they are all in.
        if not champion.current or is_locked(workspace.state / "inbox.lock"):
            return
        intake = intake_for(workspace, champion.model)
        before, seen = seen, intake.oldest_waiting(FEW)
        if before and (before <= seen or len(before & seen) > FEW / 2):
            intake.catch_up()
            intake.forget_idle_models()
        elif len(seen) < FEW:
            intake.apply_threshold()

    repeat(chore, BACKLOG_SECONDS, stopped, "Stored messages could not be scored.")


def keep_expiring(workspace: Workspace, champion: Champion, stopped: threading.Event) -> None:
    def chore() -> None:
        honour_receipts(workspace)
        if workspace.settings().review.retention_days:
            with workspace.lock("inbox", quietly=True):
                expire(workspace)

    repeat(chore, EXPIRY_SECONDS, stopped, "Old chat could not be expired.")


def keep_delivering(workspace: Workspace, champion: Champion, stopped: threading.Event) -> None:
    repeat(partial(deliver, workspace), BACKLOG_SECONDS, stopped, "Events could not be delivered.")


def keep_shadowing(workspace: Workspace, champion: Champion, stopped: threading.Event) -> None:
    """A shadow run looks at everyone, so it is done now and then, and only after news."""
    registry, seen = Registry(workspace), None

    def chore() -> None:
        nonlocal seen
        with open_store(workspace).reading() as store:
            state = store.last_id("changes"), shadowed(registry)
        if state != seen and not is_locked(workspace.state / "inbox.lock"):
            started = time.monotonic()
            run_shadow(registry)
            seen = state
            stopped.wait(SHADOW_REST * (time.monotonic() - started))

    repeat(chore, SHADOW_SECONDS, stopped, "The challenger could not score the traffic.")
