"""What the tests share besides fixtures."""

import atexit
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest
import yaml

from spi.datasets.corpus import Corpus
from spi.errors import InputError
from spi.models.fetching import fetch_encoder
from spi.readers.cleaning import as_messages
from spi.settings import Settings

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored"
BIN = Path(sysconfig.get_path("scripts"))
OUTBOUND_LOG = Path(tempfile.gettempdir(), f"spi-outbound-{uuid.uuid4()}.log")

# One author repeats this 50 times in the test corpus.
MARKER = "zqxjkvmarker"

CHATS = 420
TINY = {
    "encoder": {"name": None},
    "lstm": {
        "vocabulary": {"min_count": 5},
        "language_model": {"units": 32, "epochs": 1, "batch": 16},
        "conversations": {"units": 16, "epochs": 6, "learning_rate": 0.01},
        "participants": {"buckets": 2000},
    },
    "benchmarks": {
        "imdb": {
            "language_model": {"units": 16, "epochs": 1, "batch": 8},
            "classifier": {"units": 16, "epochs": 8, "learning_rate": 0.02},
            "fasttext": {"buckets": 2000, "dimensions": 10},
        },
        "sms": {"splits": 2, "epochs": 10},
        "profiling": {"rounds": 50},
    },
}


def needs(found, reason):
    """Skip a test that this machine lacks something for. In CI nothing may be lacking."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


def pretrained_encoder():
    """The default encoder's folder. It is fetched here, since the commands under test may not call out."""
    try:
        return fetch_encoder(Settings.model_validate({}).encoder.name, ROOT)
    except InputError:
        pytest.skip("the default encoder cannot be fetched from Hugging Face")


@contextmanager
def serving(root, env=None, status=200):
    """Yield a client of `spi serve` that has the API's token, and the process."""
    port = free_port()
    with (
        running(root, "spi", "serve", "--port", port, env=env) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
    ):
        until(lambda: client.get("/health").status_code == status, pause=0.2)
        client.headers["Authorization"] = f"Bearer {(root / 'review' / 'api-token').read_text()}"
        yield client, process


def overlay(base, changes):
    return base | {
        name: overlay(base.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in changes.items()
    }


def set_params(root, changes):
    path = root / "params.yaml"
    path.write_text(yaml.safe_dump(overlay(yaml.safe_load(path.read_text()), changes)))


def environment(extra):
    guard = {"PYTHONPATH": str(ROOT / "tests" / "loopback_only"), "OUTBOUND_LOG": str(OUTBOUND_LOG)}
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | guard | (extra or {})


def run(root, program, *arguments, status=0, env=None):
    """Run a command, and check what holds for every one: no traceback or warning, no chat text, no call out."""
    command = [BIN / program, *map(str, arguments)]
    done = subprocess.run(command, cwd=root, env=environment(env), capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    assert not re.search(r"Traceback|\wWarning: |leaked", done.stderr), done.stderr
    assert MARKER not in done.stdout + done.stderr
    assert not OUTBOUND_LOG.exists(), OUTBOUND_LOG.read_text()
    return done


@contextmanager
def running(root, program, *arguments, env=None):
    command = [BIN / program, *map(str, arguments)]
    with subprocess.Popen(command, cwd=root, env=environment(env), start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert not OUTBOUND_LOG.exists(), OUTBOUND_LOG.read_text()


def until(condition, seconds=120, pause=1):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, psutil.Error):
            if condition():
                return
        time.sleep(pause)
    raise TimeoutError


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def contents(*places):
    """The bytes of every file, looking inside Parquet's compression."""

    def content(path):
        raw = path.read_bytes()
        return repr(pl.read_parquet(raw).rows()).encode() if raw.startswith(b"PAR1") else raw

    return {path: content(path) for place in places for path in (place, *place.rglob("*")) if path.is_file()}


def files_holding(text, *places):
    return [path.name for path, content in contents(*places).items() if text.encode() in content]


@cache
def shared_prefect():
    """Start one Prefect server for this process's tests, and return the variables that lead to it."""
    home = {"PREFECT_HOME": tempfile.mkdtemp(prefix="spi-prefect-"), "PREFECT_SERVER_DATABASE_TIMEOUT": "60"}
    atexit.register(shutil.rmtree, home["PREFECT_HOME"], ignore_errors=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "flows.server", str(os.getpid()), str(listener.fileno()), "--brief"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        server = subprocess.Popen(command, env=environment(home), pass_fds=[listener.fileno()], **quiet)
        atexit.register(server.kill)
        return {"PREFECT_API_URL": f"http://127.0.0.1:{listener.getsockname()[1]}/api"}


def spi(root, *arguments, own_prefect=False, env=None, **options):
    """A flow starts a Prefect server of its own only if asked to, since that takes most of a short run."""
    is_flow = arguments[0] in ("train", "inbox", "monitor", "benchmark")
    if is_flow and not own_prefect and not (Path(root) / ".spi" / "server-url").exists():
        env = shared_prefect() | (env or {})
    return run(root, "spi", *arguments, env=env, **options)


def spi_json(root, *arguments, **options):
    return json.loads(spi(root, *arguments, "--json", **options).stdout)


def chat(*rows):
    """Messages from (conversation, author, text) rows."""
    schema = dict.fromkeys(("conversation", "author", "text"), pl.String)
    return as_messages(pl.DataFrame(list(rows), schema, orient="row"))


def labelled(rooms, positives):
    """A corpus from a mapping of conversations to the people in them."""
    messages = chat(*((room, person, "hello") for room, people in rooms.items() for person in people))
    authors = messages.select(pl.col("author").unique().sort())
    keys = pl.Series([f"chat:{name}" for name in positives], dtype=pl.String).implode()
    return Corpus(messages, authors.with_columns(positive=pl.col("author").is_in(keys)))


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
