"""Erasing one person: find every copy, refuse if they are on hold, remove, and leave a receipt."""

import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from spi.errors import InputError, SpiError, scrubbed
from spi.files import clear_drafts, clear_scratch, clear_staging_directories, read_json, write_json
from spi.privacy import stored
from spi.privacy.derived import record_data
from spi.privacy.examples import Examples, remove_erased_examples
from spi.privacy.place import Copy, Person, Place, Wanted
from spi.privacy.places import places
from spi.processes import user_name
from spi.readers import erased
from spi.readers.erased import Erasure, digest
from spi.readers.tombstones import Fingerprint, Tombstone, get_or_create_key, list_fingerprints, read_key
from spi.review.holds import why_held
from spi.store import messages, people
from spi.store.opening import open_store
from spi.store.transaction import Store
from spi.tracking.lineage import trained_on
from spi.workspace import Workspace

ALWAYS_OUT_OF_REACH = (
    "backups, which `spi restore` clears by this receipt",
    "the files that were scored, results that were moved, and shards on other stores",
)


@dataclass(frozen=True)
class Plan:
    key: str
    copies: list[Copy]
    models: list[int]
    out_of_reach: list[str]

    def removed(self) -> list[dict[str, Any]]:
        return [
            {"place": copy.place, "rows": copy.rows[self.key], "effect": copy.effect} for copy in self.copies
        ]


def known_keys(workspace: Workspace, name: str, source: str | None) -> set[str]:
    """Return the keys with this id: those in the store or, if it has none, those anywhere."""
    keys = _keys(_find([stored.StoredMessages(workspace)], _with_id(name)))
    if any(source in (None, key.partition(":")[0]) for key in keys):
        return keys
    with _locked(workspace):
        return _keys(_find(places(workspace), _with_id(name)))


def choose(keys: set[str], name: str, source: str | None) -> str:
    chosen = sorted(key for key in keys if source in (None, key.partition(":")[0]))
    if not chosen:
        raise InputError(f"Nothing in this workspace is by {name}. Give the id as authors.csv shows it.")
    if len(chosen) > 1:
        sources = ", ".join(key.partition(":")[0] for key in chosen)
        raise InputError(f"There is a {name} in each of these sources: {sources}. Choose one with --source.")
    return chosen[0]


def plan(workspace: Workspace, name: str, source: str | None) -> Plan:
    with _locked(workspace):
        return _plan(workspace, name, source)


def erase(workspace: Workspace, name: str, source: str | None = None) -> Path:
    """Return the receipt. It is written first, so that nothing of theirs can arrive behind the erasure."""
    with _locked(workspace):
        found, database = _plan(workspace, name, source), open_store(workspace)
        path = (
            workspace.erasures
            / f"{max((int(each.stem) for each in _receipts(workspace)), default=0) + 1:05}.json"
        )
        with database.scoring_turn(), database.writing() as store:
            _refuse_held(store, found.key, found.copies)
            number = people.numbers_of(store, [found.key]).get(found.key, 0)
            # Read under the write lock, since the live route may have added some since the plan.
            stored_messages = list_fingerprints(messages.read_messages_involving(store, number))
            person = Person.now(
                found.key,
                messages.last_time_of(store, number),
                messages.names_of(store, number),
                _build_tombstone(workspace, found, stored_messages),
            )
            receipt = {
                "format": erased.FORMAT,
                "person": digest(found.key),
                **person.erasure.to_receipt(),
                "source": found.key.partition(":")[0],
                "by": user_name(),
                "removed": [row | {"place": person.hidden_in(row["place"])} for row in found.removed()],
                "models_trained_on_them": found.models,
                "out_of_reach": list(map(person.hidden_in, found.out_of_reach)),
            }
            write_json(path, receipt | {"complete": False})
            stored.remove(store, person)
            store.record(user_name(), f"erase: receipt {path.stem}")
        _remove(workspace, found.copies, {found.key: person})
        write_json(path, receipt | {"complete": True})
    return path


def honour_receipts(workspace: Workspace, everywhere: bool = False, insist: bool = False) -> list[Path]:
    """Finish erasures that were cut short, and repeat those that the store has not had. Return their receipts.

    An old store may be put back by hand. With `everywhere`, the whole workspace is as old as its store.
    Unless we `insist`, a file that cannot be cleared is reported, and does not stop the review.
    """
    if not _outstanding(workspace):
        return []
    with _locked(workspace):
        outstanding = _outstanding(workspace)
        for path, receipt in outstanding.items():
            wanted = _with_digest(receipt["person"])
            erasure = Erasure.from_receipt(receipt, read_key(workspace))
            is_store_only = receipt["complete"] and not everywhere
            in_store = stored.StoredMessages(workspace)
            keys = _keys(_find([in_store], wanted))
            # Only their stored messages show which examples are theirs.
            example_copies = [] if is_store_only else _find([Examples(workspace)], wanted)
            for key in keys:
                in_store.erase(Person(key, erasure))
            with open_store(workspace).writing() as store:
                people.add_erasure(store, receipt["person"], erasure)
            if is_store_only:
                stored.compact(workspace, thoroughly=bool(keys))
                continue
            try:
                with scrubbed():
                    if erasure.tombstone:
                        remove_erased_examples(workspace, erasure.tombstone)
                    copies = [*example_copies, *_find(places(workspace), wanted)]
                    _remove(workspace, copies, {key: Person(key, erasure) for key in keys | _keys(copies)})
                write_json(path, receipt | {"complete": True})
            except SpiError as error:
                if insist:
                    raise
                print(f"The erasure in {path} is not complete. {error}", file=sys.stderr)
    return list(outstanding)


