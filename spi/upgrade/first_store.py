"""Reading format 1 into a new store: the ledger, live messages, and each case's own copy of its lines."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import groupby
from typing import Any

import polars as pl

from spi.datasets import reviewed
from spi.errors import StoreError
from spi.files import clear_drafts, read_json, read_versioned, write_json
from spi.privacy import stored
from spi.privacy.place import Person
from spi.readers.cleaning import NUL, NUL_SIGN
from spi.readers.cutting import CHANNEL, MOMENT
from spi.readers.erased import Erasure, digest
from spi.readers.messages import SCHEMA
from spi.readers.tombstones import read_key
from spi.review.accounts import SCRYPT
from spi.scoring.counterparts import GUESS
from spi.store import messages, people, tables
from spi.store.database import Database
from spi.store.ingest import ingest, ingest_file
from spi.store.opening import new_sqlite
from spi.store.sqlite import Sqlite
from spi.store.transaction import Store
from spi.workspace import Workspace


def upgrade_store(workspace: Workspace, has_old_store: bool) -> None:
    """The caller holds the store lock. A draft that a kill left is deleted here, and by any erasure."""
    clear_drafts(workspace.review)
    path, has_ledger = workspace.store_file, any(workspace.scores.glob("ledger/batches/[0-9]*"))
    try:
        if has_old_store or (has_ledger and not path.exists() and not _was_used(workspace)):
            _rebuild(workspace, has_old_store)
        elif has_ledger and not path.exists():
            raise StoreError(
                f"The store {path} is missing. Put it back, or move scores/ledger away to start without both."
            )
        store_id = None
        if path.exists():
            with closing(sqlite3.connect(path)) as new:
                (store_id,) = new.execute("SELECT value FROM facts WHERE name = 'id'").fetchone()
    except sqlite3.DatabaseError as error:
        if "full" in str(error) or "locked" in str(error):
            raise
        raise StoreError(
            f"The store {path} is damaged, so the workspace was not upgraded. Put back a sound copy."
        ) from None
    if store_id:
        write_json(workspace.store_note, {"kind": Sqlite.__name__})
        if reviewed.folder(workspace).exists() and not reviewed.store_of(reviewed.folder(workspace)):
            reviewed.describe(reviewed.folder(workspace), store_id)


def _was_used(workspace: Workspace) -> bool:
    """The first release made its store as soon as it had ranked the ledger."""
    return (workspace.scores / "ledger" / "written.json").exists() or bool(reviewed.folders(workspace))


def _rebuild(workspace: Workspace, has_old_store: bool) -> None:
    silence = workspace.settings().inbox.silence
    with closing(sqlite3.connect(workspace.store_file if has_old_store else ":memory:", timeout=60)) as old:
        old.row_factory = sqlite3.Row
        # A service of the first release that is still running must not write behind us.
        old.execute("BEGIN IMMEDIATE")
        with new_sqlite(workspace.store_file) as database:
            for arrived, rows in _ledger(workspace):
                ingest_file(database, _as_rows(rows), silence, arrived)
            if has_old_store:
                _live(old, database, silence)
            with database.writing() as store:
                if has_old_store:
                    for case in old.execute("SELECT * FROM cases ORDER BY id").fetchall():
                        _case(old, store, case, silence)
                    _records(old, store)
                _apply_receipts(workspace, store)
            database.compact(thoroughly=True)


def _apply_receipts(workspace: Workspace, store: Store) -> None:
    """The old store may have come from a backup that is older than an erasure."""
    keys = {digest(key): key for key in people.all_keys(store)["key"]}
    for receipt in map(read_json, sorted(workspace.erasures.glob("[0-9]*.json"))):
        erasure = Erasure.from_receipt(receipt, read_key(workspace))
        if receipt["person"] in keys:
            stored.remove(store, Person(keys[receipt["person"]], erasure))
        people.add_erasure(store, receipt["person"], erasure)


def _ledger(workspace: Workspace) -> Iterator[tuple[float, pl.DataFrame]]:
    """A conversation that was kept apart as `chat~2:id` follows the whole of `chat:id`."""
    copy = pl.col("conversation").str.extract(r"^[^:~]*~(\d+):").cast(pl.Int64).fill_null(1)
    later = defaultdict(list)
    for batch in sorted(workspace.scores.glob("ledger/batches/[0-9]*")):
        try:
            arrived = read_versioned(batch / "batch.json", 1)["arrived"]
            rows = pl.read_parquet(batch / "messages.parquet", glob=False)
        except FileNotFoundError, ValueError, KeyError, pl.exceptions.PolarsError:
            raise StoreError(
                f"The ledger's batch {batch} is damaged, so the workspace was not upgraded. "
                "Put back a sound copy, or delete it and put its file from inbox/done in the inbox again."
            ) from None
        for (number,), part in rows.with_columns(copy=copy).partition_by("copy", as_dict=True).items():
            if number == 1:
                yield arrived, part
            else:
                later[number].append((arrived, part))
    for number in sorted(later):
        yield from later[number]


def _live(old: sqlite3.Connection, database: Database, silence: float) -> None:
    """Messages are taken an hour at a time, and count as having arrived with the hour's last."""
    found = old.execute(f"SELECT {', '.join(SCHEMA)}, arrived FROM live ORDER BY id")
    for _, hour in groupby(found, lambda row: row["arrived"][:13]):
        rows = list(hour)
        # Each run of rising lines in a conversation is taken by itself, as its requests were.
        export = (pl.col("line").diff() <= 0).fill_null(False).cum_sum().over("conversation")
        ingest_file(
            database, _as_rows(_table(rows)).with_columns(export=export), silence, _seconds(rows[-1]["arrived"])
        )


