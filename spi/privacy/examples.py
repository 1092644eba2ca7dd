"""Signals' examples, as a place that holds chat text: in `data/signals`, in the store and in DVC's cache."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import polars as pl

from spi.datasets import examples
from spi.datasets.examples import ADDED, ANSWERS
from spi.datasets.imports import imports, scan
from spi.privacy.derived import Derived, record_data
from spi.privacy.place import Copy, Expiry, Person, Wanted
from spi.readers.messages import SCHEMA
from spi.readers.tombstones import Tombstone
from spi.review.teaching import answers_in, write_answers
from spi.store import messages, tables
from spi.store.opening import has_store, open_store
from spi.workspace import Workspace


@dataclass(frozen=True)
class Examples:
    """The caller of `find`, and of what it returns, holds the workspace lock."""

    workspace: Workspace

    def find(self, wanted: Wanted) -> Iterator[Copy]:
        """An example from a file names no author. It is someone's if it is a message that only they wrote."""
        added = examples.read(self.workspace, ADDED).filter(~pl.col("is_keyword"), origin="file")
        with open_store(self.workspace).reading() as store:
            answers = pl.concat([answers_in(store), examples.read(self.workspace, ANSWERS)]).unique()
        counts = Counter(key for key in answers["author"] if wanted(key))
        texts_by_author = self._find_sole_authors(added["text"], wanted) if len(added) else {}
        counts.update({key: len(texts) for key, texts in texts_by_author.items()})
        yield Copy("signals' examples", counts, partial(self._erase, texts_by_author), examples=texts_by_author)

    def hide_name(self, person: Person) -> None:
        """Nothing here is named after anyone."""

    def expire(self, expiry: Expiry) -> None:
        """A line that was marked in a case has left the store with its message. Its copies now follow."""
        with open_store(self.workspace).reading() as store:
            answers = answers_in(store)
        gone = (
            examples.read(self.workspace, ANSWERS).filter(origin="marked").join(answers, on="text", how="anti")
        )
        if len(gone):
            with self.workspace.lock("workspace"):
                _keep_only(self.workspace, pl.lit(True))
                record_data(self.workspace)

    def out_of_reach(self, key: str) -> Iterator[str]:
        if len(examples.read(self.workspace, ADDED).filter(origin="file")):
            yield "the files that signals came from, and examples that quote them in other words"

    def _find_sole_authors(self, texts: pl.Series, predicate: Wanted) -> dict[str, list[str]]:
        """Return, by author key, the `texts` that no one else wrote in an import or in the store."""
        imported = scan([entry.folder for entry in imports(self.workspace)], "messages", SCHEMA)
        matches = imported.select("author", pl.col("text").str.strip_chars()).filter(
            pl.col("text").is_in(texts.implode())
        )
        pairs = set(matches.unique().collect().rows())
        with open_store(self.workspace).reading() as store:
            pairs |= set(map(tuple, messages.list_authors_of_texts(store, set(texts))))
        author_counts = Counter(text for _, text in pairs)
        texts_by_author = defaultdict(list)
        for key, text in pairs:
            if predicate(key) and author_counts[text] == 1:
                texts_by_author[key].append(text)
        return texts_by_author

    def _erase(self, texts_by_author: Mapping[str, list[str]], person: Person) -> None:
        with open_store(self.workspace).writing() as store:
            store.delete(tables.examples, author=person.key)
        _remove_added_examples(self.workspace, texts_by_author.get(person.key, []))


def remove_erased_examples(workspace: Workspace, tombstone: Tombstone) -> None:
    """Repeat an erasure's removal of examples, without the messages that showed whose they were."""
    texts = list(filter(tombstone.has_example, examples.read(workspace, ADDED)["text"]))
    if texts:
        _remove_added_examples(workspace, texts)


def _remove_added_examples(workspace: Workspace, texts: list[str]) -> None:
    _keep_only(workspace, pl.col("is_keyword") | ~pl.col("text").is_in(texts))


def remove_signals(workspace: Workspace, names: Collection[str]) -> None:
    """The caller holds the workspace lock."""
    if has_store(workspace):
        with open_store(workspace).writing() as store:
            store.delete(tables.examples, signal=list(names))
    _keep_only(workspace, ~pl.col("signal").is_in(list(names)))
    record_data(workspace)


def remove_demo_signals(workspace: Workspace) -> None:
    """The user's own examples stay, even in a signal of the demo's."""
    with workspace.lock("workspace"):
        added = examples.read(workspace, ADDED)
        if len(own := added.remove(origin="demo")) < len(added):
            examples.write(workspace, ADDED, own)
            remove_signals(workspace, set(added["signal"]) - set(own["signal"]))


def _keep_only(workspace: Workspace, kept: pl.Expr) -> None:
    """The copies go first, since some are found by the hashes of the files that are about to change."""
    Derived.of(workspace).delete_named(ADDED, ANSWERS)
    for name in (ADDED, ANSWERS):
        examples.write(workspace, name, examples.read(workspace, name).filter(kept))
    write_answers(workspace)
