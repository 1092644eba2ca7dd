"""Folders of results, as a place that holds chat text."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from spi.files import read_json
from spi.privacy.place import Copy, Expiry, Person, Wanted, collect_fingerprints, rows_by_key
from spi.reports.redaction import CONVERSATION, KEY, drop_people, read_table
from spi.reports.result_files import SUMMARY, is_ours
from spi.workspace import Workspace


@dataclass(frozen=True)
class ResultFolders:
    workspace: Workspace

    def find(self, wanted: Wanted) -> Iterator[Copy]:
        for folder in self._folders()[0]:
            authors = read_table(folder, "authors").select(KEY, "messages")
            message_counts = {key: count for key, count in authors.iter_rows() if wanted(key)}
            if not message_counts:
                continue
            # Only flagged authors have their lines here.
            lines = read_table(folder, "lines").select(CONVERSATION, "text", author=KEY).lazy()
            yield Copy(
                f"scores: {folder}",
                dict.fromkeys(message_counts, 1),
                partial(_erase, folder),
                messages=collect_fingerprints(lines, message_counts),
                scored_counts=message_counts,
            )

    def hide_name(self, person: Person) -> None:
        for folder in self._folders()[0]:
            if person.is_named_in(read_table(folder, "conversations").lazy().select(CONVERSATION)):
                _erase(folder, person)

    def expire(self, expiry: Expiry) -> None:
        """Old results keep only those on hold.

        The current ones lose whoever has lost messages, until rewritten.
        """
        for folder in self._folders()[0]:
            written = max(file.stat().st_mtime for file in (*folder.glob("authors.*"), *folder.glob(SUMMARY)))
            if written < expiry.cutoff:
                drop_people(folder, lambda key: key not in expiry.held.people, spare=expiry.held.people)
            elif folder == self.workspace.scores / "current" and expiry.authors:
                drop_people(folder, expiry.authors.__contains__)

    def out_of_reach(self, key: str) -> Iterator[str]:
        theirs = (folder for folder in self._folders()[1] if _rows_in(folder, key.__eq__))
        return (f"{folder}, which belongs to another workspace: erase there too" for folder in theirs)

    def _folders(self) -> tuple[list[Path], list[Path]]:
        """Return this workspace's folders, and those noted by one that it is a copy of."""
        root, ours, theirs = self.workspace.root, set[Path](), set[Path]()
        for note in map(read_json, self.workspace.state.glob("results/[!.]*.json")):
            folder, owner = Path(note["folder"]), Workspace.find(note["workspace"])
            (ours if owner in (None, self.workspace) else theirs).add(folder)
        for parent, children, files in os.walk(root):
            # Another workspace inside this one answers for its own.
            children[:] = [
                name for name in children if name[0] != "." and not Workspace.find(Path(parent, name))
            ]
            if "authors.parquet" in files or "authors.csv" in files:
                ours.add(Path(parent))

        def present(folders: set[Path]) -> list[Path]:
            return sorted(folder for folder in folders if is_ours(folder) and any(folder.glob("authors.*")))

        return present(ours), present(theirs - ours)


def _rows_in(folder: Path, wanted: Wanted) -> dict[str, int]:
    return rows_by_key(read_table(folder, "authors").lazy().select(author=KEY), wanted)


def _erase(folder: Path, person: Person) -> None:
    drop_people(folder, person.key.__eq__, rename=person.hidden_in_keys)