def _case(old: sqlite3.Connection, store: Store, case: sqlite3.Row, silence: float) -> None:
    number, key = case["id"], _clean(case["person"])
    lines = old.execute(
        'SELECT * FROM lines WHERE "case" = ? ORDER BY conversation, line, arrived', [number]
    ).fetchall()
    own = []
    for _, group in groupby(
        (line for line in lines if line["text"] is not None), lambda line: line["conversation"]
    ):
        own += _own_lines(store, list(group), key, silence)
    person = people.enrol(store, [key])[key]
    decisions = old.execute('SELECT * FROM decisions WHERE "case" = ? ORDER BY rowid', [number]).fetchall()
    revision, model = max(case["revision"], len(decisions)), json.loads(case["model"])
    decided_at = decisions[-1]["at"] if decisions else None
    waiting_since = (
        max([line["arrived"] for line in lines])
        if lines and decisions and case["status"] == "open"
        else case["opened"]
    )
    store.add(
        tables.cases,
        id=number,
        person=person,
        **{name: case[name] for name in ("origin", "status", "score", "opened")},
        revision=revision,
        model=model,
        history=[
            *json.loads(case["rise"]),
            [sum(line["author"] == case["person"] for line in lines), case["score"]],
        ],
        waiting_since=waiting_since,
        reports=0,
        announced=True,
        reopened=case["status"] == "open" and bool(decisions),
    )

    def is_new(line: sqlite3.Row) -> bool:
        return case["status"] == "open" and decided_at is not None and line["arrived"] > decided_at

    # Two of the old case's lines may be one message with two wordings.
    scored = {
        message.key: (line, message) for line, message in sorted(own, key=lambda pair: pair[0]["score"] or 0)
    }
    kept = [
        (number, each.key, None, line["score"], len(each.wordings), revision * is_new(line))
        for line, each in scored.values()
    ]
    expired = [
        (number, None, line["mark"], line["score"], 1, 0)
        for line in lines
        if line["text"] is None and line["author"] == case["person"]
    ]
    store.add_tuples(tables.case_lines, [*kept, *expired])

    named = [
        _clean(row["author"])
        for row in old.execute('SELECT author FROM counterparts WHERE "case" = ?', [number])
    ]
    protect = sorted(people.enrol(store, named).values())
    for other in protect:
        shared = messages.conversations_of(store, [other]) & {message.conversation for _, message in own}
        store.add(
            tables.counterparts,
            case=number,
            conversation=min(shared, default=0),
            person=other,
            basis=GUESS,
            weight=0,
        )
    for count, decision in enumerate(decisions):
        store.add(
            tables.verdicts,
            **{name: decision[name] for name in ("case", "at", "reviewer", "verdict")},
            note=_clean(decision["note"]),
            revision=revision - 1,
            replaced=decisions[count - 1]["verdict"] if count else "open",
            undone=False,
            origin=case["origin"],
            waiting_since=case["opened"],
            score=case["score"],
            model=model,
            lines=[(message, score) for _, message, _, score, _, since in [*kept, *expired] if not since],
            protect=protect,
            last_message=store.last_id("messages"),
        )


