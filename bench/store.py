"""The store under load: python bench/store.py WORKSPACE CHATS [--only live history week] [--history N]

WORKSPACE has a champion, and is copied. CHATS is real chat, which `traffic.py` lays out as a week of it.
With SPI_DATABASE_URL set to an empty database, `week` runs there too, and the two sets of cases are compared.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil
from common import BIN, timed
from traffic import SHAPES, earlier_weeks, real

with socket.create_server(("127.0.0.1", 0)) as free:
    PORT = free.getsockname()[1]
PASSWORD = "a long password"
HEADERS = "Authorization: Bearer bench\r\nContent-Type: application/json"
POSTGRES = os.environ.pop("SPI_DATABASE_URL", None)

# The steps of the scoring flow for one file, without Prefect's server and without rewriting `scores/current`.
INBOX = """
import sys, time
from spi.connectors.inbox import take_in
from spi.review.intake import intake_for
from spi.tracking.registry import Registry
from spi.workspace import Workspace
workspace = Workspace.open()
intake = intake_for(workspace, Registry(workspace).load("champion"))
for file in sorted(workspace.root.glob("next-*.parquet")):
    file.rename(workspace.inbox / file.name)
    start = time.perf_counter()
    take_in(workspace), intake.catch_up()
    print(time.perf_counter() - start)
