"""Taking files from the inbox into the store. A file is moved only after its messages are stored."""

import json
import time
from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spi.errors import InputError, SpiError, TransientError, scrubbed
from spi.privacy import originals, unreadable
from spi.privacy.arriving import is_deletable, may_end_mid_line, stamps, still_arriving, total_size
from spi.privacy.originals import DONE, REASON, REJECTED, note_original, unused
from spi.privacy.stored import every_erasure
from spi.readers.erased import Erased
from spi.readers.spool import Spool
from spi.review.intake import store_file
from spi.store import events
from spi.store.database import Database
from spi.store.opening import open_store
from spi.store.originals import arrived_since, get_pending_erasures, set_pending_erasures
from spi.workspace import Workspace

# A file that was moved away is watched this long for a writer that still has it open.
WATCHED_SECONDS = 7 * 86_400

# A last line without its end is read once the file has not grown for this long.
LAST_LINE_SECONDS = 3600


# Why an entry stays in the inbox, with the remedy. These reach the webhook, so they name no file.
NOT_DELETABLE = (
    "a directory that spi's account cannot move, expire or erase from, and may not be able to read. "
    "Give that account read and write access to all of it"
)
AMBIGUOUS_DATES = (
    "a table whose dates fit more than one order. It was not read. "
    "Set inbox.dates in params.yaml to day-first, month-first or year-first"
)

BLOCKED_FACT = "blocked inbox entries"


@dataclass
class InboxStats:
    """`blocked` counts by cause the entries that stay in the inbox until the operator acts."""

    read: int = 0
    rejected: int = 0
    waiting: int = 0
    new_messages: int = 0
    guessed_dates: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    blocked: Counter[str] = field(default_factory=Counter)


def take_in(workspace: Workspace) -> dict[str, Any]:
    """Return the fields of `InboxStats`. The caller holds the inbox lock."""
    stats, database = InboxStats(), open_store(workspace)
    with database.reading() as store:
        recent = {
            workspace.inbox / row.path: row for row in arrived_since(store, time.time() - WATCHED_SECONDS)
        }
        pending = get_pending_erasures(store)
    erased = every_erasure(workspace)
    again = {
        path: row for path, row in recent.items() if path.parent != workspace.inbox and _has_more(path, row)
    }
    paths = [*again, *originals.new_files(workspace)]
    arriving = still_arriving(paths, workspace.settings().inbox.settle_seconds)
    for path in paths:
        if path in arriving:
            stats.waiting += 1
            continue
        if not is_deletable(path):
            stats.blocked[NOT_DELETABLE] += 1
            if path in recent and all(changed < recent[path].arrived for _, changed in stamps(path).values()):
                continue
        stalled = path in again and again[path].size == total_size(path)
        erasure_times = pending.get(path.lstat().st_ino, []) if pending else []
        _take(workspace, path, _drop_tombstones(erased, erasure_times), stats, trust_last_line=stalled)
    if pending:
        inodes = {path.lstat().st_ino for path in originals.new_files(workspace)}
        with database.writing() as store:
            set_pending_erasures(store, {inode: pending[inode] for inode in inodes & pending.keys()})
    _emit_blocked_events(database, stats.blocked)
    return vars(stats) | {"skipped": dict(+stats.skipped), "blocked": dict(stats.blocked)}


def _drop_tombstones(erased: Erased, erasure_times: Collection[str]) -> Erased:
    """Make the erasures at `erasure_times` go by date alone."""
    if not erasure_times:
        return erased
    return {
        person_digest: [
            erasure._replace(tombstone=None) if erasure.at in erasure_times else erasure for erasure in erasures
        ]
        for person_digest, erasures in erased.items()
    }


def _emit_blocked_events(database: Database, blocked: Counter[str]) -> None:
    """Emit an event for each cause that blocks more entries than in the last run."""
    with database.reading() as store:
        previous = Counter(json.loads(store.fact(BLOCKED_FACT) or "{}"))
    if blocked != previous:
        with database.writing() as store:
            store.set_fact(BLOCKED_FACT, json.dumps(blocked))
            for cause in blocked - previous:
                events.emit(store, "blocked", text=f"The inbox has {cause}.", count=blocked[cause])


def _has_more(path: Path, record: Any) -> bool:
    """A writer that we cannot see goes on writing to a file after it has been moved."""
    due = not record.whole and time.time() - record.arrived > LAST_LINE_SECONDS
    return path.exists() and (due or total_size(path) != record.size)


def _take(workspace: Workspace, path: Path, erased: Erased, stats: InboxStats, trust_last_line: bool) -> None:
    start_time = time.time()
    before, size = stamps(path), total_size(path)
    reading = originals.inbox_reading(workspace, erased)
    with ExitStack() as stack:
        try:
            with scrubbed():
                spool = stack.enter_context(originals.read_original(path, reading))
                spool.check()
                whole = trust_last_line or not may_end_mid_line(path)
        except TransientError:
            raise
        except SpiError as error:
            cause = error.__context__
            if (
                isinstance(cause, OSError)
                and not isinstance(cause, PermissionError)
                and not isinstance(error, InputError)
            ):
                raise  # A full disk, say, is no fault of the file.
            if stamps(path) != before:
                stats.waiting += 1
            elif is_deletable(path):
                _reject(workspace, path, str(error), erased)
                stats.rejected += 1
            return
        if stamps(path) != before:
            stats.waiting += 1
            return
        if reading.has_undecidable_dates:
            stats.blocked[AMBIGUOUS_DATES] += 1
            return
        if not whole:
            spool.drop_last_row()
        new, _ = store_file(open_store(workspace), spool)
        if is_deletable(path):
            _file_away(workspace, path, spool, size, whole)
        else:
            note_original(workspace, path, None, size, arrived=start_time)
    stats.read += 1
    stats.new_messages += new
    stats.guessed_dates += reading.has_guessed_dates
    stats.skipped.update(reading.skipped + Counter({"messages already read": spool.rows - new}))


def _file_away(workspace: Workspace, path: Path, spool: Spool, size: int, whole: bool) -> None:
    """An export that repeats an erased person's messages is not kept as it came."""
    done, name = workspace.inbox / DONE, unreadable.without_names(path.name, spool.reading.erased)
    if spool.reading.erased_authors and whole:
        originals.keep_others(workspace, path, spool, done, name)
        return
    target = path if path.parent == done else unused(done, name)
    note_original(workspace, target, originals.people_in(originals.every_row(spool)), size, whole)
    path.rename(target)
    path.with_name(path.name + REASON).unlink(missing_ok=True)


def _reject(workspace: Workspace, path: Path, reason: str, erased: Erased) -> None:
    rejected = workspace.inbox / REJECTED
    target = path if path.parent == rejected else unused(rejected, path.name)
    target.with_name(target.name + REASON).write_text(f"{reason}\n", encoding="utf-8", errors="replace")
    note_original(workspace, target, None, total_size(path))
    path.rename(target)
    if erased:
        originals.clear_unreadable(workspace, target, erased)
