"""Reaching Dask's workers, and having them examine chunks for a caller that keeps the results itself."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from spi.errors import InputError, TransientError
from spi.files import scratch
from spi.scoring.cluster import steps
from spi.scoring.cluster.shards import Shards
from spi.scoring.model import Model
from spi.scoring.scores import Examined

# In place of Dask's own list, whose MALLOC_TRIM_THRESHOLD_ makes every large array cost a call to the system.
ONE_CORE = dict.fromkeys(
    ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), 1
)
LOCAL_SETTINGS = {"distributed.nanny.pre-spawn-environ": ONE_CORE, "distributed.worker.profile.enabled": False}


@dataclass(frozen=True)
class Cluster:
    """A `scheduler`'s address, or a number of local `workers`, and the `shards` of one job."""

    scheduler: str | None
    workers: int | None
    shards: Shards

    @classmethod
    def for_job(cls, scheduler: str | None, workers: int | None, shards: str, out: Path) -> Cluster:
        """`out` is where the job's results will go."""
        if scheduler and workers:
            raise InputError("Give a Dask scheduler or a number of local workers, not both.")
        return cls(scheduler, workers, Shards.for_job(shards, out))

    @contextmanager
    def working_with(self, model: Model) -> Iterator[Any]:
        """Yield Dask's client. The shards are deleted at the end, and kept after a failure."""
        self.shards.put_model(model)
        with ExitStack() as stack:
            yield self._client(stack)
        self.shards.delete()

    def examine(self, model: Model, chunks: Iterable[pl.DataFrame]) -> Iterator[Examined]:
        """Yield what is found in each chunk, in order."""
        with self.working_with(model) as client:
            running: deque[Any] = deque()
            most_running = 2 * max(1, sum(client.nthreads().values()))
            for chunk in chunks:
                job = steps.Job(self.shards, model.identity)
                running.append(client.submit(steps.examine_chunk, job, chunk, retries=2, pure=False))
                if len(running) > most_running:
                    yield running.popleft().result()
            yield from (task.result() for task in running)

    def _client(self, stack: ExitStack) -> Any:
        try:
            import dask
            from distributed import Client, LocalCluster
        except ImportError:
            raise InputError('Dask is not installed. In spi\'s folder, run: pip install ".[dask]"') from None
        stack.enter_context(dask.config.set(LOCAL_SETTINGS))
        address = self.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=self.workers,
                threads_per_worker=1,
                memory_limit=None,
                local_directory=str(stack.enter_context(scratch())),
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            return stack.enter_context(closing(Client(address, timeout=15, set_as_default=False)))
        except OSError:
            raise TransientError(f"No Dask scheduler answers at {self.scheduler}. Check the address.") from None
