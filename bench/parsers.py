"""What each format's fast parser buys over its careful one alone: python bench/parsers.py CHATS"""

import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import polars as pl

from spi.readers.chats import read_chats
from spi.readers.formats import delimited, pan
from spi.readers.writing import as_given, write_pan

WITHOUT_FAST = {
    "xml": patch.object(pan, "plain_messages", lambda block: None),
    "csv": patch.object(delimited, "_is_regular", lambda *_: False),
    "jsonl": patch.object(pl, "read_ndjson", side_effect=pl.exceptions.ComputeError),
}


def seconds(path: Path, setting) -> float:
    with setting:
        start = time.perf_counter()
        read_chats(path)
        return time.perf_counter() - start


def main(chats: str) -> None:
    messages = read_chats(Path(chats))
    with tempfile.TemporaryDirectory() as folder:
        paths = {kind: Path(folder, f"chats.{kind}") for kind in WITHOUT_FAST}
        write_pan(messages, paths["xml"], "")
        as_given(messages).drop("source").write_csv(paths["csv"])
        as_given(messages).drop("source").write_ndjson(paths["jsonl"])
        for kind, path in paths.items():
            rounds = [(seconds(path, nullcontext()), seconds(path, WITHOUT_FAST[kind])) for _ in range(3)]
            both, careful = (sorted(times)[1] for times in zip(*rounds, strict=True))
            print(f"{kind:6} both {both:.2f} s, careful alone {careful:.2f} s: {careful / both:.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
