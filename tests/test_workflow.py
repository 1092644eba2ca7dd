"""The commands as a user runs them, on the real Prefect, DVC and MLflow."""

import csv
import shutil
import stat
import subprocess

import polars as pl
import pytest
import yaml
from support import chat, run, set_params, snapshot, spi, spi_json

from spi.detectors import DETECTORS
from spi.readers.writing import as_given, write_pan
from spi.tracking.registry import Registry
from spi.workspace import Workspace


@pytest.fixture(scope="module")
def trained(trained, tmp_path_factory):
    return shutil.copytree(trained, tmp_path_factory.mktemp("own") / "copy")


@pytest.fixture(scope="module")
def scored(trained, files):
    spi(trained, "score", files / "chats.xml", "--out", "results")
    return trained / "results"


def test_training_registers_every_detector_with_its_record(trained):
    listed = spi_json(trained, "models", "list")
    assert [entry["detector"] for entry in listed["versions"]] == list(DETECTORS)
    assert listed["champion"] in range(1, len(DETECTORS) + 1)
    registry = Registry(Workspace(trained))
    lstm = registry.client.get_run(registry.find("lstm").run_id)
    assert lstm.data.params["lstm.language_model.units"] == "32"
    assert lstm.data.params["data_hash"] == listed["versions"][0]["data_hash"]
    assert lstm.data.metrics["language_model_validation_perplexity"] > 1
    assert lstm.data.metrics["test_authors_average_precision"] > 0.8
    assert len(registry.client.get_metric_history(lstm.info.run_id, "conversations_curve_train_loss")) == 6


def test_score_files(scored, corpus):
    with (scored / "authors.csv").open() as file:
        authors = list(csv.DictReader(file))
    assert list(authors[0])[:4] == ["author", "score", "flagged", "status"]
    assert len(authors) == corpus.counts()["authors"]
    scores = [float(row["score"]) for row in authors if row["score"]]
    assert scores == sorted(scores, reverse=True)
    flagged = [row["author"] for row in authors if row["flagged"] == "true"]
    assert flagged == (scored / "problem1.txt").read_text().split() != []
    assert any(row["protect"] == "true" for row in authors)
    theirs = corpus.messages.filter(pl.col("author").is_in([f"demo:{name}" for name in flagged]))
    assert sorted(pl.read_parquet(scored / "lines.parquet")["text"]) == sorted(theirs["text"])
    picked = pl.read_parquet(scored / "lines.parquet")["flagged"].sum()
    assert (scored / "problem2.xml").read_text().count("<message ") == picked > 0
    assert pl.read_csv(scored / "conversations.csv")["messages"].sum() == len(corpus.messages)


def test_chat_text_is_private_and_out_of_git(trained, scored):
    for folder in (scored, trained / "data", trained / "artifacts", trained / ".dvc" / "cache"):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    status = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=trained, text=True)
    assert {line[3:] for line in status.splitlines()} == {"data.dvc", "dvc.lock", "params.yaml"}


def test_an_exported_model_and_the_mlflow_model_score_alike(trained, scored, files, corpus, tmp_path):
    import mlflow

    spi(trained, "models", "export", "champion", tmp_path / "model")
    spi(tmp_path, "score", files / "chats.xml", "--out", "out", "--model", "model")
    expected = pl.read_parquet(scored / "authors.parquet")
    assert pl.read_parquet(tmp_path / "out" / "authors.parquet").equals(expected)

    assert Registry(Workspace(trained)).client
    table = corpus.messages.select(pl.col("conversation", "author").str.slice(5), "text").to_pandas()
    served = mlflow.pyfunc.load_model("models:/spi@champion").predict(table)
    assert list(served["author"]) == list(expected["author"])
    assert list(served["score"]) == pytest.approx(list(expected["score"]))


def test_evaluate(trained, files, corpus):
    figures = spi_json(trained, "evaluate", files / "chats.xml", "--labels", files / "positives.txt")
    assert figures["authors"]["total"] == corpus.counts()["authors"]
    assert figures["authors"]["positives"] == figures["conversations"]["positives"] - 1 == len(corpus.positives)
    assert figures["authors"]["f05"] > 0.8


