"""Adding chats to a workspace: all or nothing, and nothing twice."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl
from pyarrow.parquet import ParquetWriter

from spi.datasets import imports
from spi.datasets.corpus import LABELS, MARKED
from spi.datasets.labelled_chats import Part
from spi.errors import InputError
from spi.readers.assembling import FINGERPRINT
from spi.readers.chats import spooled
from spi.readers.cutting import CHANNEL
from spi.readers.formats.base import Reading
from spi.readers.messages import SCHEMA
from spi.readers.spool import Spool
from spi.workspace import Workspace


def import_parts(
    workspace: Workspace, parts: list[Part], reading: Reading, partial: bool
) -> list[dict[str, Any]]:
    """Return, for each part, its split and what was new in it. Any demo corpus is replaced."""
    with ExitStack() as stack:
        spools = [stack.enter_context(spooled(part.chats, reading, part.name)) for part in parts]
        labels = [part.read_labels(spool, partial) for part, spool in zip(parts, spools, strict=True)]
        stack.enter_context(workspace.lock("workspace"))
        present = imports.imports(workspace)
        real = [entry for entry in present if not entry.demo]
        results = []
        with ExitStack() as drafts:
            for number, (part, spool, known) in enumerate(zip(parts, spools, labels, strict=True)):
                folder = drafts.enter_context(imports.draft(workspace, present, number))
                counts = _write(folder, part, spool, known, real)
                imports.describe(folder, part.name, part.split, counts)
                results.append({"split": part.split, **counts})
        added = imports.imports(workspace)[len(present) :]
        for entry in (*present, *added):
            if entry.demo or not any(entry.counts[name] for name in ("messages", "labels", "marked_lines")):
                imports.remove(workspace, entry)
        return results


def _write(
    folder: Path, part: Part, spool: Spool, labels: pl.DataFrame, present: list[imports.Import]
) -> dict[str, int]:
    stored = [entry.folder for entry in present]
    known = imports.scan(stored, "messages", SCHEMA)
    schema = SCHEMA.to_frame().to_arrow().schema
    with ParquetWriter(folder / "messages.parquet", schema, compression="lz4", use_dictionary=False) as file:
        for fresh in spool.new_messages(known):
            file.write_table(fresh.select(*SCHEMA).to_arrow(), row_group_size=100_000)
    messages = pl.scan_parquet(folder / "messages.parquet", glob=False)
    ids = (pl.col(name).hash().n_unique().alias(f"{name}s") for name in ("conversation", "author"))
    counts = messages.select(*ids, messages=pl.len()).collect(engine="streaming").row(0, named=True)
    if counts["messages"] < spool.rows:
        _refuse_other_split(
            spool,
            imports.scan([each.folder for each in present if each.split != part.split], "messages", SCHEMA),
        )

    marked = part.read_marked(pl.concat([known, messages]), spool.reading)
    marked.write_parquet(folder / "marked.parquet")
    labels.write_parquet(folder / "labels.parquet")
    return counts | {
        "positives": len(labels.filter("positive")),
        "labels": len(
            labels.join(imports.scan(stored, "labels", LABELS).collect(), on=list(LABELS), how="anti")
        ),
        "marked_lines": len(
            marked.join(imports.scan(stored, "marked", MARKED).collect(), on=list(MARKED), how="anti")
        ),
    }


def _refuse_other_split(spool: Spool, other: pl.LazyFrame) -> None:
    ours, theirs = (table.select(CHANNEL, FINGERPRINT) for table in (spool.scan(), other))
    if (
        count := ours.join(theirs, on=["conversation", "fingerprint"], how="semi")
        .select(pl.len())
        .collect()
        .item()
    ):
        raise InputError(
            f"{count:,} of these messages are already in the other split. "
            "Leave them out, or take that import out with `spi data remove`."
        )
