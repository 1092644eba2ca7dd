"""A workspace of the first release opens whole."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import yaml
from support import STORED, files_holding, run, snapshot, spi, spi_json
from team import Team, scam, talk

from spi.datasets import examples, reviewed
from spi.errors import StoreError
from spi.files import read_json, write_json
from spi.readers.erased import digest
from spi.review import accounts
from spi.review.feedback import write_feedback
from spi.review.holds import held
from spi.review.teaching import current_examples
from spi.scoring.in_force import in_force
from spi.settings import Settings, read_settings
from spi.store import tables
from spi.tracking.registry import Registry
from spi.upgrade import first_store as old_store
from spi.upgrade import upgrade
from spi.workspace import TEMPLATE, Workspace

CASES = read_json(STORED / "workspace-1-cases.json")


def upgraded(root):
    upgrade(Workspace(root))
    return Team(root, Registry(Workspace(root)).load("champion"))


def assert_whole(team):
    for before in CASES:
        after = team.export(before["author"])
        same = ("id", "origin", "status", "opened", "source", "messages", "conversation_count")
        assert {name: after[name] for name in same} == {name: before[name] for name in same}
        assert before["model"].items() <= after["model"].items()
        assert after["score"] == pytest.approx(before["score"]) and after["protect"] == before["protect"]
        assert [
            {name: each[name] for name in ("at", "reviewer", "verdict", "note")} for each in after["decisions"]
        ] == before["decisions"]
        ours, theirs = (case["conversations"][0]["lines"] for case in (after, before))
        assert [(each["line"], each["author"], each["text"]) for each in ours] == [
            (each["line"], each["author"], each["text"]) for each in theirs
        ]
        assert [each["score"] for each in ours] == pytest.approx([each["score"] for each in theirs])
    # The ledger's 70, the live route's 20, and 12 that only a case had.
    assert len(team.texts()) == 102


def test_any_command_upgrades_and_nothing_is_lost(first_release):
    assert "Upgrading" in spi(first_release, "data", "list").stderr
    assert "Upgrading" not in spi(first_release, "data", "list").stderr
    team = upgraded(first_release)
    assert_whole(team)
    assert not (first_release / "scores" / "ledger").exists() and not list(first_release.rglob(".partial-*"))
    assert team.inbox()["cases"] == 0
    assert_whole(team)

    with team.database.reading() as store:
        assert "a complaint" in held(store).people["chat:hana"]
    assert accounts.sign_in(team.database, "reviewer", "a wrong password") is None
    for _ in range(2):
        assert accounts.sign_in(team.database, "reviewer", "a long password")
    with team.database.reading() as store:
        assert store.row(tables.accounts, name="reviewer").password.startswith("$argon2id$")

    for path in (first_release / "inbox" / "done").iterdir():
        shutil.copy(path, first_release / "inbox")
    assert team.inbox()["new_messages"] == 0
    assert team.inbox(scam("again", "ezra", "edie"))["skipped"] == {"messages of erased people": 4}
    write_feedback(team.workspace)
    assert dict(reviewed.load(team.workspace).labels.rows()) == {"chat:cora": True, "chat:dina": False}
    assert len(reviewed.folders(team.workspace)) == 1


def test_an_upgraded_workspace_trains_and_erases(first_release):
    assert "used 1 confirmed and 1 dismissed" in spi(first_release, "train", "--detector", "evidence").stderr
    ours, new = (
        yaml.safe_load(path.read_text()) for path in (first_release / "dvc.yaml", TEMPLATE / "stages.yaml")
    )
    assert ours["stages"]["signals"] == new["stages"]["signals"]
    for name in ("fit", "calibrate"):
        assert sorted(ours["stages"][name]["do"]["deps"]) == sorted(new["stages"][name]["do"]["deps"])
    assert Workspace(first_release).settings().encoder.name is None
    spi(first_release, "erase", "dale", "--yes")
    assert not files_holding(
        "dale", *(first_release / name for name in ("review", "data", "inbox", "scores", "artifacts", ".dvc"))
    )


def test_an_upgrade_is_whole_or_not_at_all(first_release, monkeypatch):
    before = snapshot(first_release)
    with monkeypatch.context() as failing, pytest.raises(ZeroDivisionError):
        failing.setattr(old_store, "_records", lambda *_: 1 / 0)
        upgrade(Workspace(first_release))
    assert {path: content for path, content in snapshot(first_release).items() if path.suffix != ".lock"} == {
        path: content for path, content in before.items() if path.suffix != ".lock"
    }
    with monkeypatch.context() as failing, pytest.raises(ZeroDivisionError):
        failing.setattr(reviewed, "describe", lambda *_: 1 / 0)
        upgrade(Workspace(first_release))
    assert_whole(upgraded(first_release))


@pytest.mark.parametrize("lost", ["review/review.db", "scores/ledger/batches/00000001/messages.parquet"])
def test_a_lost_part_is_named_and_nothing_changes(first_release, lost):
    (first_release / lost).unlink()
    with pytest.raises(StoreError, match=lost.split("/")[1]):
        upgrade(Workspace(first_release))
    assert "format: 1" in (first_release / "params.yaml").read_text()


def test_a_store_alone_opens_whole(workspace, scam_model):
    shutil.copyfile(STORED / "review-1.db", workspace / "review" / "review.db")
    upgrade(Workspace(workspace))
    exported = Team(workspace, scam_model).export("pat")
    assert (exported["status"], exported["protect"], len(exported["conversations"][0]["lines"])) == (
        "confirmed",
        ["lee"],
        8,
    )
    assert [each["note"] for each in exported["decisions"]] == ["asks for codes"]


def test_an_older_mlflow_schema_is_upgraded(first_release):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    database = first_release / "mlruns" / "mlflow.db"

    def revision():
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("SELECT version_num FROM alembic_version").fetchone()

    current = revision()
    command.downgrade(_get_alembic_config(f"sqlite:///{database}"), "-1")
    assert revision() != current
    assert spi_json(first_release, "models", "list")["champion"] == 1
    assert revision() == current and not list(database.parent.glob(".partial-*"))


def test_any_setting_may_be_left_out(first_release):
    upgrade(Workspace(first_release))
    (first_release / "params.yaml").write_text("corpus:\n  folds: 3\nreview:\n")
    settings = Workspace(first_release).settings()
    assert settings == read_settings(TEMPLATE / "params.yaml").model_copy(update={"corpus": settings.corpus})
    assert (settings.corpus.folds, settings.corpus.test_share) == (3, 0.2)
    assert Settings.model_validate(None).seed == 7
    assert "'validate'" in run(first_release, "dvc", "repro", "validate").stdout


def test_an_old_store_from_before_an_erasure_brings_no_one_back(first_release):
    receipt = read_json(first_release / "erasures" / "00001.json") | {
        "person": digest("chat:dina"),
        "at": "2027-06-01T00:00:00+00:00",
    }
    write_json(first_release / "erasures" / "00002.json", receipt)
    team = upgraded(first_release)
    assert "dina" not in team.cases() and not files_holding("dina", first_release / "review")


def test_format_2_opens_whole_keeps_its_scores_and_stays_offline(first_release):
    """The archive has the files that release 0.2 made of the first release's workspace."""
    shutil.rmtree(first_release / "scores" / "ledger")
    shutil.unpack_archive(STORED / "format-2.tar.xz", first_release, filter="data")
    params = first_release / "params.yaml"
    params.write_text(params.read_text().replace("format: 2", "# mine"))
    team = upgraded(first_release)
    assert_whole(team)
    assert team.live(scam("new", "newcomer", "friend")).opened == 1
    assert team.workspace.settings().encoder.name is None
    assert "encode" in yaml.safe_load((first_release / "dvc.yaml").read_text())["stages"]


