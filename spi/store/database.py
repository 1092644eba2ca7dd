"""The interface of the store's database, and the locks that let several processes share it.

Writers take turns, so a write transaction sees all that came before it. Readers take no lock and see a
snapshot.
"""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Engine

from spi.errors import DISK_FULL, StoreError, TransientError
from spi.store.transaction import Store, now

LOCK_TIMEOUT_SECONDS = 60
HEALTH_TIMEOUT_SECONDS = 5

# A small write can succeed on a full disk, so the health check also fails for this long after a failed one.
DISK_FULL_SECONDS = 30

RESTORE = "Bring it back with `spi restore BACKUP DIR`, or give up its cases and holds with `spi review reset`."


class Database:
    engine: Engine
    name: str

    _BEGIN_READING: str

    # Monotonic times: of the last write that found the disk full, and since when the scoring lock is awaited.
    _disk_full_time = -math.inf
    _scoring_wait_start = math.inf

    @contextmanager
    def reading(self) -> Iterator[Store]:
        with self._explained(), self.engine.connect() as connection:
            connection.exec_driver_sql(self._BEGIN_READING)
            yield Store(connection)

    def writing(self, timeout: float | None = None) -> AbstractContextManager[Store]:
        """What the block did is on disk when it ends, or undone.

        Args:
            timeout: Seconds to wait for the write lock. By default, `LOCK_TIMEOUT_SECONDS`.
        """
        return self._begin_write(timeout or LOCK_TIMEOUT_SECONDS)

    @contextmanager
    def scoring_turn(self, timeout: float | None = None) -> Iterator[None]:
        """One process at a time brings scores up to date. This keeps no one from reading or writing."""
        self._scoring_wait_start = min(self._scoring_wait_start, time.monotonic())
        with self._acquire_scoring_lock(timeout or LOCK_TIMEOUT_SECONDS):
            self._scoring_wait_start = math.inf
            yield

    def check(self) -> None:
        """Raise unless the store can be read, written and scored now."""
        with self.writing(HEALTH_TIMEOUT_SECONDS) as store:
            store.set_fact("health check", now())
        if time.monotonic() - self._disk_full_time < DISK_FULL_SECONDS:
            raise self._create_disk_full_error()
        # Scoring holds its lock most of the time under load, so it is probed only after a long wait for it.
        if time.monotonic() - self._scoring_wait_start > HEALTH_TIMEOUT_SECONDS:
            with self.scoring_turn(HEALTH_TIMEOUT_SECONDS):
                pass

    def compact(self, thoroughly: bool) -> None:
        """Clear deleted rows out of the database's files."""
        raise NotImplementedError

    def try_delivery_lock(self) -> AbstractContextManager[bool]:
        """Yield whether this process got the right to post events, which one holds at a time."""
        raise NotImplementedError

    def _begin_write(self, timeout: float) -> AbstractContextManager[Store]:
        raise NotImplementedError

    def _acquire_scoring_lock(self, timeout: float) -> AbstractContextManager[None]:
        raise NotImplementedError

    def _explained(self) -> AbstractContextManager[None]:
        raise NotImplementedError

    def _create_disk_full_error(self) -> StoreError:
        return StoreError(f"The store {self.name} cannot be written. {DISK_FULL}")

    def _create_lock_timeout_error(self) -> TransientError:
        return TransientError(
            f"Timed out waiting for a lock on the store {self.name}. "
            "Try again. If it persists, end the spi process that is stopped or stalled."
        )
