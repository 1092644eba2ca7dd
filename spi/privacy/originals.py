"""The files that came to the inbox, as a place that holds chat text.

An export cannot be rewritten in its own format, so what is left of one after an erasure is kept as a table.
"""

import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

import polars as pl

from spi.errors import InputError
from spi.files import clear_drafts, delete, new_folder, replacing, scratch
from spi.privacy import unreadable
from spi.privacy.arriving import is_deletable, still_arriving, total_size
from spi.privacy.place import Copy, Expiry, Person, Wanted, collect_fingerprints, find_contacts, rows_by_key
from spi.readers.chats import spooled
from spi.readers.cleaning import clean_rows
from spi.readers.entries import entries
from spi.readers.erased import Erased
from spi.readers.formats import FORMATS
from spi.readers.formats.base import Reading
from spi.readers.spool import Spool
from spi.readers.writing import ESCAPED_FORMULA, as_rows, write_csv
from spi.review.holds import held
from spi.store import tables
from spi.store.opening import open_store
from spi.store.originals import arrived_since, get_pending_erasures, set_pending_erasures
from spi.workspace import Workspace

DONE, REJECTED = "done", "rejected"
REMAINDER, ATTACHMENTS, REASON = ".others.csv", ".attachments", ".reason.txt"

REPLACED = "it is replaced by the others' messages"
KEPT_FOR_A_HOLD = "the attachments of {}, which are kept because someone else in it is on hold"


def inbox_reading(workspace: Workspace, erased: Erased | None = None) -> Reading:
    settings = workspace.settings().inbox
    return Reading(
        columns=settings.columns, dates=settings.dates, silence=settings.silence, erased=erased or {}
    )


@contextmanager
def read_original(path: Path, reading: Reading) -> Iterator[Spool]:
    if not path.name.endswith(REMAINDER):
        with spooled(entries(path), reading, path.name) as spool:
            yield spool
        return
    table = pl.read_csv(path, infer_schema=False, glob=False).with_columns(
        pl.all().str.replace(ESCAPED_FORMULA, "$1")
    )
    endless = {each.source for each in FORMATS.values() if each.endless}
    with scratch() as folder:
        spool = Spool(folder, reading)
        for (source, *export), rows in table.partition_by(
            "source", *["export"] * ("export" in table), as_dict=True
        ).items():
            spool.add(clean_rows(rows, source, reading, source in endless), f"{path.name} {export}")
        yield spool


def every_row(spool: Spool) -> pl.LazyFrame:
    """Return a file's rows, with those that were set aside."""
    return pl.concat([spool.scan(), *(rows.lazy() for rows in spool.reading.set_aside)], how="diagonal")


def people_in(rows: pl.LazyFrame) -> set[str]:
    return set(rows_by_key(rows, lambda key: True))


def note_original(
    workspace: Workspace,
    path: Path,
    authors: Collection[str] | None,
    size: int,
    whole: bool = True,
    arrived: float | None = None,
) -> None:
    """Record who wrote in a file, so that erasure and retention need not read it to know."""
    name = _name(workspace, path)
    with open_store(workspace).writing() as store:
        store.delete(tables.originals, path=name)
        facts = {"arrived": arrived or time.time(), "size": size, "whole": whole}
        store.add(tables.originals, path=name, authors=None if authors is None else sorted(authors), **facts)


def keep_others(
    workspace: Workspace, path: Path, spool: Spool, folder: Path, name: str, without: str | None = None
) -> None:
    """Replace a file by a table of its rows, less those that the spool left out and those by `without`."""
    rows = every_row(spool).filter(pl.col("author").ne_missing(without)).drop("bucket", "endless").collect()
    if without and "to" in rows:
        rows = rows.with_columns(pl.col("to").replace(without, None))
    if "zoned" in rows:
        rows = rows.with_columns(time=pl.when("zoned").then(pl.col("time") + "Z").otherwise("time"))
    authors = people_in(rows.lazy())
    with open_store(workspace).reading() as store:
        known = store.row(tables.originals, path=_name(workspace, path))
        on_hold = authors & set(held(store).people) if spool.passed_over else set()
    arrived = known.arrived if known else path.lstat().st_ctime
    stem = name.removesuffix(REMAINDER)
    if on_hold:
        with new_folder(kept := unused(workspace.inbox / DONE, stem + ATTACHMENTS)) as draft:
            for number, entry in enumerate(spool.passed_over, 1):
                with entry.open() as source, (draft / f"{number}-{entry.path.name}"[-200:]).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        note_original(workspace, kept, on_hold, total_size(kept), arrived=arrived)
    target = path if path == folder / (stem + REMAINDER) else unused(folder, stem + REMAINDER)
    if len(rows):
        with replacing(target) as draft:
            draft.touch(0o600)
            write_csv(as_rows(rows.sort("export", maintain_order=True)), draft)
        if folder != workspace.inbox:
            note_original(workspace, target, authors, total_size(target), arrived=arrived)
    if target != path or rows.is_empty():
        forget(workspace, path)


