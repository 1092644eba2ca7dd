"""Settings that must be equal in all workspaces that share a PostgreSQL store."""

import json

from spi.files import fingerprint, read_json, write_json
from spi.store.opening import open_store
from spi.store.postgres import Postgres
from spi.workspace import Workspace


def synchronize_setting[T](workspace: Workspace, name: str, local_value: T) -> T:
    """Return the store's value of a setting. The last edit in any workspace wins.

    A workspace that is new to the store adopts the store's value, or publishes its own if there is none.

    Args:
        name: The setting's name.
        local_value: This workspace's value, which must be JSON-serializable.
    """
    database = open_store(workspace)
    if not isinstance(database, Postgres):
        return local_value
    fact_name = f"setting {name}"
    with database.reading() as store:
        marker_path = workspace.state / "shared-settings" / f"{store.fact('id')}.{name}.json"
        shared_value = json.loads(store.fact(fact_name) or "null")
    previous_hash = read_json(marker_path) if marker_path.exists() else None
    if previous_hash == fingerprint(local_value):
        return shared_value
    if previous_hash is not None or shared_value is None:
        shared_value = local_value
        with database.writing() as store:
            store.set_fact(fact_name, json.dumps(local_value))
    with workspace.lock("shared settings", quietly=True):
        write_json(marker_path, fingerprint(local_value))
    return shared_value
