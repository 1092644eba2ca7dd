"""Latency and throughput of `spi serve` and `mlflow models serve`: python bench/service.py WORKSPACE

Both score different 50-message conversations of the workspace's data with its champion.
"""

import http.client
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from common import BIN

from spi.datasets.corpus import Corpus
from spi.readers.writing import as_given

PORT, REQUESTS, CLIENTS = 8411, 600, 8
HEADERS = {"Authorization": "Bearer bench", "Content-Type": "application/json"}


def send(path: str, bodies: list[bytes]) -> list[float]:
    connection, seconds = http.client.HTTPConnection("127.0.0.1", PORT), []
    for body in bodies:
        start = time.perf_counter()
        connection.request("POST", path, body, HEADERS)
        answer = connection.getresponse()
        if answer.read() and answer.status != 200:
            sys.exit(f"{path} answered {answer.status}")
        seconds.append(time.perf_counter() - start)
    return seconds


def measure(root: str, command: str, path: str, bodies: list[bytes]) -> float:
    environment = os.environ | {
        "SPI_API_TOKEN": "bench",
        "MLFLOW_TRACKING_URI": f"sqlite:///{Path(root).resolve()}/mlruns/mlflow.db",
    }
    if command.startswith("spi"):
        del environment["MLFLOW_TRACKING_URI"]
    program, *arguments = command.split()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = psutil.Popen([BIN / program, *arguments, "--port", str(PORT)], cwd=root, env=environment, **quiet)
    try:
        while server.poll() is None:
            with suppress(ConnectionError):
                send(path, bodies[:20])
                break
            time.sleep(1)
        middle, tail = np.quantile(send(path, bodies[20 : 20 + REQUESTS]), [0.5, 0.99]) * 1000
        bodies = bodies[20 + REQUESTS :]
        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(lambda at: send(path, bodies[at::CLIENTS]), range(CLIENTS)))
        rate = len(bodies) / (time.perf_counter() - start)
    finally:
        for process in (*server.children(True), server):
            process.kill()
    print(f"{path:13} median {middle:.1f} ms, p99 {tail:.1f} ms. With {CLIENTS} clients, {rate:.0f} a second")
    return rate


def main(root: str) -> None:
    messages = as_given(Corpus.load(Path(root, "data", "chats", "0001")).messages).select(
        "conversation", "author", "text"
    )
    long = (
        messages.filter(pl.len().over("conversation") >= 50)
        .group_by("conversation", maintain_order=True)
        .head(50)
    )
    chats = [part.to_dicts() for part in long.partition_by("conversation")]

    def bodies(key: str) -> list[bytes]:
        return [json.dumps({key: chats[at % len(chats)]}).encode() for at in range(20 + 2 * REQUESTS)]

    ours = measure(root, "spi serve", "/v1/score", bodies("messages"))
    theirs = measure(
        root,
        "mlflow models serve -m models:/spi@champion --env-manager local",
        "/invocations",
        bodies("dataframe_records"),
    )
    print(f"Ratio of throughput: {ours / theirs:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