def _own_lines(
    store: Store, lines: list[sqlite3.Row], key: str, silence: float
) -> list[tuple[sqlite3.Row, messages.Stored]]:
    """Pair a person's lines in one conversation with stored messages. Only a case had those of `spi score`."""
    rows, own = _as_rows(_table(lines)), [line for line in lines if _clean(line["author"]) == key]

    def paired() -> list[tuple[sqlite3.Row, messages.Stored]]:
        theirs = messages.conversations_of(store, people.numbers_of(store, [key]).values())
        here = [
            number
            for number, name in messages.channel_keys(store, theirs).items()
            if name == rows["conversation"][0]
        ]
        by_content = defaultdict(list)
        for message in (
            each for said in messages.load(store, here).values() for each in said if each.author == key
        ):
            for text in message.wordings:
                by_content[message.time, text].append(message)
        found = ((line, by_content[line["time"], _clean(line["text"])]) for line in own)
        return [(line, equal.pop(0) if len(equal) > 1 else equal[0]) for line, equal in found if equal]

    if len(paired()) < len(own) or not own:
        ingest(store, rows, silence, _seconds(max(line["arrived"] for line in lines)))
    return paired()


def _records(old: sqlite3.Connection, store: Store) -> None:
    for hold in old.execute("SELECT * FROM holds"):
        (person,) = people.enrol(store, [_clean(hold["author"])]).values()
        store.add(tables.holds, person=person, **{name: hold[name] for name in ("reason", "who", "at")})
    for account in old.execute("SELECT * FROM accounts"):
        store.add(
            tables.accounts,
            name=account["name"],
            password=f"{SCRYPT}{account['salt'].hex()}${account['digest'].hex()}",
        )
    store.add_all(tables.sessions, [dict(row) for row in old.execute("SELECT * FROM sessions")])
    entries = old.execute("SELECT * FROM audit ORDER BY rowid").fetchall()
    store.add_tuples(
        tables.audit,
        (
            (number, *entry, None)
            for number, entry in zip(store.new_ids("audit", len(entries)), entries, strict=True)
        ),
    )
    # The numbers of erased cases are not used again.
    store.new_ids(
        "cases",
        next((row["seq"] for row in old.execute("SELECT seq FROM sqlite_sequence WHERE name = 'cases'")), 0),
    )


def _table(rows: Sequence[sqlite3.Row]) -> pl.DataFrame:
    return pl.DataFrame([tuple(row[name] for name in SCHEMA) for row in rows], SCHEMA, orient="row")


def _as_rows(old: pl.DataFrame) -> pl.DataFrame:
    """Undo the cutting. The lines of a channel that was cut were counted by spi, and not given."""
    endless = pl.col("conversation").str.contains(r"@\d{4}-\d\d-\d\dT[\d:]+$") & MOMENT.is_not_null()
    rows = old.select(*SCHEMA).with_columns(pl.col(pl.String).str.replace_all(NUL, NUL_SIGN, literal=True))
    return rows.with_columns(
        CHANNEL,
        line=pl.when(~endless).then("line"),
        zoned=pl.when(MOMENT.is_not_null()).then(pl.col("author").str.contains("^(discord|slack|telegram):")),
        endless=endless,
        export=0,
    )


def _clean(text: Any) -> str:
    return text.replace(NUL, NUL_SIGN)


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
