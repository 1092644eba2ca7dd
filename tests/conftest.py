import os
import shutil
import subprocess
import uuid
from dataclasses import replace

import hypothesis
import polars as pl
import pytest
import yaml
from support import CHATS, MARKER, ROOT, STORED, TINY, chat, needs, overlay, spi
from team import Team

from spi.datasets.corpus import Corpus, combine
from spi.datasets.demo import demo_corpus
from spi.files import locked
from spi.readers.messages import id_of
from spi.readers.writing import write_pan
from spi.scoring.model import Model
from spi.settings import Settings
from spi.store.opening import close_store
from spi.workspace import Workspace

# The tests already run side by side, and their models are too small to gain from threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def params():
    return overlay(yaml.safe_load((ROOT / "params.yaml").read_text()), TINY)


@pytest.fixture(scope="session")
def settings(params):
    return Settings.model_validate(params)


@pytest.fixture(scope="session")
def corpus():
    demo = demo_corpus(CHATS)
    keys = {"conversation": pl.lit("demo:marked"), "author": pl.lit(demo.positives[1])}
    return combine([demo, Corpus(chat(*[("c", "x", f"{MARKER} card")] * 50).with_columns(**keys))])


@pytest.fixture(scope="session")
def files(corpus, tmp_path_factory):
    """The tiny corpus as a user would bring it."""
    folder = tmp_path_factory.mktemp("files")
    write_pan(corpus.messages, folder / "chats.xml", "Test")
    ids = corpus.labels.filter("positive").select(id_of(pl.col("author")))["author"]
    (folder / "positives.txt").write_text("\n".join(ids))
    return folder


@pytest.fixture(scope="session")
def new_workspace(params, tmp_path_factory):
    def make():
        root = Workspace.create(tmp_path_factory.mktemp("workspace") / "my work space").root
        (root / "params.yaml").write_text(yaml.safe_dump(params))
        return root

    return make


@pytest.fixture
def workspace(new_workspace):
    return new_workspace()


@pytest.fixture(scope="session")
def trained(new_workspace, files, tmp_path_factory):
    """A workspace after one real run of the training flow, shared by all workers. Use `copied` to change it."""
    base = tmp_path_factory.getbasetemp()
    link = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trained"
    with locked(link.with_suffix(".lock")):
        if not link.exists():
            root = new_workspace()
            spi(root, "data", "add", files / "chats.xml", "--labels", files / "positives.txt")
            spi(root, "train", own_prefect=True)
            link.symlink_to(root)
    return link.resolve()


@pytest.fixture
def copied(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "moved here")


@pytest.fixture
def postgres():
    """The address of a new, empty database on the server in SPI_TEST_POSTGRES, which `.ci/run` starts."""
    import psycopg

    server = needs(os.environ.get("SPI_TEST_POSTGRES"), "SPI_TEST_POSTGRES does not name a PostgreSQL server")
    name = f"spi_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{server}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def scam_model():
    """A small stored model that knows the demo's gift-card scam. Its verdicts count as real ones."""
    model = Model.load(STORED / "models" / "evidence")
    return replace(model, card=replace(model.card, demo=False))


@pytest.fixture
def team(workspace, scam_model):
    yield (made := Team(workspace, scam_model))
    close_store(made.workspace)


@pytest.fixture(params=["sqlite", "postgresql"])
def each_team(request, team, monkeypatch):
    """The same, on each kind of database."""
    if request.param == "postgresql":
        monkeypatch.setenv("SPI_DATABASE_URL", request.getfixturevalue("postgres"))
    return team


@pytest.fixture
def first_release(tmp_path):
    """A workspace as commit 32cfbcb left it."""
    shutil.unpack_archive(STORED / "workspace-1.tar.xz", tmp_path / "old one", filter="data")
    root = tmp_path / "old one" / "workspace"
    subprocess.run(["git", "init", "--quiet", root], check=True)
    return root


@pytest.fixture
def release_3_workspace(tmp_path):
    """A workspace as commit 6ed4bb3 left it. `backup.tgz` and `expected.json` are beside it."""
    shutil.unpack_archive(STORED / "workspace-3.tar.xz", tmp_path, filter="data")
    subprocess.run(["git", "init", "--quiet", tmp_path / "workspace"], check=True)
    yield tmp_path / "workspace"
    close_store(Workspace(tmp_path / "workspace"))


@pytest.fixture
def small_disk(tmp_path_factory):
    mount_point = tmp_path_factory.mktemp("disk")
    mounting = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", mount_point], capture_output=True
    )
    needs(mounting.returncode == 0, "filling a disk needs the right to mount one")
    yield mount_point
    subprocess.run(["umount", "--lazy", mount_point], check=True)


@pytest.fixture
def browser():
    """Headless Chromium."""
    from playwright.sync_api import sync_playwright

    chromium = needs(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    return browser.new_page()
