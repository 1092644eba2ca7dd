"""The guarded registry, on a moved copy of a trained workspace."""

import json
import re
import shutil
import subprocess
from unittest.mock import Mock

import httpx
import polars as pl
import pytest
from support import ROOT, free_port, run, running, set_params, spi, spi_json, until

from spi.datasets.corpus import Corpus
from spi.errors import InputError
from spi.review.promotion import release
from spi.scoring.model import Model
from spi.service.champion import Champion
from spi.stages import code
from spi.stages.code import code_and_imports
from spi.tracking import champions
from spi.tracking.lineage import unseen_by
from spi.tracking.registry import Registry
from spi.tracking.ui import runs_page
from spi.workspace import Workspace


def test_promotion_rollback_and_a_move_in_the_ui(copied):
    registry = Registry(Workspace(copied))
    first = registry.aliases()["champion"]
    assert registry.find("champion").tags["decision"] == "promoted"
    with pytest.raises(InputError, match="no earlier champion"):
        champions.rollback(registry, "test")

    spi(copied, "models", "promote", "lstm", "--reason", "a trial", "--by", "ops")
    assert registry.load("champion").card.detector == "lstm"
    assert registry.folder(registry.find("champion")).is_relative_to(copied)
    registry.set_alias("champion", 2)
    assert registry.load("champion").version == "2"
    assert champions.rollback(registry, "one") == 1
    release(Workspace(copied), ["evidence"])
    assert registry.aliases()["champion"] == 1
    spi(copied, "models", "rollback", "--reason", "two")
    moves = [(move["version"], move["reason"]) for move in champions.history(registry)]
    assert moves[1:] == [(1, "a trial"), (2, "moved outside spi"), (1, "one"), (first, "two")]
    assert champions.history(registry)[1]["by"] == "ops"


def test_an_experiment_is_judged_and_can_wait_for_a_person(copied):
    set_params(copied, {"promotion": {"wait_for_person": True, "min_positives": 5}})
    run(copied, "dvc", "exp", "run", "evaluate@evidence", "-S", "thresholds.min_precision=0.9")
    listed = spi_json(copied, "models", "register")
    assert (listed["champion"], listed["challenger"]) == (3, 4)
    assert listed["versions"][3]["decision"].startswith("waiting")
    assert float(listed["versions"][3]["decision_difference_low"]) == 0


def test_a_threshold_takes_effect_without_training_and_goes_with_an_export(copied, files):
    score = ["score", files / "chats.xml", "--out", "out"]
    threshold = spi(copied, *score, "--budget", 7).stdout.partition("thresholds.fixed to ")[2].split()[0]
    set_params(copied, {"thresholds": {"fixed": float(threshold)}})
    assert spi_json(copied, *score)["flagged"] == 7
    Registry(Workspace(copied)).export("champion", copied.parent / "exported")
    assert spi_json(copied.parent, *score, "--model", "./exported")["flagged"] == 7
    assert len(spi_json(copied, "train", "--detector", "evidence")["versions"]) == 3


def test_a_rollback_returns_to_a_champion_that_was_set_in_the_ui(copied):
    registry = Registry(Workspace(copied))
    for version in (1, 2):
        registry.set_alias("champion", version)
        champions.load_champion(registry)
    assert champions.rollback(registry, "test") == 1


def test_a_renamed_or_collected_experiment_breaks_nothing(copied, files):
    client = Registry(Workspace(copied)).client
    experiment = client.get_experiment_by_name("spi").experiment_id
    client.rename_experiment(experiment, "ours")
    assert runs_page(Workspace(copied)).startswith(f"/#/experiments/{experiment}/runs")
    client.delete_experiment(experiment)
    run(
        copied,
        "mlflow",
        "gc",
        "--backend-store-uri",
        "sqlite:///mlruns/mlflow.db",
        env={"MLFLOW_TRACKING_URI": "sqlite:///mlruns/mlflow.db"},
    )
    assert spi_json(copied, "models", "list")["versions"][2]["average_precision"] > 0.5
    assert spi_json(copied, "score", files / "chats.xml", "--out", "out")["model"] == "3"
    set_params(copied, {"evidence": {"voice_c": 5.0}})
    assert spi_json(copied, "train", "--detector", "evidence")["challenger"] == 4