def forget(workspace: Workspace, path: Path) -> None:
    delete(path)
    path.with_name(path.name + REASON).unlink(missing_ok=True)
    with open_store(workspace).writing() as store:
        store.delete(tables.originals, path=_name(workspace, path))
        store.set_fact("to compact", "yes")


def clear_unreadable(workspace: Workspace, path: Path, erased: Erased) -> None:
    """Take erased people's records out of a file that cannot be read, and their names out of its own."""
    with open_store(workspace).reading() as store:
        unreadable.remove_records(path, erased, held(store).people)
    _rename(workspace, path, erased)


def _rename(workspace: Workspace, path: Path, erased: Erased) -> None:
    name = unreadable.without_names(path.name, erased)
    target = unused(path.parent, name) if name != path.name else path
    if (reason := path.with_name(path.name + REASON)).exists():
        text = unreadable.without_names(reason.read_text("utf-8"), erased)
        reason.unlink()
        target.with_name(target.name + REASON).write_text(text, "utf-8")
    path.rename(target)
    with open_store(workspace).writing() as store:
        changes = {"path": _name(workspace, target), "size": total_size(target)}
        store.update(tables.originals, changes, path=_name(workspace, path))


def unused(folder: Path, name: str) -> Path:
    folder.mkdir(exist_ok=True)
    paths = (folder / (f"{number}-{name}" if number > 1 else name) for number in count(1))
    return next(path for path in paths if not path.exists())


def new_files(workspace: Workspace) -> list[Path]:
    return sorted(
        path
        for path in workspace.inbox.glob("*")
        if path.name not in (DONE, REJECTED) and path.name[0] not in ".~"
    )


