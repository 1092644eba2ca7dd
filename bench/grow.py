"""Make a corpus of any size from a smaller one: python bench/grow.py CHATS MESSAGES OUT [LABELS]

Each further copy has new ids, and swaps the second half of every message for that of another, so its text
is distinct and no speed comes from skipping repeats. With LABELS, the positives go to OUT.txt: only the
first copy keeps their conversations, so that they stay as rare as they are in PAN-2012.
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import polars as pl

from spi.readers.chats import read_chats
from spi.readers.writing import as_given, write_pan


def copies(messages: pl.DataFrame, size: int, background: pl.DataFrame | None = None) -> Iterator[pl.DataFrame]:
    yield messages.head(size)
    size -= len(messages)
    words = pl.col("text").str.split(" ")
    half = (words.list.len() + 1) // 2
    for copy in count(1):
        if size <= 0:
            return
        spliced = words.list.head(half).list.concat(words.list.slice(half).shuffle(copy)).list.join(" ")
        made = (messages if background is None else background).with_columns(
            pl.col("conversation", "author") + f"-{copy}", spliced
        )
        yield made.head(size)
        size -= len(made)


def write_grown(parts: Iterator[pl.DataFrame], path: Path) -> None:
    """Write XML, CSV or Parquet, as the path's ending says."""
    if path.suffix == ".xml":
        return write_xml(parts, path)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        for number, part in enumerate(parts):
            as_given(part).drop("source").write_parquet(Path(folder, f"{number:05}.parquet"))
        table = pl.scan_parquet(folder)
        return table.sink_csv(path) if path.suffix == ".csv" else table.sink_parquet(path)


def write_xml(parts: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8") as whole:
        whole.write('<?xml version="1.0" encoding="UTF-8"?>\n<conversations>')
        for part in parts:
            write_pan(part, piece := path.with_suffix(".piece"), "")
            whole.write(
                piece.read_text("utf-8").partition("<conversations>")[2].rpartition("</conversations>")[0]
            )
            piece.unlink()
        whole.write("</conversations>\n")


def main(chats: str, size: str, out: str, labels: str | None = None) -> None:
    messages, background = read_chats(Path(chats)), None
    if labels:
        Path(out).with_suffix(".txt").write_text(positives := Path(labels).read_text())
        theirs = pl.col("author").is_in([f"chat:{name}" for name in positives.split()])
        background = messages.remove(theirs.any().over("conversation"))
    write_grown(copies(messages, int(size), background), Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
