"""The store's health check."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from spi.store.opening import open_store
from spi.workspace import Workspace


class StoreCheck:
    """Has its own thread, since stalled writers may fill the request pool. Concurrent calls share a run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._executor = ThreadPoolExecutor(1)
        self._current_run: asyncio.Future[None] | None = None

    async def run(self) -> None:
        if not self._current_run or self._current_run.done():
            self._current_run = asyncio.wrap_future(self._executor.submit(self._check_store))
        await asyncio.shield(self._current_run)

    def _check_store(self) -> None:
        open_store(self._workspace).check()
