"""The store under real servers' settings, stalled processes, a full disk and foreign workspaces."""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from support import ROOT, needs, serving, spi, until
from team import Team, scam, talk

from spi.errors import InputError, StoreError, TransientError
from spi.store import database
from spi.store import postgres as postgres_store


def execute_sql(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture
def postgres_team(team, postgres, monkeypatch):
    monkeypatch.setenv("SPI_DATABASE_URL", postgres)
    return team


def test_unrelated_workspace_must_ask_to_join(postgres_team, new_workspace):
    postgres_team.live(scam("c", "x", "y"))
    stranger = Team(new_workspace(), postgres_team.model)
    with pytest.raises(StoreError, match=r"belongs to another workspace.*spi review join"):
        stranger.cases()
    spi(stranger.root, "review", "join")
    assert list(stranger.cases()) == ["x"]


def test_documented_setup_works_for_a_user_who_is_not_a_superuser(team, postgres, monkeypatch):
    server, _, database_name = postgres.rpartition("/")
    user = f"user_{uuid.uuid4().hex}"
    execute_sql(postgres, f"CREATE USER {user}", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    monkeypatch.setenv("SPI_DATABASE_URL", postgres.replace("//spi@", f"//{user}@"))
    with pytest.raises(StoreError, match="OWNER TO"):
        team.cases()

    (documented,) = [
        line for line in (ROOT / "docs" / "store.md").read_text().splitlines() if line.startswith("createdb")
    ]
    command = documented.replace("spi spi", f"{user} {database_name}_owned").split()
    subprocess.run([*command, "--maintenance-db", f"{server}/postgres"], check=True)
    monkeypatch.setenv("SPI_DATABASE_URL", postgres.replace("//spi@", f"//{user}@") + "_owned")
    assert team.live(scam("c", "x", "y")).opened == 1
    execute_sql(postgres, f"DROP DATABASE {database_name}_owned WITH (FORCE)", f"DROP USER {user}")


@pytest.mark.parametrize("password", ["p@ss/s3cr3t", "p@s3cr3t", "p@ss/x?s3cr3t"])
def test_unescaped_password_is_never_printed(team, monkeypatch, password):
    monkeypatch.setenv("SPI_DATABASE_URL", f"postgresql://spi:{password}@127.0.0.1:1/spi")
    with pytest.raises(InputError, match="%40") as raised:
        team.cases()
    assert "s3cr3t" not in str(raised.value)


def test_wrong_password_is_named(team, postgres, monkeypatch):
    monkeypatch.setenv("SPI_DATABASE_URL", postgres.replace("//spi@", "//password_user:wr0ng@"))
    with pytest.raises(StoreError, match="Cannot log in") as raised:
        team.cases()
    needs("does not exist" not in str(raised.value), "the server does not ask password_user for a password")
    assert "password is wrong" in str(raised.value) and "wr0ng" not in str(raised.value)


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_concurrent_writes_succeed_at_any_default_isolation_level(postgres_team, postgres, level):
    execute_sql(
        postgres, f"ALTER DATABASE {postgres.rpartition('/')[2]} SET default_transaction_isolation = '{level}'"
    )
    store_database = postgres_team.database

    def write(index):
        with store_database.writing() as store:
            store.record("test", str(index))
            time.sleep(0.01)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(20)))
    with store_database.reading() as store:
        assert store.last_id("audit") == 20


@contextmanager
def stall_lock_holder(root, lock, heartbeat_timeout=60):
    """Yield a stopped process that holds a lock. Once continued, it tries to set the fact `stale`."""
    script = f"""
import os, signal
from spi.store import postgres
from spi.store.opening import open_store
from spi.workspace import Workspace
postgres.HEARTBEAT_TIMEOUT_SECONDS = {heartbeat_timeout}
database = open_store(Workspace.open())
with database.{lock}() as store:
    os.kill(os.getpid(), signal.SIGSTOP)
    if store:
        store.set_fact("stale", "yes")
    else:
        with database.writing() as store:
            store.set_fact("stale", "yes")
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=root, stderr=subprocess.DEVNULL) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("lock", ["writing", "scoring_turn"])
def test_stalled_lock_holder_times_out_writers_and_fails_the_health_check(each_team, monkeypatch, lock):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(database, "HEALTH_TIMEOUT_SECONDS", 0.2)
    each_team.live(talk("c", "p", "q"))
    with stall_lock_holder(each_team.root, lock):
        for blocked_call in (lambda: each_team.live(scam("d", "x", "y")), each_team.database.check):
            with pytest.raises(TransientError, match="Timed out waiting for a lock"):
                blocked_call()
    each_team.database.check()
    assert each_team.live(scam("d", "x", "y")).opened == 1


@pytest.mark.parametrize("lock", ["writing", "scoring_turn"])
def test_postgres_frees_a_stalled_lock_and_refuses_its_holders_write(postgres_team, lock):
    postgres_team.cases()
    with stall_lock_holder(postgres_team.root, lock, heartbeat_timeout=1) as process:
        assert postgres_team.live(scam("d", "x", "y")).opened == 1
        process.send_signal(signal.SIGCONT)
        assert process.wait(30) == 1
    with postgres_team.database.reading() as store:
        assert store.fact("stale") is None


def test_postgres_keeps_the_lock_of_a_slow_holder(postgres_team, monkeypatch):
    monkeypatch.setattr(postgres_store, "HEARTBEAT_TIMEOUT_SECONDS", 1)
    with postgres_team.database.scoring_turn(), postgres_team.database.writing() as store:
        time.sleep(2)
        store.set_fact("slow", "yes")
    with postgres_team.database.reading() as store:
        assert store.fact("slow") == "yes"


def test_health_fails_while_the_disk_is_full(release_3_workspace, small_disk):
    root = shutil.copytree(release_3_workspace, small_disk / "workspace")
    with serving(root) as (client, _):
        with (small_disk / "filler").open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(small_disk).free)
        response = client.get("/health")
        assert response.status_code == 503 and "disk is full" in response.text
        (small_disk / "filler").unlink()
        until(lambda: client.get("/health").is_success, 60)