"""


@contextmanager
def copied(workspace: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        left_out = shutil.ignore_patterns(
            "review", "store.json", "data", "cache", "corpus", "prefect", "results"
        )
        root = shutil.copytree(workspace, Path(folder, "copy"), ignore=left_out)
        (root / "params.yaml").write_text(
            "inbox: {settle_seconds: 0}\nservice: {requests_per_second: 100000}\n"
        )
        subprocess.run(
            [BIN / "spi", "users", "add", "ana"],
            cwd=root,
            input=PASSWORD,
            text=True,
            check=True,
            capture_output=True,
        )
        yield root


@contextmanager
def serving(root: Path) -> Iterator[psutil.Popen]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = psutil.Popen(
        [BIN / "spi", "serve", "--port", str(PORT)],
        cwd=root,
        env=os.environ | {"SPI_API_TOKEN": "bench"},
        **quiet,
    )
    try:
        while server.poll() is None:
            with suppress(httpx.TransportError):
                if httpx.get(f"http://127.0.0.1:{PORT}/health", timeout=60, trust_env=False).is_success:
                    break
            time.sleep(0.5)
        yield server
    finally:
        server.kill()
        server.wait()


def bodies(rows: pl.DataFrame, size: int) -> list[bytes]:
    return [json.dumps({"messages": part.to_dicts()}).encode() for part in rows.iter_slices(size)]


async def send(path: str, requests: list[bytes], callers: int = 1) -> float:
    """Return the seconds that the requests took.

    The client is a bare socket, so as to leave the cores to spi.
    """
    waiting, start = iter(requests), time.perf_counter()

    async def caller() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", PORT)
        for body in waiting:
            head = f"POST {path} HTTP/1.1\r\nHost: spi\r\n{HEADERS}"
            writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
            answer = await reader.readuntil(b"\r\n\r\n")
            content = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", answer)[0]))
            if b" 200 " not in answer[:15]:
                sys.exit(f"{path} answered {content.decode()}")
        writer.close()

    await asyncio.gather(*(caller() for _ in range(callers)))
    return time.perf_counter() - start


def rate(path: str, rows: pl.DataFrame, size: int, callers: int = 1) -> float:
    return len(rows) / asyncio.run(send(path, bodies(rows, size), callers))


async def review_under_load(rows: pl.DataFrame, callers: int) -> list[float]:
    """Return the 99th percentiles, in ms, of the queue page and of a verdict while batches of
    500 keep coming.
    """
    load, pages, verdicts = asyncio.create_task(send("/v1/messages", bodies(rows, 500), callers)), [], []
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{PORT}", timeout=60, trust_env=False) as browser:

        def field(page: httpx.Response, name: str) -> str:
            return re.findall(rf'name="{name}" value="(\w+)"', page.text)[0]

        await browser.post(
            "/login",
            data={"name": "ana", "password": PASSWORD, "csrf": field(await browser.get("/login"), "csrf")},
        )
        while not load.done():
            pages.append((await browser.get("/")).elapsed.total_seconds())
            case = await browser.get("/cases/1?text=1")
            form = {name: field(case, name) for name in ("csrf", "revision")} | {
                "verdict": "unsure",
                "overrule": "true",
            }
            verdicts.append((await browser.post("/cases/1/decision", data=form)).elapsed.total_seconds())
            await asyncio.sleep(0.05)
    return [np.quantile(seconds, 0.99) * 1000 for seconds in (pages, verdicts)]


def live(workspace: Path, week: pl.DataFrame, names: list[str]) -> None:
    print(
        "Messages a second.  /v1/score: 1 caller, 8   live, 500 a request: 1 caller, 8   "
        "one a request, 32   p99 ms: queue, verdict"
    )
    for name in names:
        parts = list(SHAPES[name](week).iter_slices(40_000))
        with copied(workspace) as root, serving(root):
            rate("/v1/messages", parts[0], 5000)
            plain = [rate("/v1/score", parts[callers][:20_000], 500, callers) for callers in (1, 8)]
            stored = [
                rate("/v1/messages", part, 500, callers)
                for part, callers in zip(parts[1:], (1, 8), strict=False)
            ]
            single = rate("/v1/messages", parts[3][:2000], 1, 32)
            waits = asyncio.run(review_under_load(pl.concat([parts[3][2000:], parts[4]]), 8))
        print(f"{name:8}", *(f"{figure:12,.0f}" for figure in (*plain, *stored, single, *waits)), flush=True)


def history(workspace: Path, week: pl.DataFrame, size: int, names: list[str]) -> None:
    """Time the same traffic after a short history and after one a hundred times as long. Then erase someone."""
    print("stored     ms: a message, 500 a request, an inbox file of 500   GB: service, inbox   s: erasure")
    for name in names:
        for stored in (size // 100, size):
            rows = SHAPES[name](pl.concat([earlier_weeks(week, stored), week[:30_000]]))
            before, after = rows[:-25_000], rows[-25_000:]
            with copied(workspace) as root:
                for number, part in enumerate(before.iter_slices(500_000)):
                    part.write_parquet(root / f"next-{number:03}.parquet")
                timed(BIN / "python", "-c", INBOX, cwd=root)
                shutil.rmtree(root / "inbox" / "done")
                with serving(root) as server:
                    rate("/v1/messages", after[:1000], 100)
                    costs = [
                        1000 / rate("/v1/messages", after[1000:1200], 1),
                        500_000 / rate("/v1/messages", after[1200:15_000], 500),
                    ]
                    memory = server.memory_info().rss / 1e9
                for number, part in enumerate(after[15_000:].iter_slices(500)):
                    part.write_parquet(root / f"next-{number:03}.parquet")
                inbox = timed(BIN / "python", "-c", INBOX, cwd=root)
                costs.append(1000 * statistics.median(map(float, inbox.output.split())))
                asked = pl.DataFrame(
                    {"conversation": "aside", "author": "leaver", "text": "hello", "line": [1, 2]}
                )
                asked.write_parquet(root / "next-leaver.parquet")
                timed(BIN / "python", "-c", INBOX, cwd=root)
                erasure = timed("spi", "erase", "leaver", "--yes", cwd=root).seconds
            print(
                f"{name:8}{stored:10,}",
                *(f"{figure:10.2f}" for figure in (*costs, memory, inbox.gigabytes, erasure)),
                flush=True,
            )


def cases_of_a_week(workspace: Path, week: pl.DataFrame) -> dict[str, tuple]:
    """Each day, every conversation's lines go in turn to the live route, the inbox and `spi score --review`."""
    days = week.with_columns(day=pl.col("time").str.head(10), route=pl.col("line") % 3)
    with copied(workspace) as root, serving(root):
        for _, day in sorted(days.partition_by("day", as_dict=True, include_key=False).items()):
            by_route = [day.filter(route=route).drop("route") for route in range(3)]
            rate("/v1/messages", by_route[0], 500)
            by_route[1].write_csv(root / "inbox" / "day.csv")
            timed("spi", "inbox", cwd=root)
            by_route[2].write_csv(root / "day.csv")
            timed("spi", "score", "day.csv", "--out", "day", "--review", cwd=root)
        timed("spi", "inbox", cwd=root)
        week.write_csv(root / "week.csv")
        timed("spi", "score", "week.csv", "--out", "whole", cwd=root)
        whole, stored = (
            pl.read_parquet(root / name / "authors.parquet") for name in ("whole", "scores/current")
        )
        cases = json.loads(timed("spi", "cases", "list", "--json", cwd=root).output)["cases"]
    gap = whole.join(stored, on="author").select((pl.col("score") - pl.col("score_right")).abs().max()).item()
    flagged = set(whole.filter("flagged")["author"])
    missing = flagged - {case["author"] for case in cases}
    print(
        f"{len(cases)} cases. One file flags {len(flagged)}, of whom {len(missing)} have none. "
        f"Scores differ by at most {gap:.1e}."
    )
    return {case["author"]: (case["origin"], round(case["score"], 6), case["protect"]) for case in cases}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("chats", type=Path)
    parser.add_argument("--only", nargs="+", default=["live", "history", "week"])
    parser.add_argument("--history", type=int, default=4_000_000)
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES))
    given = parser.parse_args()
    week = real(given.chats)
    if "live" in given.only:
        live(given.workspace, week, given.shapes)
    if "history" in given.only:
        history(given.workspace, week, given.history, given.shapes)
    if "week" in given.only:
        cases = cases_of_a_week(given.workspace, week)
        if POSTGRES:
            os.environ["SPI_DATABASE_URL"] = POSTGRES
            print("The same cases on PostgreSQL:", cases_of_a_week(given.workspace, week) == cases)


if __name__ == "__main__":
    main()
