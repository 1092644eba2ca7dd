"""Chats together with their label files, as the user names them or as PAN-2012 is distributed."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from spi.datasets.corpus import LABELS, MARKED, Corpus
from spi.datasets.labels import read_labels, read_marked
from spi.errors import InputError
from spi.readers.chats import chats_at, spooled
from spi.readers.entries import Entry, entries
from spi.readers.formats.base import Reading
from spi.readers.messages import in_order
from spi.readers.spool import Spool

# Chats, positive authors and marked lines. `diff.txt` looks like marked lines, and is not.
PAN_FILES = {
    "train": (r"training-corpus-[\d-]+\.xml", r"training-corpus-predators-[\d-]+\.txt", None),
    "test": (r"test-corpus-[\d-]+\.xml", r"groundtruth-problem1\.txt", r"groundtruth-problem2\.txt"),
}


@dataclass(frozen=True)
class Part:
    name: str
    split: str
    chats: list[Entry]
    labels: Entry | None
    lines: Entry | None

    def read_labels(self, spool: Spool, partial: bool = False) -> pl.DataFrame:
        if not self.labels:
            return LABELS.to_frame()
        authors = spool.scan().select("author").unique().collect(engine="streaming")["author"]
        # The list may still name someone whose messages were left out because they were erased.
        named = pl.concat([authors, pl.Series(list(spool.reading.erased_authors), dtype=pl.String)]).unique()
        return read_labels(self.labels, named, self.name, partial, spool.reading).filter(
            pl.col("author").is_in(authors.implode())
        )

    def read_marked(self, messages: pl.LazyFrame, reading: Reading) -> pl.DataFrame:
        return read_marked(self.lines, messages, reading) if self.lines else MARKED.to_frame()


def find_parts(
    path: Path | str, labels: Path | None, lines: Path | None, split: str | None, query: str | None = None
) -> list[Part]:
    (files, name), given = (
        chats_at(str(path), query),
        [single_file(each) if each else None for each in (labels, lines)],
    )

    def named(pattern: str | None) -> Entry | None:
        return next((file for file in files if pattern and re.search(f"{pattern}$", file.path.name)), None)

    parts = []
    for side, patterns in PAN_FILES.items() if len(files) > 1 and not labels else ():
        chats, positives, marked = map(named, patterns)
        if chats and split in (None, side):
            if not positives:
                raise InputError(f"{name} lacks the list of positive authors for {chats.path.name}. Add it.")
            parts.append(Part(chats.path.name, side, [chats], positives, given[1] or marked))
    return parts or [Part(name, split or "train", files, *given)]


def read_corpus(
    path: Path, labels: Path | None, lines: Path | None = None, reading: Reading | None = None
) -> Corpus:
    """Read labelled chats into memory. Of PAN-2012, that is the test split."""
    part, reading = find_parts(path, labels, lines, None)[-1], reading or Reading()
    if not part.labels:
        raise InputError("Give the positive authors with --labels FILE.")
    with spooled(part.chats, reading, part.name) as spool:
        known = part.read_labels(spool)
        messages = in_order(pl.concat(spool.new_messages(), how="diagonal"))
    return Corpus(messages, known, part.read_marked(messages.lazy(), reading))


def single_file(path: Path) -> Entry:
    if len(found := entries(path)) != 1:
        raise InputError(f"{path} must be one file.")
    return found[0]