def receipt_for(receipts: Collection[Path], name: str, source: str | None) -> Path | None:
    """Return which of some receipts is that of a person, if one is."""
    for path in receipts:
        receipt = read_json(path)
        if receipt["person"] == digest(f"{source or receipt.get('source', 'chat')}:{name}"):
            return path
    return None


def _outstanding(workspace: Workspace) -> dict[Path, dict[str, Any]]:
    if not (receipts := {path: read_json(path) for path in _receipts(workspace)}):
        return {}
    with open_store(workspace).reading() as store:
        had = set(people.list_erasure_keys(store))
    return {
        path: each
        for path, each in receipts.items()
        if not each["complete"] or (each["person"], each["at"]) not in had
    }


def _plan(workspace: Workspace, name: str, source: str | None) -> Plan:
    where = places(workspace)
    copies = _find(where, _with_id(name))
    # A file that cannot be read does not say which source its ids are of.
    sure = _keys([copy for copy in copies if not copy.unsure])
    key = choose(sure or {key for key in _keys(copies) if key.startswith(f"{source or 'chat'}:")}, name, source)
    copies = [copy for copy in copies if key in copy.rows]
    with open_store(workspace).reading() as store:
        _refuse_held(store, key, copies)
    out_of_reach = [
        *(each for copy in copies for each in copy.out_of_reach),
        *(each for place in where for each in place.out_of_reach(key)),
        *ALWAYS_OUT_OF_REACH,
    ]
    return Plan(key, copies, trained_on(workspace, key), out_of_reach)


def _remove(workspace: Workspace, copies: list[Copy], people: dict[str, Person]) -> None:
    clear_scratch()
    shutil.rmtree(workspace.shards, ignore_errors=True)
    clear_drafts(workspace.state)
    clear_staging_directories(workspace.root.parent)
    with workspace.lock("store", quietly=True):
        clear_drafts(workspace.review)
    for key, person in people.items():
        for copy in copies:
            if key in copy.rows:
                copy.remove(person)
        for place in places(workspace):
            place.hide_name(person)
    stored.compact(workspace, thoroughly=True)
    record_data(workspace)


def _find(where: Collection[Place], wanted: Wanted) -> list[Copy]:
    return [copy for place in where for copy in place.find(wanted)]


def _keys(copies: Collection[Copy]) -> set[str]:
    return {key for copy in copies for key in copy.rows}


def _with_id(name: str) -> Wanted:
    return lambda key: key.endswith(name) and key.partition(":")[2] == name


def _with_digest(hashed: str) -> Wanted:
    return lambda key: digest(key) == hashed


def _build_tombstone(workspace: Workspace, plan: Plan, stored_messages: list[Fingerprint]) -> Tombstone:
    message_lists = [stored_messages, *((copy.messages or {}).get(plan.key, []) for copy in plan.copies)]
    examples = [text for copy in plan.copies for text in (copy.examples or {}).get(plan.key, [])]
    # Messages that were only scored, are in an unreadable file, or have expired cannot be hashed.
    scored_count = max(((copy.scored_counts or {}).get(plan.key, 0) for copy in plan.copies), default=0)
    if scored_count > max(map(len, message_lists)) or any(copy.unsure for copy in plan.copies):
        min_age_days: float | None = 0
    else:
        min_age_days = workspace.settings().review.retention_days
    return Tombstone.from_messages(get_or_create_key(workspace), chain(*message_lists), examples, min_age_days)


def _refuse_held(store: Store, key: str, copies: Collection[Copy]) -> None:
    source_prefix = key.partition(":")[0] + ":"
    contacts = {contact for copy in copies for contact in copy.contacts if contact.startswith(source_prefix)}
    if reason := why_held(store, key, contacts):
        raise InputError(f"They are on hold: {reason}. Nothing was erased. See `spi hold`.")


def _receipts(workspace: Workspace) -> list[Path]:
    return sorted(workspace.erasures.glob("[0-9]*.json"))


@contextmanager
def _locked(workspace: Workspace) -> Iterator[None]:
    """Retention takes these two in the same order."""
    with workspace.lock("inbox"), workspace.lock("workspace"):
        yield
