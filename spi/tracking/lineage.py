"""What a version was trained on, kept as hashes of ids that say nothing of anyone's label."""

import hashlib
import tempfile
from pathlib import Path

import polars as pl

from spi.datasets.corpus import Corpus
from spi.tracking.backend import unless_deleted
from spi.tracking.registry import Registry
from spi.workspace import Workspace

FILE = "trained_on.parquet"


def log_lineage(train: Corpus) -> None:
    import mlflow

    participants = train.participants()
    digests = pl.concat([_digests(participants[column].unique()) for column in ("conversation", "author")])
    with tempfile.TemporaryDirectory() as folder:
        digests.sort().to_frame("digest").write_parquet(Path(folder, FILE))
        mlflow.log_artifact(str(Path(folder, FILE)))


def trained_on(workspace: Workspace, author: str) -> list[int]:
    """Return the versions whose training data held an author, or whose record of it is missing."""
    registry = Registry(workspace)
    (digest,) = _digests(pl.Series("author", [author]))
    versions = (int(each.version) for each in registry.versions())
    return [version for version in versions if (seen := _seen(registry, version)) is None or digest in seen]


def unseen_by(registry: Registry, version: int, test: Corpus) -> Corpus:
    """Drop the conversations that a version was trained on, and those of positive authors it has met.

    If its record was deleted, nothing is dropped. A carved split never moves training data into the test.
    """
    if (seen := _seen(registry, version)) is None:
        return test
    participants = test.participants()
    met = _digests(participants["author"]).is_in(seen.implode()) & participants["positive"].fill_null(False)
    tainted = participants.filter(met | _digests(participants["conversation"]).is_in(seen.implode()))
    return test.only(participants.join(tainted, on="conversation", how="anti")["conversation"])


def new_to(registry: Registry, version: int, authors: pl.Series) -> pl.Series:
    """Return those of some authors' keys that were not in a version's training data."""
    seen = _seen(registry, version)
    return authors if seen is None else authors.filter(~_digests(authors).is_in(seen.implode()))


def _seen(registry: Registry, version: int) -> pl.Series | None:
    run = registry.find(str(version)).run_id
    with tempfile.TemporaryDirectory() as folder, unless_deleted():
        return pl.read_parquet(registry.client.download_artifacts(run, FILE, folder), glob=False)["digest"]
    return None


def _digests(keys: pl.Series) -> pl.Series:
    return pl.Series(
        [hashlib.sha256(f"{keys.name} {key}".encode()).digest()[:8] for key in keys], dtype=pl.Binary
    )
