"""Where MLflow keeps its records: the workspace's SQLite file, or the server in `MLFLOW_TRACKING_URI`."""

import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlparse

from spi.errors import SpiError, TransientError, is_transient
from spi.files import clear_drafts, new_draft, read_json, write_json
from spi.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

# The name of both the experiment and the registered model.
NAME = "spi"

TAGS = {"mlflow.experimentKind": "custom_model_development"}

# Where MLflow writes absolute paths.
LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}

# Read once: MLflow writes this variable when it is pointed at a store.
SERVER = os.environ.get("MLFLOW_TRACKING_URI")


def store_uri(workspace: Workspace) -> str:
    return SERVER or _uri(workspace.mlruns / "mlflow.db")


def exists(workspace: Workspace) -> bool:
    return bool(SERVER) or (workspace.mlruns / "mlflow.db").exists()


def stamp(workspace: Workspace) -> str:
    """Return a value that differs whenever the store may have changed."""
    if SERVER:
        return str(time.time_ns())
    if not (database := workspace.mlruns / "mlflow.db").exists():
        return ""
    status = database.stat()
    # A clock ticks coarsely, so a file that has only just changed may change again and keep its time.
    settled = time.time() - status.st_mtime > 0.05
    return f"{status.st_ino} {status.st_mtime_ns} {status.st_size}" if settled else str(time.time_ns())


def remembered(workspace: Workspace, question: str, ask: Callable[[], Any]) -> Any:
    """Return what `ask` last gave, unless the store has changed since. Importing MLflow takes seconds."""
    note, now = workspace.state / "registry" / f"{question}.json", stamp(workspace)
    with suppress(OSError, ValueError):
        if (known := read_json(note))["stamp"] == now:
            return known["answer"]
    answer = ask()
    with suppress(OSError), workspace.lock("registry", quietly=True):
        write_json(note, {"stamp": now, "answer": answer})
    return answer


def location(workspace: Workspace) -> str | None:
    """Where an experiment keeps its files. A server chooses for itself."""
    return None if SERVER else (workspace.mlruns / "artifacts").as_uri()


def connect(workspace: Workspace) -> MlflowClient:
    """Point MLflow at the workspace's store, which is made on first use."""
    import mlflow

    database, artifacts = workspace.mlruns / "mlflow.db", location(workspace)
    with workspace.lock("registry", quietly=True):
        if SERVER:
            _prepare(SERVER, workspace)
        elif database.exists():
            _follow_move(database, artifacts)
            _upgrade_schema(database)
        else:
            # Migrations that are cut short leave a file that MLflow cannot open, so they run on a draft.
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=workspace.mlruns) as draft:
                _prepare(_uri(Path(draft, "mlflow.db")), workspace)
                Path(draft, "mlflow.db").rename(database)
    mlflow.set_tracking_uri(store_uri(workspace))
    mlflow.set_registry_uri(store_uri(workspace))
    if not SERVER:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
    return mlflow.MlflowClient()


def experiment(client: MlflowClient, workspace: Workspace, name: str = NAME) -> str:
    """Return the id of one of our experiments, even if it has been renamed. A deleted one is brought back."""
    from mlflow.entities import ViewType

    renamed = client.search_experiments(ViewType.ACTIVE_ONLY, filter_string=f"tags.spi = '{name}'")
    if not (found := renamed[0] if renamed else client.get_experiment_by_name(name)):
        return client.create_experiment(name, location(workspace), TAGS | {"spi": name})
    if found.lifecycle_stage != "active":
        client.restore_experiment(found.experiment_id)
    return found.experiment_id


@contextmanager
def unless_deleted() -> Iterator[None]:
    """Leave the block if MLflow no longer has what it asks for. A server that is only down is no such case."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except (MlflowException, FileNotFoundError) as error:
        if is_transient(error):
            raise TransientError(
                "The MLflow server did not answer. Check that it is up, and try again."
            ) from None


def first_home(workspace: Workspace) -> Path:
    """Return where the workspace was when MLflow last wrote to it, which is elsewhere for a fresh copy."""
    if not (database := workspace.mlruns / "mlflow.db").exists():
        return workspace.root
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        place = _artifact_location(connection)
    return Path(unquote(urlparse(place).path)).parent.parent if place else workspace.root


def _upgrade_schema(database: Path) -> None:
    """A newer MLflow refuses an older one's store. Its migrations are not atomic, so they run on a copy."""
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    try:
        MlflowClient(_uri(database), _uri(database))
        return
    except MlflowException as error:
        if "out-of-date database schema" not in str(error):
            raise
    clear_drafts(database.parent)
    with new_draft(database.parent) as folder, closing(sqlite3.connect(database, timeout=60)) as original:
        with closing(sqlite3.connect(folder / database.name)) as copy:
            original.backup(copy)
        command = [sys.executable, "-m", "mlflow", "db", "upgrade", _uri(folder / database.name)]
        if subprocess.run(command, capture_output=True).returncode:
            raise SpiError(
                f"{database} is from another version of MLflow, and was left as it is. Upgrade MLflow."
            )
        # Copied back in one transaction, so that open connections see it too.
        with closing(sqlite3.connect(folder / database.name)) as copy:
            copy.backup(original)


def _artifact_location(connection: sqlite3.Connection) -> str:
    """Where our experiments keep their files. They may have been renamed, and all but their models deleted."""
    query = "SELECT artifact_location FROM experiments UNION ALL SELECT storage_location FROM model_versions"
    places = (re.match(".*/mlruns/artifacts(?=/|$)", place or "") for (place,) in connection.execute(query))
    return next((place[0] for place in places if place), "")


def _uri(database: Path) -> str:
    return f"sqlite:///{quote(str(database))}"


def _prepare(uri: str, workspace: Workspace) -> None:
    from mlflow import MlflowClient

    client = MlflowClient(uri, uri)
    if not client.search_registered_models(f"name = '{NAME}'"):
        experiment(client, workspace)
        client.create_registered_model(NAME, description="Ranks chat authors for a person to review.")


def _follow_move(database: Path, artifacts: str | None) -> None:
    """Rewrite the stored paths if the workspace has been moved or copied."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        before = _artifact_location(connection)
        for table, column in LOCATIONS.items() if before not in ("", artifacts) else ():
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [before, artifacts])
