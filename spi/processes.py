"""Working beside the main thread: a few more threads, and children that do not outlive their parent."""

import getpass
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from spi.errors import SpiError, scrubbed

THREADS = min(4, os.process_cpu_count() or 1)


def threaded[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map in order. Unlike an executor's own `map`, this never reads far ahead of the caller."""
    with ThreadPoolExecutor(THREADS) as threads:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(threads.submit(function, item))
            if len(running) > THREADS:
                yield running.popleft().result()
        yield from (task.result() for task in running)


def one_ahead[T](items: Iterable[T]) -> Iterator[T]:
    """Make each item in another thread, while the caller works on the one before."""
    remaining = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming: Future[list[T]] = thread.submit(list, islice(remaining, 1))
        while ready := coming.result():
            coming = thread.submit(list, islice(remaining, 1))
            yield ready[0]


def exit_with(process: int) -> None:
    """End this process as soon as the other one has ended."""
    import psutil

    def watch() -> None:
        try:
            other = psutil.Process(process)
            while other.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def repeat(chore: Callable[[], object], seconds: float, stopped: threading.Event, failure: str) -> None:
    """Do a chore until stopped. A fault is told once, and doubles the wait, up to a minute."""
    fault, wait = "", seconds
    while not stopped.is_set():
        try:
            with scrubbed():
                chore()
            fault, wait = "", seconds
        except SpiError as error:
            if str(error) != fault:
                print(f"{failure} {error}", file=sys.stderr)
            fault, wait = str(error), max(seconds, min(60, 2 * wait))
        stopped.wait(wait)


def user_name() -> str:
    """Who runs this command, for the record."""
    return getpass.getuser()