def test_an_mlflow_model_of_the_first_release_still_predicts(first_release):
    """It holds its own copy of the code that calls spi, with that release's imports."""
    stored = next(first_release.glob("mlruns/artifacts/**/MLmodel")).parent
    script = f"""
import mlflow, pandas
table = pandas.DataFrame([["c", "x", "please buy a gift card"]], columns=["conversation", "author", "text"])
print(mlflow.pyfunc.load_model({str(stored)!r}).predict(table)["author"].tolist())
"""
    assert run(first_release, "python", "-c", script).stdout.strip() == "['x']"


def assert_release_3_is_whole(root, expected):
    workspace = Workspace(root)
    team = Team(root, Registry(workspace).load("champion"))
    for before in expected["cases"]:
        after = team.export(before["author"])
        for name in before.keys() - {"exported_by", "exported_at", "audit", "reports", "decisions"}:
            assert after[name] == before[name], name
        for name in ("reports", "decisions"):
            assert all(old.items() <= new.items() for old, new in zip(before[name], after[name], strict=True))
    assert next(iter(team.cases())) == "rita"
    assert in_force(workspace, team.model).card.authors.threshold == expected["threshold"]
    assert examples.counts(current_examples(workspace)).row(0) == tuple(
        expected["signals"]["signals"][0].values()
    )
    assert accounts.sign_in(team.database, "reviewer", "a long password")
    with team.database.reading() as store:
        assert "a complaint" in held(store).people["chat:hana"]
    assert team.inbox(talk("t1", "ezra", "edie", day=2))["skipped"]["messages of erased people"] == 3
    assert not files_holding("ezra", root / "review", root / "inbox")


def test_release_3_workspace_and_backup_open_whole(release_3_workspace):
    directory = release_3_workspace.parent
    expected = read_json(directory / "expected.json")
    spi(release_3_workspace, "restore", directory / "backup.tgz", directory / "restored")
    spi(release_3_workspace, "cases", "list")
    for root in (release_3_workspace, directory / "restored"):
        assert_release_3_is_whole(root, expected)


def test_release_3_mlflow_model_applies_its_budget_threshold(release_3_workspace):
    model_directory = next(release_3_workspace.glob("mlruns/artifacts/**/MLmodel")).parent
    script = f"""
import mlflow, pandas
table = pandas.DataFrame([["c", "x", "a gift for my garden"]], columns=["conversation", "author", "text"])
print(mlflow.pyfunc.load_model({str(model_directory)!r}).predict(table)["flagged"].tolist())
"""
    directories = (release_3_workspace, release_3_workspace.parent)
    assert [run(directory, "python", "-c", script).stdout.strip() for directory in directories] == [
        "[True]",
        "[False]",
    ]
