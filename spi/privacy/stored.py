"""The store, as a place that holds chat text."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from spi.privacy.place import Copy, Expiry, Person, Wanted
from spi.readers.erased import Erased, digest, group_erasures, read_erasures
from spi.review.holds import held
from spi.review.terms import SYSTEM
from spi.review.updating import line_hash
from spi.store import cases, events, messages, people, removal, tables
from spi.store.opening import open_store
from spi.store.postgres import Postgres
from spi.store.transaction import Store
from spi.workspace import Workspace

PLACE = "the store"

# The cases whose lines have expired since the training data was last cleared of them.
EXPIRED_CASES = "expired cases"

# Rewriting the file keeps writers waiting, so past this many conversations retention does it once a day.
QUICK_TO_REWRITE = 10_000

# Retention takes this many conversations in a transaction.
SLICE = 500

LEFT_TO_THE_OPERATOR = (
    "PostgreSQL's own files: its tables until VACUUM FULL, and its write-ahead log, replicas and backups"
)


@dataclass(frozen=True)
class StoredMessages:
    workspace: Workspace

    def find(self, wanted: Wanted) -> Iterator[Copy]:
        with open_store(self.workspace).reading() as store:
            found = {key: number for number, key in people.all_keys(store).rows() if wanted(key)}
            rows = {key: store.count(tables.messages, person=number) for key, number in found.items()}
            report_counts = {key: store.count(tables.reports, reporter=found[key]) for key in found}
        yield Copy(PLACE, rows, self.erase)
        yield Copy(
            "reports that they sent", +Counter(report_counts), self.erase, "their id and reasons are removed"
        )

    def erase(self, person: Person) -> None:
        database = open_store(self.workspace)
        with database.scoring_turn(), database.writing() as store:
            remove(store, person)

    def hide_name(self, person: Person) -> None:
        """`erase` has done so, in the same transaction."""

    def expire(self, expiry: Expiry) -> None:
        database = open_store(self.workspace)
        with database.reading() as store:
            due = removal.with_old_messages(store, expiry.cutoff)
        due_list = sorted(due - expiry.held.conversations) if due else []
        seen_up_to, holding = None, set[int]()
        for start in range(0, len(due_list), SLICE):
            with database.scoring_turn(), database.writing() as store:
                # A case may have been opened, or a hold set, since the last look. Each is in the audit log.
                if seen_up_to != store.last_id("audit"):
                    seen_up_to, holding = store.last_id("audit"), held(store).conversations
                _expire(store, set(due_list[start : start + SLICE]) - holding, expiry)
        with database.writing() as store:
            before = datetime.fromtimestamp(expiry.cutoff, UTC).isoformat(timespec="seconds")
            if removal.blank_reports(store, before):
                store.set_fact("to compact", "yes")
            due_now = store.fact("to compact") == "yes"
            recently = time.time() - float(store.fact("compacted") or 0) < 86_400
            thoroughly = due_now and (not recently or store.count(tables.conversations) < QUICK_TO_REWRITE)
        if due_now:
            compact(self.workspace, thoroughly)

    def out_of_reach(self, key: str) -> Iterator[str]:
        database = open_store(self.workspace)
        with database.reading() as store:
            theirs = list(people.numbers_of(store, [key]).values())
            involved = cases.with_lines_in(store, messages.conversations_of(store, theirs))
            exported = {row.case for row in store.rows(tables.audit, case=involved, action="export")}
        yield from (f"exported files of case {number}" for number in sorted(exported))
        if involved:
            yield "reviewers' notes and users' reports on other people's cases, if they quote them"
        if isinstance(database, Postgres):
            yield LEFT_TO_THE_OPERATOR


def compact(workspace: Workspace, thoroughly: bool) -> None:
    database = open_store(workspace)
    database.compact(thoroughly)
    if thoroughly:
        with database.writing() as store:
            store.set_fact("to compact", "no")
            store.set_fact("compacted", str(time.time()))


def remove(store: Store, person: Person) -> None:
    """Erase someone from the store, unless it has had this erasure. The caller holds the scoring turn."""
    if not people.add_erasure(store, digest(person.key), person.erasure):
        return
    if number := people.numbers_of(store, [person.key]).get(person.key):
        # A receipt of the first release has its time in whole seconds.
        removal.remove_person(
            store,
            number,
            datetime.fromisoformat(person.erasure.at).timestamp() + ("." not in person.erasure.at),
        )
    store.delete(tables.examples, author=person.key)
    source = person.key.partition(":")[0]
    for spelling in person.spellings:
        removal.rename_channels(
            store, spelling, lambda name, of: person.hidden_in(name) if of == source else name
        )


def every_erasure(workspace: Workspace) -> Erased:
    """A store that is shared also knows of the erasures in other workspaces."""
    with open_store(workspace).reading() as store:
        return group_erasures([*people.list_erasures(store), *read_erasures(workspace)])


def expired_cases(store: Store) -> list[int]:
    return json.loads(store.fact(EXPIRED_CASES) or "[]")


def _expire(store: Store, conversations: set[int], expiry: Expiry) -> None:
    """A dismissed case keeps a hash of each line, so that the same lines do not open it again."""
    if not (old := removal.old_messages(store, conversations, expiry.cutoff)):
        return
    if numbers := cases.with_lines_in(store, conversations):
        store.set_fact(EXPIRED_CASES, json.dumps(sorted({*numbers, *expired_cases(store)})))
    for message, channel, author, text in removal.in_cases(store, [row.id for row in old]):
        store.update(
            tables.case_lines, {"message": None, "expired": line_hash(channel, author, text)}, message=message
        )
    expiry.authors.update(people.keys_of(store, {row.person for row in old}).values())
    removal.remove_messages(store, old)
    # A random check of someone with nothing left to read is of no use.
    checks = [case for case in store.rows(tables.cases, id=numbers) if case.status == "open"]
    unread = [
        case.id
        for case in checks
        if not cases.lines_in(store, case.id) and not cases.verdicts_on(store, [case.id])
    ]
    store.delete(tables.cases, id=unread)
    for number in unread:
        store.record(SYSTEM, "withdraw: its text expired unread", number)
        events.emit(store, "case.withdrawn", case=number)
    store.set_fact("to compact", "yes")
    expiry.counts.update(messages=len(old), cases=len(numbers) - len(unread))
