"""Finding a workspace's store. It is made on first use, and never made again in silence."""

import atexit
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import select

from spi.datasets import reviewed
from spi.errors import InputError, StoreError
from spi.files import new_draft, read_json
from spi.store import tables
from spi.store.database import RESTORE, Database
from spi.store.membership import check_membership, record_membership, record_owner
from spi.store.migrations import FORMAT, migrate, stored_format
from spi.store.postgres import Postgres
from spi.store.sqlite import Sqlite
from spi.store.transaction import Store
from spi.workspace import DATABASE_URL_VARIABLE, Workspace

# Tables whose rows can be worked out again, and are not copied.
DERIVED = (tables.models, tables.backlog, tables.scores, tables.summaries)

ID_EPOCH = datetime(2026, 1, 1, tzinfo=UTC)

_open: dict[tuple[Path, str | None], Database] = {}


def open_store(workspace: Workspace) -> Database:
    """Return the store: the one in `SPI_DATABASE_URL`, or else the workspace's own SQLite file."""
    address = os.environ.get(DATABASE_URL_VARIABLE) or None
    database = _open.get((workspace.root, address))
    if not database or (isinstance(database, Sqlite) and not database.is_current()):
        close_store(workspace)
        with workspace.lock("store", quietly=True):
            database = _postgres(workspace, address) if address else _sqlite(workspace)
            record_membership(workspace, database)
        _open[workspace.root, address] = database
    return database


def has_store(workspace: Workspace) -> bool:
    """Whether there is a store, or ought to be. A new workspace has none, and nor has a colleague's clone."""
    return (
        bool(os.environ.get(DATABASE_URL_VARIABLE))
        or workspace.store_file.exists()
        or workspace.store_note.exists()
    )


def close_store(workspace: Workspace) -> None:
    for key in [key for key in _open if key[0] == workspace.root]:
        _open.pop(key).engine.dispose()


@atexit.register
def _close_all() -> None:
    """SQLite folds its log into the file when the last connection closes."""
    for database in _open.values():
        database.engine.dispose()


def reset_store(workspace: Workspace) -> None:
    """Start an empty store in place of one that is lost. A damaged file is the user's to move or delete."""
    with workspace.lock("store", quietly=True):
        if address := os.environ.get(DATABASE_URL_VARIABLE):
            with (database := Postgres(address)).writing() as store:
                if stored_format(store):
                    raise InputError(
                        f"There is a store {database.name}. Give SPI_DATABASE_URL an empty database."
                    )
                create_tables(store)
                skip_issued_ids(store)
            record_membership(workspace, database)
        elif workspace.store_file.exists():
            raise InputError(f"{workspace.store_file} is still there. If it is damaged, delete it first.")
        else:
            with new_sqlite(workspace.store_file) as new_database, new_database.writing() as store:
                skip_issued_ids(store)


def join_store(workspace: Workspace) -> None:
    """Let a workspace use the existing PostgreSQL store in `SPI_DATABASE_URL`."""
    if not (address := os.environ.get(DATABASE_URL_VARIABLE)):
        raise InputError("Set SPI_DATABASE_URL to the PostgreSQL database that has the store.")
    database = Postgres(address)
    if not _bring_up_to_date(database):
        raise InputError(f"There is no store {database.name}. Check SPI_DATABASE_URL.")
    with workspace.lock("store", quietly=True):
        record_membership(workspace, database)


def skip_issued_ids(store: Store) -> None:
    """Move the case and event counters past every id that a lost store may have issued.

    That store's last ids are unknown, so the counters jump to the milliseconds since `ID_EPOCH`. No store
    issues ids as fast as that clock runs.
    """
    milliseconds = (datetime.now(UTC) - ID_EPOCH) // timedelta(milliseconds=1)
    for counter in ("cases", "events"):
        store.new_ids(counter, max(0, milliseconds - store.last_id(counter)))


@contextmanager
def new_sqlite(path: Path) -> Iterator[Sqlite]:
    """Yield an empty store, which becomes the file at `path` only if the block succeeds."""
    with new_draft(path.parent) as folder:
        (draft := folder / path.name).touch(0o600)
        database = Sqlite(draft)
        try:
            with database.writing() as store:
                create_tables(store)
            yield database
        finally:
            database.engine.dispose()
        _delete_logs(path)
        draft.replace(path)


def create_tables(store: Store) -> None:
    migrate(store)
    store.set_fact("id", uuid.uuid4().hex)


def copy_store(source: Store, target: Store) -> None:
    """Fill a new store with all that cannot be worked out again."""
    for table in tables.metadata.sorted_tables:
        if table not in DERIVED:
            target.delete(table)
            rows = source.connection.execute(select(table).execution_options(yield_per=10_000))
            for part in rows.mappings().partitions():
                target.add_all(table, part)  # type: ignore[arg-type]


def _sqlite(workspace: Workspace) -> Sqlite:
    path = workspace.store_file
    if not path.exists():
        _refuse_if_lost(workspace, str(path))
        with new_sqlite(path):
            pass
    database = Sqlite(path)
    if not _bring_up_to_date(database):
        raise StoreError(f"The store {path} is damaged. {RESTORE}")
    return database


def _postgres(workspace: Workspace, address: str) -> Postgres:
    """An empty database takes over the workspace's own store, so that a message never has two homes."""
    database = Postgres(address)
    local = _sqlite(workspace) if workspace.store_file.exists() else None
    is_owner = False
    if not _bring_up_to_date(database):
        if not local:
            _refuse_if_lost(workspace, database.name)
        with database.writing() as store:
            if is_owner := not stored_format(store):
                create_tables(store)
                if local:
                    with local.reading() as source:
                        copy_store(source, store)
                        store.set_fact("moved", _progress(source))
                record_owner(workspace, store)
    if local:
        with local.reading() as ours, database.reading() as theirs:
            is_owner = theirs.fact("moved") == _progress(ours)
            if not is_owner and any(ours.count(table) for table in (tables.people, tables.accounts)):
                raise StoreError(
                    f"There are two stores: {local.name}, and one {database.name}. "
                    "Unset SPI_DATABASE_URL to use the file, or delete the file to use the database."
                )
    if not is_owner:
        check_membership(workspace, database)
    if local:
        local.engine.dispose()
        local.path.unlink()
        _delete_logs(local.path)
    return database


def _bring_up_to_date(database: Database) -> bool:
    """Return whether there is a store in the database."""
    with database.reading() as store:
        found = stored_format(store)
    if found and found > FORMAT:
        raise InputError(f"The store {database.name} was written by a newer spi. Upgrade spi to use it.")
    if found and found < FORMAT:
        with database.writing() as store:
            migrate(store)
    return bool(found)


def _refuse_if_lost(workspace: Workspace, name: str) -> None:
    if workspace.store_note.exists():
        shared = read_json(workspace.store_note)["kind"] == "Postgres"
        hint = "This workspace last used PostgreSQL, so check SPI_DATABASE_URL. " * shared
        raise StoreError(f"The store {name} is missing. {hint}{RESTORE}")
    if reviewed.folders(workspace):
        raise StoreError(
            f"The store {name} is missing, though data/chats has reviewers' labels. "
            f"To share a colleague's, set SPI_DATABASE_URL. {RESTORE}"
        )


def _progress(store: Store) -> str:
    """Differs between two stores, and between a store's earlier and later states."""
    return f"{store.fact('id')} {store.last_id('changes')} {store.last_id('audit')}"


def _delete_logs(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