@dataclass(frozen=True)
class Originals:
    workspace: Workspace
    _unreached: list[str] = field(default_factory=list)

    def find(self, wanted: Wanted) -> Iterator[Copy]:
        """A file that is still arriving is left alone. The inbox clears it when it takes it in."""
        new = new_files(self.workspace)
        arriving = still_arriving(new, self.workspace.settings().inbox.settle_seconds)
        self._unreached.extend(
            f"{self._place(path)}, which is still arriving: the inbox will clear it" for path in arriving
        )
        known = self._known()
        for path in [
            *(each for each in new if each not in arriving),
            *self._filed(DONE),
            *self._filed(REJECTED),
        ]:
            record = known.get(path)
            if record and record.authors is not None and not any(map(wanted, record.authors)):
                continue
            if record and path.name.endswith(ATTACHMENTS):
                yield Copy(
                    self._place(path),
                    dict.fromkeys(filter(wanted, record.authors), 1),
                    partial(self._from_attachments, path),
                    "it is deleted, unless someone else in it is on hold",
                )
                continue
            copy = self._inspect_file(path, wanted)
            if not is_deletable(path):
                self._unreached.append(f"{self._place(path)}, which this account cannot delete from")
                copy = copy._replace(remove=lambda person: None, effect="it is left as it is")
            yield copy

    def hide_name(self, person: Person) -> None:
        self._forget_missing()
        self._record_pending_erasure(person)
        for path in (*self._filed(DONE), *self._filed(REJECTED)):
            if person.hidden_in(path.name) != path.name:
                _rename(self.workspace, path, person.erased)

    def expire(self, expiry: Expiry) -> None:
        """A file stays whole while anyone in it is on hold, since the store does not have its attachments."""
        self._forget_missing()
        known = self._known()
        for path in self._filed(DONE):
            record = known.get(path)
            if (record.arrived if record else path.lstat().st_ctime) >= expiry.cutoff:
                continue
            if not (record and record.authors is not None) and expiry.held.people:
                try:
                    with read_original(path, inbox_reading(self.workspace)) as spool:
                        is_held = bool(self._held_in(spool))
                except InputError:
                    is_held = True  # It may have been read with other settings, and nothing says who is in it.
            else:
                is_held = bool(record) and not expiry.held.people.keys().isdisjoint(known[path].authors or ())
            if not is_held:
                forget(self.workspace, path)
                expiry.counts["files"] += 1

    def out_of_reach(self, key: str) -> Iterator[str]:
        return iter(self._unreached)

    def _inspect_file(self, path: Path, predicate: Wanted) -> Copy:
        location = self._place(path)
        try:
            with read_original(path, inbox_reading(self.workspace)) as spool:
                table = every_row(spool)
                rows = rows_by_key(table, predicate)
                keeps_attachments = bool(rows and spool.passed_over and self._held_in(spool) - set(rows))
                return Copy(
                    location,
                    rows,
                    partial(self._from_file, path),
                    REPLACED,
                    (KEPT_FOR_A_HOLD.format(location),) if keeps_attachments else (),
                    messages=collect_fingerprints(table, rows),
                    # The store has the conversations of a file that was taken in.
                    contacts=find_contacts(table, rows if path.parent.name != DONE else ()),
                )
        except InputError, PermissionError:
            self._unreached.append(f"{location}, which cannot be read: check it by hand")
            rows = dict.fromkeys(unreadable.named_in(path, predicate), 1)
            effect = "the records that name them are removed"
            return Copy(location, rows, partial(self._from_unreadable, path), effect, unsure=True)

    def _record_pending_erasure(self, person: Person) -> None:
        """A file that is still arriving cannot be hashed, so the inbox will clear it by date."""
        arriving = still_arriving(new_files(self.workspace), self.workspace.settings().inbox.settle_seconds)
        with open_store(self.workspace).writing() as store:
            pending = get_pending_erasures(store)
            for path in arriving:
                pending.setdefault(path.lstat().st_ino, []).append(person.erasure.at)
            set_pending_erasures(store, pending)

    def _from_file(self, path: Path, person: Person) -> None:
        clear_drafts(path.parent)
        with read_original(path, inbox_reading(self.workspace, person.erased)) as spool:
            keep_others(self.workspace, path, spool, path.parent, person.hidden_in(path.name), person.key)

    def _from_unreadable(self, path: Path, person: Person) -> None:
        clear_unreadable(self.workspace, path, person.erased)

    def _from_attachments(self, path: Path, person: Person) -> None:
        record = self._known()[path]
        with open_store(self.workspace).reading() as store:
            others = set(record.authors) & set(held(store).people) - {person.key}
        if others:
            note_original(self.workspace, path, others, record.size, arrived=record.arrived)
        else:
            forget(self.workspace, path)

    def _held_in(self, spool: Spool) -> set[str]:
        with open_store(self.workspace).reading() as store:
            return set(rows_by_key(every_row(spool), held(store).people.__contains__))

    def _forget_missing(self) -> None:
        """The record of a file that someone has deleted would keep its names for ever."""
        with open_store(self.workspace).writing() as store:
            missing = [
                row.path for row in arrived_since(store, 0) if not (self.workspace.inbox / row.path).exists()
            ]
            if store.delete(tables.originals, path=missing):
                store.set_fact("to compact", "yes")

    def _known(self) -> dict:
        """The record of a file that has grown since says nothing of who is in the rest."""
        with open_store(self.workspace).reading() as store:
            records = {self.workspace.inbox / row.path: row for row in store.rows(tables.originals)}
        return {path: row for path, row in records.items() if row.whole and total_size(path) == row.size}

    def _filed(self, folder: str) -> list[Path]:
        return sorted(
            path for path in (self.workspace.inbox / folder).glob("[!.]*") if not path.name.endswith(REASON)
        )

    def _place(self, path: Path) -> str:
        return str(path.relative_to(self.workspace.root))


def _name(workspace: Workspace, path: Path) -> str:
    return path.relative_to(workspace.inbox).as_posix().encode(errors="replace").decode()
