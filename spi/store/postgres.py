"""The store in a PostgreSQL database, with advisory locks."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, create_engine, exc

from spi.errors import InputError, SpiError, StoreError, TransientError
from spi.readers.formats.database import parse_database_url
from spi.store.database import RESTORE, Database
from spi.store.transaction import Store

WRITE_LOCK_ID = 0x73706901
SCORING_LOCK_ID = 0x73706902
DELIVERY_LOCK_ID = 0x73706903

# The server ends a lock holder's session, and so frees its lock, after this long without a heartbeat.
HEARTBEAT_TIMEOUT_SECONDS = 30

# libpq gives no SQLSTATE for a failed connection, only text.
LOGIN_ERRORS = {
    "password authentication failed": "the user or the password is wrong",
    "no password supplied": "a password is required",
    "pg_hba.conf": "the server's pg_hba.conf does not allow this user, database or host",
    "does not exist": "the user or the database does not exist",
}


class Postgres(Database):
    _BEGIN_READING = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"

    def __init__(self, address: str) -> None:
        url = parse_database_url(address)
        if url.get_backend_name() != "postgresql":
            raise InputError("Write SPI_DATABASE_URL as postgresql://USER:PASSWORD@HOST/DATABASE, or unset it.")
        # Threads wait here and not at the server, where each would hold one of the pool's connections.
        self._scoring_lock = threading.Lock()
        self._thread_state = threading.local()
        self.name = f"in the PostgreSQL database {url.database}"
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
            # At a stricter level, a writer's snapshot would be from before it got the lock.
            isolation_level="READ COMMITTED",
            paramstyle="format",
            pool_pre_ping=True,
            max_overflow=20,
            hide_parameters=True,
        )

    def compact(self, thoroughly: bool) -> None:
        """The server's own files are the operator's to clear, and an erasure's receipt says so."""

    @contextmanager
    def try_delivery_lock(self) -> Iterator[bool]:
        with self._begin_with_heartbeat() as connection:
            yield connection.exec_driver_sql(
                f"SELECT pg_try_advisory_xact_lock({DELIVERY_LOCK_ID})"
            ).scalar_one()

    @contextmanager
    def _begin_write(self, timeout: float) -> Iterator[Store]:
        with self._acquire_advisory_lock(WRITE_LOCK_ID, timeout) as connection:
            # A process that lost the scoring lock while it was stalled must not save its stale scores.
            if scoring_connection := getattr(self._thread_state, "scoring_connection", None):
                scoring_connection.exec_driver_sql("SELECT 1")
            yield Store(connection)

    @contextmanager
    def _acquire_scoring_lock(self, timeout: float) -> Iterator[None]:
        if not self._scoring_lock.acquire(timeout=timeout):
            raise self._create_lock_timeout_error()
        try:
            with self._acquire_advisory_lock(SCORING_LOCK_ID, timeout) as connection:
                self._thread_state.scoring_connection = connection
                yield
        finally:
            self._thread_state.scoring_connection = None
            self._scoring_lock.release()

    @contextmanager
    def _acquire_advisory_lock(self, lock_id: int, timeout: float) -> Iterator[Connection]:
        """Yield a transaction that holds the lock."""
        with self._begin_with_heartbeat() as connection:
            connection.exec_driver_sql(
                f"SET LOCAL lock_timeout = {int(timeout * 1000)}; SELECT pg_advisory_xact_lock({lock_id})"
            )
            yield connection

    @contextmanager
    def _begin_with_heartbeat(self) -> Iterator[Connection]:
        """Yield a transaction that the server ends if this process is stopped or cut off."""
        with self._explained(), self.engine.begin() as connection:
            connection.exec_driver_sql(
                f"SET LOCAL idle_in_transaction_session_timeout = {int(HEARTBEAT_TIMEOUT_SECONDS * 1000)}"
            )
            with _send_heartbeats(connection.connection.driver_connection):
                yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError:  # Every connection in the pool is waiting for a lock.
            raise self._create_lock_timeout_error() from None
        except exc.DBAPIError as error:
            if translated := self._translate_error(error):
                raise translated from None
            raise

    def _translate_error(self, error: exc.DBAPIError) -> SpiError | None:
        """The driver's own message is never shown, since it may quote the URL or a row."""
        match getattr(error.orig, "sqlstate", None):
            case "42P01":  # undefined_table
                return StoreError(f"The store {self.name} is damaged: a table is missing. {RESTORE}")
            case "42501":  # insufficient_privilege
                return StoreError(
                    f"The user in SPI_DATABASE_URL lacks privileges for the store {self.name}. "
                    "Make it the owner: ALTER DATABASE name OWNER TO user."
                )
            case "25006":  # read_only_sql_transaction
                return StoreError(f"The store {self.name} is read-only. Point SPI_DATABASE_URL at the primary.")
            case "53100":  # disk_full
                self._disk_full_time = time.monotonic()
                return self._create_disk_full_error()
            case "55P03":  # lock_not_available
                return self._create_lock_timeout_error()
        if not (isinstance(error, exc.OperationalError) or error.connection_invalidated):
            return None
        for text, cause in LOGIN_ERRORS.items():
            if text in str(error.orig):
                return StoreError(f"Cannot log in to the store {self.name}: {cause}. Check SPI_DATABASE_URL.")
        return TransientError(
            f"The store {self.name} does not answer. Check SPI_DATABASE_URL, and that the server is up."
        )


@contextmanager
def _send_heartbeats(driver_connection: Any) -> Iterator[None]:
    """Keep a transaction from being idle while this process runs. A psycopg connection is thread-safe."""
    stopped = threading.Event()

    def run() -> None:
        with suppress(driver_connection.Error):
            while not stopped.wait(HEARTBEAT_TIMEOUT_SECONDS / 5):
                driver_connection.execute("SELECT 1")

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
