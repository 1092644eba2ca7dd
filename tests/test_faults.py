"""Kills, a full disk and runs that overlap, for real."""

import json
import os
import shutil

import polars as pl
import psutil
from support import MARKER, files_holding, running, set_params, spi, spi_json, until

from spi.readers.writing import write_pan
from spi.tracking.registry import Registry
from spi.workspace import Workspace


def stage_is_running(process, name):
    return any(name in child.cmdline() for child in psutil.Process(process.pid).children(recursive=True))


def test_after_a_kill_the_champion_scores_and_two_runs_resume_as_one(copied, files):
    set_params(copied, {"evidence": {"l1": 0.9}})
    with running(copied, "spi", "train", "--detector", "evidence") as process:
        until(lambda: stage_is_running(process, "fit"), pause=0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        until(
            lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children)
        )
    assert spi_json(copied, "score", files / "chats.xml", "--out", "out")["model"] == "3"

    # What a kill in the middle of DVC's own writes leaves.
    (copied / "data.dvc").write_text("")
    (copied / "dvc.lock").write_text((copied / "dvc.lock").read_text()[:20] + "[")
    (copied / ".dvc" / "tmp" / "rwlock").write_text('{"write": {')
    with running(copied, "spi", "train", "--detector", "evidence") as other:
        spi(copied, "train", "--detector", "evidence")
        assert other.wait(300) == 0
    versions = Registry(Workspace(copied)).versions()
    assert [version.tags["detector"] for version in versions[3:]] == ["evidence"]


def test_a_full_disk_loses_nothing(trained, files, small_disk, tmp_path_factory):
    root = shutil.copytree(trained, small_disk / "workspace")
    set_params(root, {"evidence": {"l1": 0.9}, "inbox": {"settle_seconds": 0}})
    spi(root, "score", files / "chats.xml", "--out", "out", "--budget", 5)
    before = (root / "out" / "authors.csv").read_bytes()
    shutil.copy(files / "chats.xml", root / "inbox")
    with (small_disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(small_disk).free)

    assert "disk is full" in spi(root, "score", files / "chats.xml", "--out", "out", status=1).stderr
    assert "disk is full" in spi(root, "data", "add", files / "chats.xml", "--source", "more", status=1).stderr
    assert "disk is full" in spi(root, "train", "--detector", "evidence", status=1, own_prefect=True).stderr
    elsewhere = spi(root, "score", files / "chats.xml", "--out", tmp_path_factory.mktemp("out"))
    assert "model 3" in elsewhere.stdout and "`spi erase` will not know" in elsewhere.stderr
    assert (root / "out" / "authors.csv").read_bytes() == before

    (small_disk / "filler").unlink()
    assert spi_json(root, "inbox", own_prefect=True)["read"] == 1
    assert len(list((root / "data" / "chats").iterdir())) == 1


def test_one_authors_words_stay_out_of_every_store(trained):
    assert files_holding(MARKER, trained / "data") == ["messages.parquet"]
    reports = [trained / "artifacts" / "corpus" / name for name in ("checks.json", "metrics", "plots")]
    assert files_holding(MARKER[:5], trained / "mlruns", trained / ".spi", trained / "dvc.lock", *reports) == []


def test_chat_that_one_detector_cannot_read_still_trains_the_others(workspace, corpus, files):
    cyrillic = {letter: chr(ord("а") + n) for n, letter in enumerate("abcdefghijklmnopqrstuvwxyz")}
    text = pl.col("text").str.to_lowercase().str.replace_all(r"\d", "").str.replace_many(cyrillic)
    write_pan(corpus.messages.with_columns(text), workspace / "chats.xml", "Test")
    spi(workspace, "data", "add", "chats.xml", "--labels", files / "positives.txt")
    done = spi(workspace, "train", "--json")
    assert [entry["detector"] for entry in json.loads(done.stdout)["versions"]] == ["maxent", "evidence"]
    assert "Left out lstm" in done.stderr
