"""A shared MLflow server and an outside Prefect server, on loopback, and the faults of unattended runs."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil
import pytest
from support import BIN, ROOT, free_port, needs, running, set_params, spi, spi_json, until
from test_events import receiver

from spi.errors import TransientError
from spi.files import write_json
from spi.stages.pipeline import push, reproduce
from spi.workspace import Workspace


@contextmanager
def proxy(target, failing):
    """Passes requests on, but answers 503 to those whose path has something that is `failing`."""

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            down = any(each in self.path for each in failing)
            headers = {"Content-Type": self.headers.get("Content-Type", "")}
            answer = (
                httpx.Response(503)
                if down
                else httpx.request(self.command, target + self.path, content=body, headers=headers, timeout=60)
            )
            self.send_response(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_shared_mlflow_server_and_a_503_that_refuses_no_one(copied, files, tmp_path):
    port, failing = free_port(), set()
    options = [
        "--backend-store-uri",
        f"sqlite:///{tmp_path}/shared.db",
        "--artifacts-destination",
        tmp_path / "kept",
    ]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (
        running(tmp_path, "mlflow", "server", *options, "--port", port, "--workers", 1, env=quiet),
        proxy(f"http://127.0.0.1:{port}", failing) as address,
    ):
        until(lambda: httpx.get(f"http://127.0.0.1:{port}/health").is_success)
        shared = {"MLFLOW_TRACKING_URI": address, "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
        set_params(copied, {"promotion": {"wait_for_person": True}})
        spi(copied, "models", "register", env=shared)
        spi(copied, "models", "promote", "lstm", env=shared)

        httpx.request(
            "DELETE",
            f"{address}/api/2.0/mlflow/model-versions/delete-tag",
            json={"name": "spi", "version": "3", "key": "decision"},
        )
        failing.add("trained_on")
        assert "did not answer" in spi(copied, "models", "register", status=1, env=shared).stderr
        failing.clear()
        assert "Version 3 is" in spi(copied, "models", "register", env=shared).stderr
        colleague = Workspace.create(tmp_path / "colleague").root
        assert (
            spi_json(colleague, "score", files / "chats.xml", "--out", "out", env=shared)["detector"] == "lstm"
        )


def test_on_an_outside_prefect_server_runs_neither_pile_up_nor_die_in_silence(copied, tmp_path):
    port, hook, posts = free_port(), free_port(), []
    api = f"http://127.0.0.1:{port}/api"
    outside = {
        "PREFECT_API_URL": api,
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "SPI_WEBHOOK_URL": f"http://127.0.0.1:{hook}",
    }
    set_params(copied, {"schedules": dict.fromkeys(("train", "score", "monitor", "benchmark"))})

    def post(path, **body):
        """Prefect answers 503 while its SQLite is busy. Its own client then asks again, as this does."""
        for _ in range(20):
            if (answer := httpx.post(f"{api}/{path}", json=body, timeout=60)).status_code != 503:
                break
            time.sleep(0.5)
        return answer.raise_for_status().json()

    def states():
        return sorted(run["state_type"] for run in post("flow_runs/filter"))

    def start(deployment, minutes_ago):
        due = {"scheduled_time": (datetime.now(UTC) - timedelta(minutes=minutes_ago)).isoformat()}
        post(f"deployments/{deployment}/create_flow_run", state={"type": "SCHEDULED", "state_details": due})

    home = {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_SERVER_DATABASE_TIMEOUT": "60"}
    with (
        running(tmp_path, "prefect", "server", "start", "--no-ui", "--port", port, env=home),
        receiver(hook, posts),
    ):
        until(lambda: httpx.get(f"{api}/health").is_success)
        with running(copied, "spi", "schedule", env=outside):
            until(lambda: len(post("deployments/filter")) == 4)
        moved, old = (
            shutil.move(copied, tmp_path / "elsewhere"),
            {each["id"] for each in post("deployments/filter")},
        )
        with running(moved, "spi", "schedule", env=outside):
            until(
                lambda: len(new := {each["id"] for each in post("deployments/filter")}) == 4 and not new & old
            )
        (score,) = (each["id"] for each in post("deployments/filter") if each["entrypoint"].endswith("score"))
        for minutes_ago in (15, 10, 5):
            start(score, minutes_ago)
        # With the inbox locked, a scoring run is slow.
        with Workspace(moved).lock("inbox"), running(moved, "spi", "schedule", env=outside) as schedule:
            until(lambda: states() == ["RUNNING"] and any(moved.glob(".spi/running/*")))
            slow = psutil.Process(schedule.pid).children(recursive=True)
            start(score, 0)
            until(lambda: states() == ["COMPLETED", "RUNNING"])
            for process in slow:
                process.send_signal(signal.SIGKILL)
            until(lambda: posts and states() == ["COMPLETED", "CRASHED"])
    assert [json.loads(body)["text"] for _, body in posts] == [
        "spi: The score flow was killed, perhaps for want of memory."
    ]


def test_dvcs_lock_and_remote_are_passing_faults_and_a_stale_lock_is_none(copied):
    workspace, lock = Workspace(copied), copied / ".dvc" / "tmp" / "rwlock"
    for name, held in (("dvc repro", True), ("unrelated", False)):
        with subprocess.Popen([name, "60"], executable=shutil.which("sleep")) as other:
            write_json(lock, {"write": {str(copied / "artifacts"): {"pid": other.pid, "cmd": "dvc repro"}}})
            try:
                with pytest.raises(TransientError) if held else nullcontext():
                    reproduce(workspace, "code")
            finally:
                other.kill()
    (copied.parent / "a file").touch()
    subprocess.run(
        [BIN / "dvc", "remote", "add", "-q", "-d", "team", copied.parent / "a file" / "remote"],
        cwd=copied,
        check=True,
    )
    with pytest.raises(TransientError, match="remote"):
        push(workspace)


def test_a_user_with_only_a_number_has_a_name():
    script = "import os; os.getuid = lambda: 54321\nimport spi, getpass; print(getpass.getuser())"
    nameless = {
        name: value
        for name, value in os.environ.items()
        if name not in ("LOGNAME", "USER", "LNAME", "USERNAME")
    }
    assert subprocess.check_output([sys.executable, "-c", script], env=nameless, text=True) == "user54321\n"


def test_the_manuals_systemd_units_are_sound(tmp_path):
    checker = needs(shutil.which("systemd-analyze"), "systemd-analyze is not on PATH")
    units = re.findall(
        r"```ini\n# /etc/systemd/system/(\S+)\n(.*?)```", (ROOT / "docs" / "operations.md").read_text(), re.S
    )
    for name, content in units:
        (tmp_path / name).write_text(content.replace("/opt/spi/bin", str(BIN)))
    done = subprocess.run([checker, "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert len(units) == 2 and (done.returncode, str(tmp_path) in done.stderr) == (0, False), done.stderr
