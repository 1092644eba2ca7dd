"""Reviewers' labels and the chats that they were given on, kept beside the imports."""

import shutil
from pathlib import Path

import polars as pl

from spi.datasets.corpus import Corpus, combine
from spi.files import new_folder, read_versioned, write_json
from spi.workspace import Workspace

FORMAT = 1

# A reviewed conversation's key is `source~caseN:id`, since each case shows its own part of it.
CASE = r"^([^:]*)~case(\d+):"
ORIGINAL = pl.col("conversation").str.replace(CASE, "$1:")
CASE_NUMBER = pl.col("conversation").str.extract(CASE, 2).cast(pl.Int64)


def own_conversation(key: str, case: int) -> str:
    return key.replace(":", f"~case{case}:", 1)


def folder(workspace: Workspace) -> Path:
    return workspace.chats / "reviewed"


def folders(workspace: Workspace) -> list[Path]:
    """The labels from other stores, such as one that was lost, and then those from the present one."""
    return sorted((path.parent for path in workspace.chats.glob("reviewed*/reviewed.json")), reverse=True)


def store_of(labels: Path) -> str | None:
    """Return the id of the store whose verdicts a folder has."""
    return read_versioned(labels / "reviewed.json", FORMAT).get("store")


def load(workspace: Workspace) -> Corpus:
    """Where two stores have a verdict on one person, the present one's counts."""
    for each in folders(workspace):
        store_of(each)
    parts = [Corpus.load(each) for each in folders(workspace)]
    labels = pl.concat(part.labels for part in (Corpus(), *parts)).unique(
        "author", keep="last", maintain_order=True
    )
    return Corpus(combine(parts).messages, labels)


def save(workspace: Workspace, corpus: Corpus, store: str | None) -> None:
    """Replace what a store wrote before, which it can write again. Labels from any other store are kept."""
    target = folder(workspace)
    if target in folders(workspace) and (other := store_of(target)) != store:
        if not len(corpus.labels):
            return
        shutil.rmtree(kept := target.with_name(f"reviewed-{(other or 'first')[:8]}"), ignore_errors=True)
        target.rename(kept)
    shutil.rmtree(target, ignore_errors=True)
    if len(corpus.labels):
        with new_folder(target, workspace.state) as draft:
            corpus.save(draft)
            describe(draft, store)


def describe(labels: Path, store: str | None) -> None:
    write_json(labels / "reviewed.json", {"format": FORMAT, "store": store})