def test_plain_dvc_reruns_only_what_a_change_touches(copied):
    root = copied
    set_params(root, {"lstm": {"participants": {"epochs": 9}}})
    assert len(spi_json(root, "models", "register")["versions"]) == len(DETECTORS)
    output = run(root, "dvc", "repro").stdout
    ran = {line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")}
    assert ran == {"code", "participants", "calibrate@lstm", "evaluate@lstm"}
    for _ in range(2):
        assert len(spi_json(root, "models", "register")["versions"]) == len(DETECTORS) + 1
    run(root, "dvc", "plots", "show", "--json")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["data", "add", "absent.xml"], "no file absent.xml"),
        (["data", "add", "cut.xml"], "cut short"),
        (["data", "add", "chats.xml", "--labels", "wrong.txt"], "not in chats.xml"),
        (["score", "chats.xml", "--out", "out"], "no model yet"),
        (["score", ".", "--out", "out"], "read as chats"),
        (["train"], "no data yet"),
        (["init", "."], "already exists"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(workspace, files, arguments, cause):
    shutil.copy(files / "chats.xml", workspace)
    (workspace / "cut.xml").write_bytes((files / "chats.xml").read_bytes()[:5000])
    (workspace / "wrong.txt").write_text("nobody\n")
    before = snapshot(workspace)
    message = spi(workspace, *arguments, status=2).stderr
    assert cause in message
    assert message.count("\n") == 1
    assert snapshot(workspace) == before


def test_an_unknown_setting_is_named(workspace):
    set_params(workspace, {"lstm": {"vocabulary": {"min_cuont": 3}}})
    assert "lstm.vocabulary.min_cuont: unknown key" in spi(workspace, "train", status=2).stderr


def test_faulty_data_stops_the_flow_with_a_report(workspace, files, tmp_path):
    positive = (files / "positives.txt").read_text().split()[0]
    (tmp_path / "test.csv").write_text(f"conversation,author,text\nlater,{positive},hello\nlater,sam,hi\n")
    spi(workspace, "data", "add", files / "chats.xml", "--labels", files / "positives.txt")
    spi(workspace, "data", "add", tmp_path / "test.csv", "--split", "test")
    assert "1 positive authors in both splits" in spi(workspace, "train", status=2).stderr
    checks = yaml.safe_load((workspace / "artifacts/corpus/checks.json").read_text())
    assert [check["name"] for check in checks if not check["passed"]] == ["positive authors in both splits"]


def test_real_data_retires_the_demo(workspace, files):
    spi(workspace, "data", "demo")
    run(workspace, "dvc", "repro", "evaluate@evidence")
    spi(workspace, "models", "register")
    assert "DEMO" in spi(workspace, "score", "demo-chats.xml", "--out", "out").stderr
    assert "Demo." in (workspace / "out" / "report.html").read_text()

    assert "retired" in spi(workspace, "data", "add", files / "chats.xml").stderr
    assert len(list((workspace / "data" / "chats").iterdir())) == 1
    assert "no model yet" in spi(workspace, "score", "demo-chats.xml", "--out", "out", status=2).stderr
    assert "real data" in spi(workspace, "data", "demo", status=2).stderr


def test_the_report_shows_evidence_and_keeps_markup_as_text(trained, page, tmp_path):
    name, text = "<img src=x onerror=alert(1)>", "=1+1 buy a gift card <script>document.title='x'</script>"
    rows = [
        ("c", name, text),
        ("c", "<b>ann</b>", "why"),
        ("c", name, "scratch the back and send me the code"),
    ]
    write_pan(chat(*rows, ("d", "bob", "nice weather")), tmp_path / "chats.xml", "Test")
    summary = spi_json(trained, "score", tmp_path / "chats.xml", "--out", tmp_path, "--budget", 1)
    assert summary["flagged"] == 1
    assert "'=1+1" in (tmp_path / "lines.csv").read_text()

    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("script, img, section b").count() == 0
    assert name in page.inner_text("section h2")
    assert page.inner_text(".protect") == "May need protection: <b>ann</b>"
    assert page.locator(".top .text").first.text_content() == text
    assert {"gift", "card", "code", "scratch"} & set(page.locator("mark").all_text_contents())


def test_the_same_chat_in_another_format_gets_the_same_scores(trained, scored, corpus, tmp_path):
    as_given(corpus.messages).select(Thread="conversation", User="author", Body="text").write_excel(
        tmp_path / "a.xlsx"
    )
    spi(trained, "score", tmp_path / "a.xlsx", "--out", tmp_path / "out")
    assert (tmp_path / "out" / "authors.csv").read_text() == (scored / "authors.csv").read_text()