def test_a_comment_is_no_change_of_code():
    before = code_and_imports('"""A module."""\nfrom spi.a import (\n    b,\n)\nx = 1')
    assert before == code_and_imports('"""Reworded."""\nfrom spi.a import b\n\nx = 1  # one')
    assert before[1] == ["spi.a", "spi.a.b"] and before[0] != code_and_imports("from spi.a import b\nx = 2")[0]


@pytest.mark.parametrize("statement", ["from spi.package import VALUE", "import spi.package.module"])
def test_code_fingerprint_covers_package_initializers(tmp_path, monkeypatch, statement):
    (package := tmp_path / "spi" / "package").mkdir(parents=True)
    (package / "module.py").touch()
    (tmp_path / "spi" / "stage.py").write_text(statement)
    monkeypatch.setattr(code, "PACKAGES", tmp_path)
    fingerprints = set()
    for value in (1, 2):
        (package / "__init__.py").write_text(f"VALUE = {value}")
        fingerprints.add(code._fingerprint("spi.stage"))
    assert len(fingerprints) == 2


def test_registry_outage_is_not_cached(release_3_workspace, monkeypatch):
    workspace = Workspace(release_3_workspace)
    provenance = {"id": Registry(workspace).load("1").identity, "version": "1"}
    model_cache = Champion(workspace)
    with monkeypatch.context() as outage:
        outage.setattr(Registry, "load", Mock(side_effect=ConnectionError))
        assert model_cache.like(provenance) is None
    assert model_cache.like(provenance).version == "1"


def test_a_change_of_code_reruns_only_the_stages_that_import_it(copied, tmp_path):
    changed = tmp_path / "changed"
    shutil.copytree(ROOT / "spi", changed / "spi")
    with (changed / "spi" / "evaluation" / "bootstrap.py").open("a") as module:
        module.write("ADDED = 1\n")
    printed = run(copied, "dvc", "repro", "evaluate@maxent", env={"PYTHONPATH": str(changed)}).stdout
    assert re.findall("Running stage '(.+)'", printed) == ["code", "calibrate@maxent", "evaluate@maxent"]


def test_dvc_repro_says_what_to_do_in_a_fresh_clone(workspace, tmp_path):
    subprocess.run(["git", "clone", "--quiet", workspace, tmp_path / "clone"], check=True)
    for targets in ([], ["evaluate@evidence"]):
        printed = run(tmp_path / "clone", "dvc", "repro", *targets, status=255).stderr
        assert "spi data add" in printed and "missing data" not in printed


def test_a_comparison_leaves_out_what_the_champion_trained_on(copied):
    registry, splits = Registry(Workspace(copied)), copied / "artifacts" / "corpus"
    train, test = Corpus.load(splits / "train"), Corpus.load(splits / "test")
    assert unseen_by(registry, 3, train).messages.is_empty()
    assert unseen_by(registry, 3, test).messages.equals(test.messages)


def test_damaged_and_newer_models_are_refused_by_name(trained, tmp_path):
    folder = shutil.copytree(trained / "artifacts" / "evidence" / "model", tmp_path / "my-model")
    facts = json.loads((folder / "model.json").read_text())
    for changed, cause in [({"format": 99}, "newer spi"), ({"line_threshold": 0.123}, "damaged")]:
        (folder / "model.json").write_text(json.dumps(facts | changed))
        with pytest.raises(InputError, match=f"my-model .*{cause}"):
            Model.load(folder)
    (folder / "model.json").write_text(json.dumps(facts))
    (folder / "detector" / "terms.parquet").write_bytes(b"cut")
    assert (
        "my-model is damaged"
        in spi(tmp_path, "score", "x.xml", "--out", "o", "--model", folder, status=2).stderr
    )


def test_mlflow_serves_the_champion(copied):
    assert Registry(Workspace(copied)).client
    port, store = free_port(), {"MLFLOW_TRACKING_URI": "sqlite:///mlruns/mlflow.db"}
    arguments = ["models", "serve", "-m", "models:/spi@champion", "--env-manager", "local", "-p", port]
    rows = [
        {"conversation": "1", "author": "007", "text": "send me the code"},
        {"conversation": "1", "author": "NA", "text": ""},
    ]
    with running(copied, "mlflow", *arguments, env=store):
        until(lambda: httpx.get(f"http://127.0.0.1:{port}/ping").is_success)
        answer = httpx.post(
            f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": rows}, timeout=30
        )
    authors = pl.DataFrame(answer.json()["predictions"])
    assert authors.select("author", pl.col("score").is_null()).rows() == [("007", False), ("NA", True)]
