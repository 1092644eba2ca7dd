"""The store in a SQLite file, with file locks."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import URL, create_engine, event
from sqlalchemy.exc import DatabaseError

from spi.errors import InputError, StoreError, TransientError
from spi.files import is_locked, locked
from spi.store.database import LOCK_TIMEOUT_SECONDS, RESTORE, Database
from spi.store.transaction import Store

OLDEST_SQLITE = (3, 35)

# The health check fails with less free space than this.
MIN_FREE_BYTES = 4 * 2**20


class Sqlite(Database):
    _BEGIN_READING = "BEGIN"

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise InputError(
                f"The store needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
                "Use a newer Python, or set SPI_DATABASE_URL to a PostgreSQL database."
            )
        self.path, self.name = path, str(path)
        self._file, self._damaged = path.stat().st_ino, False
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _configure_connection)

    def compact(self, thoroughly: bool) -> None:
        """Deleted rows are zeroed, but only rewriting the file clears the copies left when pages were split."""
        with self._acquire_lock(".write-lock", LOCK_TIMEOUT_SECONDS), self.engine.connect() as connection:
            if thoroughly:
                connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise TransientError(
                    "Another process is still reading the store. Try again when it has finished."
                )

    def check(self) -> None:
        with self.reading() as store:
            # Pages that are cached would hide damage to the file.
            store.connection.exec_driver_sql("PRAGMA shrink_memory")
            store.fact("id")
        if shutil.disk_usage(self.path).free < MIN_FREE_BYTES:
            raise self._create_disk_full_error()
        super().check()

    @contextmanager
    def try_delivery_lock(self) -> Iterator[bool]:
        path = self.path.with_suffix(".delivery-lock")
        if is_locked(path):
            yield False
            return
        with locked(path):
            yield True

    def is_current(self) -> bool:
        """Open connections outlive a file that is deleted or replaced."""
        return self.path.exists() and self.path.stat().st_ino == self._file

    @contextmanager
    def _begin_write(self, timeout: float) -> Iterator[Store]:
        # SQLite's own lock is polled, so a busy writer would starve the others. This one wakes the next at
        # once.
        with self._acquire_lock(".write-lock", timeout), self.engine.begin() as connection:
            # Another program may hold SQLite's own lock.
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {int(timeout * 1000)}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield Store(connection)

    def _acquire_scoring_lock(self, timeout: float) -> AbstractContextManager[None]:
        return self._acquire_lock(".score-lock", timeout)

    @contextmanager
    def _acquire_lock(self, suffix: str, timeout: float) -> Iterator[None]:
        with self._explained(), ExitStack() as stack:
            try:
                stack.enter_context(locked(self.path.with_suffix(suffix), timeout))
            except TimeoutError:
                raise self._create_lock_timeout_error() from None
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if not self.is_current():
            raise StoreError(f"The store {self.name} is missing, or was replaced while in use. {RESTORE}")
        damaged = StoreError(f"The store {self.name} is damaged. {RESTORE}")
        # Damage may be in a part that few queries read. Once it has been seen, nothing more is trusted to the
        # file.
        if self._damaged:
            raise damaged
        try:
            yield
        except (DatabaseError, sqlite3.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            error_name = getattr(cause, "sqlite_errorname", "")
            if error_name == "SQLITE_FULL":
                self._disk_full_time = time.monotonic()
                raise self._create_disk_full_error() from None
            if error_name == "SQLITE_BUSY":
                raise self._create_lock_timeout_error() from None
            corrupt = error_name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            if corrupt or "no such table" in str(cause) or not self.path.stat().st_size:
                self._damaged = True
                raise damaged from None
            raise


def _configure_connection(connection: sqlite3.Connection, _record: object) -> None:
    # Pages of twice the usual size make a large store a fifth quicker to rewrite after an erasure.
    for pragma in (
        "page_size = 8192",
        "journal_mode = WAL",
        "synchronous = FULL",
        "secure_delete = ON",
        "foreign_keys = ON",
    ):
        connection.execute(f"PRAGMA {pragma}")
