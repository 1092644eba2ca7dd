"""Which workspaces may use a PostgreSQL store: its creator, that one's copies and clones, and those that join.

An unrelated workspace would apply its own retention, erasures and models to another team's cases.
"""

import subprocess

from spi.errors import StoreError
from spi.files import read_json, write_json
from spi.store.database import Database
from spi.store.postgres import Postgres
from spi.store.transaction import Store
from spi.workspace import Workspace

ROOT_COMMIT_FACT = "root commit"


def check_membership(workspace: Workspace, database: Postgres) -> None:
    """Raise unless the workspace has used this store, or is a git clone of the one that created it."""
    with database.reading() as store:
        store_id = store.fact("id")
        root_commit = store.fact(ROOT_COMMIT_FACT)
    # A marker from release 0.3 has no store id.
    if _read_marker(workspace) in ({"kind": "Postgres", "id": store_id}, {"kind": "Postgres"}):
        return
    if not root_commit or root_commit != _get_root_commit(workspace):
        raise StoreError(
            f"The store {database.name} belongs to another workspace. To share its cases, holds and retention, "
            "run `spi review join`. Otherwise unset SPI_DATABASE_URL, or give it an empty database."
        )


def record_membership(workspace: Workspace, database: Database) -> None:
    """Write the workspace's marker, by which a missing or foreign store is recognized later."""
    marker = {"kind": type(database).__name__}
    if isinstance(database, Postgres):
        with database.reading() as store:
            marker["id"] = store.fact("id") or ""
            has_owner = store.fact(ROOT_COMMIT_FACT) is not None
        if not has_owner:
            with database.writing() as store:
                record_owner(workspace, store)
    if _read_marker(workspace) != marker:
        write_json(workspace.store_note, marker)


def record_owner(workspace: Workspace, store: Store) -> None:
    store.set_fact(ROOT_COMMIT_FACT, _get_root_commit(workspace))


def _read_marker(workspace: Workspace) -> dict[str, str] | None:
    return read_json(workspace.store_note) if workspace.store_note.exists() else None


def _get_root_commit(workspace: Workspace) -> str:
    """Return the hash of the repository's first commit, or "" if there is none."""
    command = ["git", "-C", str(workspace.root), "rev-list", "--max-parents=0", "HEAD", "--"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
