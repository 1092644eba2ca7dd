"""What spi uses of DVC, Prefect and MLflow beyond their public interfaces.

`pyproject.toml` pins each to a minor version. Before moving a pin, run these tests with the new one.
"""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

from support import environment, run

from spi.stages.pipeline import plan, push
from spi.stages.repair import repair
from spi.tracking.backend import LOCATIONS
from spi.workspace import Workspace


def test_dvc_plans_the_stages_in_order(trained):
    stages = plan(Workspace(trained), ["evaluate@evidence"])["evaluate@evidence"]
    places = [stages.index(name) for name in ("data.dvc", "validate", "fit@evidence", "evaluate@evidence")]
    assert places == sorted(places) and "fit@maxent" not in stages


def test_dvcs_schema_tells_a_whole_lock_file_from_a_cut_one(copied):
    lock = copied / "dvc.lock"
    repair(Workspace(copied))
    whole = lock.read_text()
    lock.write_text(whole[: whole.index("cmd:")])
    repair(Workspace(copied))
    assert not lock.exists()


def test_what_dvc_pushes_comes_back_whole(copied, tmp_path):
    run(copied, "dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    push(Workspace(copied))
    wanted = [
        next(copied.glob("data/chats/*/messages.parquet")),
        copied / "artifacts/evidence/model/model.json",
    ]
    before = [path.read_bytes() for path in wanted]
    subprocess.run(["rm", "-rf", copied / ".dvc" / "cache", *wanted], check=True)
    run(copied, "dvc", "pull", "--force", "--allow-missing")
    assert [path.read_bytes() for path in wanted] == before


def test_mlflow_keeps_absolute_paths_only_where_a_move_rewrites_them(trained):
    with closing(sqlite3.connect(trained / "mlruns" / "mlflow.db")) as store:
        columns = store.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        ).fetchall()
        found = {
            (table, column)
            for table, column in columns
            if store.execute(f"SELECT 1 FROM {table} WHERE \"{column}\" LIKE '%/mlruns/artifacts%'").fetchone()
        }
    assert found == set(LOCATIONS.items())


def test_prefect_has_the_workers_that_are_drained_and_the_app_that_is_served(tmp_path):
    script = """
import inspect
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import create_app
EventsWorker.drain_all(), APILogWorker.drain_all()
print(*inspect.signature(create_app).parameters)
"""
    home = environment({"PREFECT_HOME": os.fspath(tmp_path)})
    assert {"ephemeral", "final"} <= set(
        subprocess.check_output([sys.executable, "-c", script], env=home, text=True).split()
    )
