"""Time `spi score` in one process and on Dask: python bench/cluster.py MODEL CHATS [WORKERS ...]

Make CHATS with bench/grow.py. Zero workers is plain `spi score`.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil
from common import BIN


def measure(model: str, chats: str, workers: int) -> None:
    memory, processor, start = {}, {}, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        command = [BIN / "spi", "score", chats, "--model", model, "--out", f"{folder}/out"]
        client = psutil.Popen(command + ["--workers", str(workers)] * bool(workers), stdout=subprocess.DEVNULL)
        while client.poll() is None:
            with suppress(psutil.Error):
                for process in (client, *client.children(recursive=True)):
                    memory[process.pid] = max(memory.get(process.pid, 0), process.memory_info().rss / 1e9)
                    processor[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.2)
    if client.returncode:
        sys.exit("spi score failed.")
    seconds, own = time.perf_counter() - start, memory.pop(client.pid)
    print(
        f"{workers} workers: {seconds:.0f} s, {sum(processor.values()):.0f} s of processor time, "
        f"client {own:.2f} GB, largest worker {max(memory.values(), default=0):.2f} GB",
        flush=True,
    )


if __name__ == "__main__":
    for count in sys.argv[3:] or (0, 1, 2):
        measure(sys.argv[1], sys.argv[2], int(count))
