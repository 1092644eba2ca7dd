"""The training data with DVC's copies of it, as a place that holds chat text."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from spi.datasets import imports, reviewed
from spi.datasets.corpus import MARKED, Corpus
from spi.datasets.splits import sides
from spi.files import clear_drafts, replacing
from spi.privacy.derived import Derived, any_row, record_data
from spi.privacy.place import Copy, Expiry, Person, Wanted, collect_fingerprints, find_contacts, rows_by_key
from spi.privacy.stored import EXPIRED_CASES, expired_cases
from spi.review.feedback import write_feedback
from spi.review.teaching import write_answers
from spi.stages.pipeline import remotes
from spi.store import tables
from spi.store.opening import has_store, open_store
from spi.workspace import Workspace


@dataclass(frozen=True)
class TrainingData:
    """The caller of `find`, and of what it returns, holds the workspace lock."""

    workspace: Workspace

    def find(self, wanted: Wanted) -> Iterator[Copy]:
        # First, because some copies are found by the hashes of the files that are about to change.
        derived = Derived.of(self.workspace)
        for place, files in {"DVC cache": derived.cached, "stage outputs": derived.outputs}.items():
            rows = sum((Counter(rows_by_key(table, wanted)) for _, table in derived.tables(files)), Counter())
            yield Copy(place, rows, partial(_from_derived, derived), "files that hold them are deleted")
        for entry in imports.imports(self.workspace):
            source = f"{entry.name}, the file that was imported"
            place = f"data: import {entry.number}, {entry.name}"
            copy = _build_copy(place, entry.folder, wanted, partial(self._from_import, entry))
            yield copy._replace(out_of_reach=(source,))
        for folder in reviewed.folders(self.workspace):
            yield _build_copy(
                f"data: {folder.name} chats", folder, wanted, partial(self._from_reviewed, folder)
            )

    def hide_name(self, person: Person) -> None:
        Derived.of(self.workspace).delete(person.is_named_in)
        for entry in imports.imports(self.workspace):
            if person.hidden_in(entry.name) != entry.name or person.is_named_in(
                _table(entry.folder, "messages")
            ):
                self._from_import(entry, person)
        for folder in reviewed.folders(self.workspace):
            if person.is_named_in(_table(folder, "messages")):
                _from_corpus(folder, person)

    def expire(self, expiry: Expiry) -> None:
        """Imports do not expire. Reviewed chats lose what the store has lost, and keep their labels."""
        database = open_store(self.workspace)
        with database.reading() as stored:
            if not (numbers := expired_cases(stored)):
                return
        with self.workspace.lock("workspace"):
            Derived.of(self.workspace).delete(any_row(reviewed.CASE_NUMBER.is_in(numbers)))
            if reviewed.folder(self.workspace).exists():
                write_feedback(self.workspace)
                record_data(self.workspace)
        with database.writing() as stored:
            stored.set_fact(EXPIRED_CASES, str([each for each in expired_cases(stored) if each not in numbers]))

    def out_of_reach(self, key: str) -> Iterator[str]:
        return (f"the DVC remote {remote}, and its clones" for remote in remotes(self.workspace))

    def _from_import(self, entry: imports.Import, person: Person) -> None:
        self._pin_split()
        left = _from_corpus(entry.folder, person)
        if (pinned := self.workspace.chats / imports.PINNED).exists():
            _rewrite(pinned, person)
        name = person.hidden_in(entry.name)
        imports.describe(entry.folder, name, entry.split, entry.counts | left.counts(), entry.demo)

    def _from_reviewed(self, folder: Path, person: Person) -> None:
        """Their case has gone, and with it the reason to keep the others' lines in it."""
        _from_corpus(folder, person)
        write_feedback(self.workspace)

    def _pin_split(self) -> None:
        """A carved split follows from who spoke with whom, so without a record an erasure would move others."""
        entries = imports.imports(self.workspace)
        if all(entry.split == "train" for entry in entries):
            share = self.workspace.settings().corpus.test_share
            placed = sides([entry.load() for entry in entries], share, imports.pinned(self.workspace))
            with replacing(self.workspace.chats / imports.PINNED) as draft:
                placed.write_parquet(draft)


def remove_import(workspace: Workspace, entry: imports.Import) -> None:
    """Take an import out, with every copy of its messages. The caller holds the workspace lock."""
    participants = entry.load().participants().select("conversation", "author")

    def has_them(table: pl.LazyFrame) -> bool:
        return (
            table.join(participants.lazy(), on=participants.columns, how="semi")
            .select(pl.len())
            .collect()
            .item()
            > 0
        )

    Derived.of(workspace).delete(has_them)
    if has_store(workspace):
        with open_store(workspace).writing() as stored:
            asked = pl.DataFrame(
                [(row.id, row.author, row.text) for row in stored.rows(tables.examples) if not row.message],
                {"id": pl.Int64, "author": pl.String, "text": pl.String},
                orient="row",
            )
            stored.delete(
                tables.examples,
                id=asked.join(entry.load().messages, on=["author", "text"], how="semi")["id"].to_list(),
            )
        write_answers(workspace)
    imports.remove(workspace, entry)
    record_data(workspace)


def _build_copy(location: str, directory: Path, predicate: Wanted, remove: Callable[[Person], None]) -> Copy:
    # Line numbers are left out, since they may be spi's own.
    messages = _table(directory, "messages").drop("line").with_columns(reviewed.ORIGINAL)
    message_counts = rows_by_key(messages, predicate)
    return Copy(
        location,
        rows_by_key(_table(directory, "labels"), predicate) | message_counts,
        remove,
        messages=collect_fingerprints(messages, message_counts),
        contacts=find_contacts(messages, message_counts),
    )


def _table(folder: Path, name: str) -> pl.LazyFrame:
    return pl.scan_parquet(folder / f"{name}.parquet", glob=False)


def _from_derived(derived: Derived, person: Person) -> None:
    derived.delete(any_row(pl.col("author") == person.key))


def _from_corpus(folder: Path, person: Person) -> Corpus:
    """The messages go last, since they are how an interrupted erasure finds the folder again."""
    clear_drafts(folder)
    theirs = pl.col("author") == person.key
    places = _table(folder, "messages").filter(theirs).select(pl.struct(*MARKED)).collect().to_series()
    marked = _rewrite(folder / "marked.parquet", person, pl.struct(*MARKED).is_in(places.implode()))
    labels = _rewrite(folder / "labels.parquet", person, theirs)
    return Corpus(_rewrite(folder / "messages.parquet", person, theirs), labels, marked)


def _rewrite(path: Path, person: Person, unwanted: pl.Expr | bool = False) -> pl.DataFrame:
    """Rewrite a table without some rows, and without the person's id in its conversations' names."""
    kept = pl.read_parquet(path, glob=False).remove(unwanted)
    if "conversation" in kept:
        kept = kept.with_columns(person.hidden_in_keys(kept["conversation"]))
    with replacing(path) as draft:
        kept.write_parquet(draft)
    return kept
