"""How fast `spi data add` is in each format, as a whole process, and its peak memory.

python bench/readers.py CHATS [COPIES [FORMAT ...]]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import polars as pl

from spi.readers.chats import read_chats
from spi.readers.writing import as_given, write_pan


def lines(rows: pl.DataFrame, pattern: str, stamp: str, path: Path) -> None:
    said = rows.select(pl.format(pattern, pl.col("moment").dt.to_string(stamp), "author", "text"))
    path.write_text("".join(said.to_series()))


def export(rows: pl.DataFrame, head: dict, path: Path, **fields: pl.Expr | str) -> None:
    path.write_text(json.dumps(head)[:-1] + f', "messages": {rows.select(**fields).write_json()}}}')


def write(name: str, messages: pl.DataFrame, path: Path) -> None:
    table = as_given(messages).drop("source")
    rows = table.with_columns(moment=datetime(2024, 1, 13) + pl.duration(seconds=pl.int_range(pl.len()) * 20))
    rows = rows.with_columns(pl.col("moment") + pl.duration(hours=pl.col("conversation").rle_id()))
    unix, iso = pl.col("moment").dt.epoch("s").cast(pl.String), pl.col("moment").dt.to_string("%FT%T+00:00")
    writers = {
        "pan": lambda: write_pan(messages, path, "Benchmark"),
        "csv": lambda: table.write_csv(path),
        "jsonl": lambda: table.write_ndjson(path),
        "parquet": lambda: table.write_parquet(path),
        "xlsx": lambda: table.write_excel(path.open("wb")),
        "whatsapp": lambda: lines(rows, "{} - {}: {}\n", "%d/%m/%Y, %H:%M", path),
        "irc": lambda: lines(rows, "[{}] <{}> {}\n", "%F %T", path),
        "slack": lambda: rows.select("text", user="author", ts=unix).write_json(path),
        "discord": lambda: export(
            rows,
            {"channel": {"id": "1"}},
            path,
            type=pl.lit("Default"),
            timestamp=iso,
            author=pl.struct(id="author"),
            content="text",
        ),
        "telegram": lambda: export(
            rows, {"id": 1}, path, type=pl.lit("message"), date_unixtime=unix, from_id="author", text="text"
        ),
    }
    writers[name]()


def measure(name: str, path: Path) -> tuple[float, float]:
    """Return seconds and gigabytes. A small launcher keeps this process's own memory out of the figure."""
    workspace = path.with_name(f"{name}-workspace")
    subprocess.run(["spi", "init", workspace], check=True, capture_output=True)
    peak = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1)[2])"
    )
    start = time.perf_counter()
    command = [sys.executable, "-c", peak, "spi", "data", "add", path, "--format", name]
    output = subprocess.check_output(command, cwd=workspace, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, int(output.split()[-1]) / 2**20


def main(chats: str, copies: str = "1", *names: str) -> None:
    original = read_chats(Path(chats))
    messages = pl.concat(
        original.with_columns(pl.col("conversation", "text") + f" {n}") for n in range(int(copies))
    )
    print(f"{len(messages):,} messages on {os.cpu_count()} cores")
    for name in names or (
        "pan",
        "csv",
        "jsonl",
        "parquet",
        "xlsx",
        "whatsapp",
        "irc",
        "discord",
        "telegram",
        "slack",
    ):
        with tempfile.TemporaryDirectory() as folder:
            write(name, messages, Path(folder, "chats"))
            seconds, peak = measure(name, Path(folder, "chats"))
        print(f"{name:9} {len(messages) / seconds:9,.0f} messages/s  {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
