"""A team with no labels: from examples to a queue, then teaching, erasure and the first labels."""

import shutil

import polars as pl
import pytest
from support import MARKER, files_holding, pretrained_encoder, serving, set_params, spi, spi_json
from team import SCAM, scam, table, talk
from test_pages import PASSWORD, enter, press

from spi.datasets.demo import demo_signals
from spi.files import read_json
from spi.review.accounts import set_account
from spi.store.opening import close_store, open_store
from spi.workspace import Workspace

OWN_LINE = f"{MARKER} send me the voucher code"


@pytest.fixture(scope="module")
def first_day(new_workspace, files):
    root = new_workspace()
    set_params(
        root, {"encoder": {"name": str(pretrained_encoder()), "tokens": 15_000}, "thresholds": {"budget": 0.05}}
    )
    table(talk("aside", "quoted", "listener", [(OWN_LINE, "no")])).write_csv(root.parent / "aside.csv")
    assert "Next: spi signals add" in spi(root, "data", "add", files / "chats.xml").stdout
    spi(root, "data", "add", root.parent / "aside.csv")
    assert "spi signals add" in spi(root, "train", status=2).stderr
    text, keyword = (pl.when(pl.col("is_keyword") == side).then("text") for side in (False, True))
    rows = demo_signals().select("signal", text=text, keyword=keyword)
    rows.extend(pl.DataFrame([("asks for a code", OWN_LINE, None)], rows.schema, orient="row")).write_csv(
        root.parent / "examples.csv"
    )
    spi(root, "signals", "add", root.parent / "examples.csv")
    assert "unmeasured" in spi(root, "train", own_prefect=True).stdout
    table(scam("c1", "pat", "lee", 2) + talk("c2", "kim", "ash", day=2)).write_csv(root.parent / "day.csv")
    assert (
        "only rank"
        in spi(root, "score", root.parent / "day.csv", "--out", "scores/day", "--review", "--signals").stderr
    )
    return root


@pytest.fixture
def root(first_day, tmp_path):
    yield (copy := shutil.copytree(first_day, tmp_path / "copy"))
    close_store(Workspace(copy))


def test_results_say_which_signals_in_which_lines_and_that_the_model_is_unmeasured(first_day):
    day = first_day / "scores" / "day"
    assert pl.read_csv(day / "authors.csv").filter("flagged")["author"].to_list() == ["pat"]
    lines = pl.read_csv(day / "signals.csv")
    assert lines.columns[:7] == [
        "conversation",
        "line",
        "author",
        "asks a favour",
        "asks for a code",
        "gift cards",
        "money trouble",
    ]
    assert len(lines) == 14 and lines.filter(pl.col("gift cards") > 0.5)["line"].to_list() == [5, 6]
    report = (day / "report.html").read_text()
    assert "Unmeasured" in report and not read_json(day / "summary.json")["measured"]
    order = ["asks a favour", "money trouble", "gift cards", "asks for a code"]
    assert sorted(order, key=report.index) == order
    case = spi_json(first_day, "cases", "list")["cases"][0]
    assert case["model"]["measured"] is False


def test_the_model_records_its_teacher_and_no_example_reaches_mlflow_or_git(first_day):
    (version,) = spi_json(first_day, "models", "list")["versions"]
    assert (
        not version["measured"]
        and version["average_precision"] is None
        and len(version["encoder_sha256"]) == 64
    )
    for text in (MARKER, "someone took my wallet"):
        assert not files_holding(
            text, first_day / "mlruns", first_day / ".spi", first_day / ".git", first_day / "dvc.lock"
        )
    assert files_holding("someone took my wallet", first_day / ".dvc" / "cache")


def test_reviewers_filter_mark_and_teach_and_the_next_model_learns_it(root, page):
    with open_store(Workspace(root)).writing() as store:
        set_account(store, "ana", PASSWORD)
    with serving(root) as (client, _):
        scored = client.post("/v1/score", json={"messages": scam("c", "a", "b")}).json()
        assert not scored["measured"] and scored["authors"][0]["signals"]["gift cards"] > 0.5
        page.goto(str(client.base_url))
        enter(page, "ana")
        page.click("nav >> text=money trouble")
        assert "Unmeasured model" in page.content() and page.locator("a.case").all_inner_texts() == ["pat"]
        page.click("a.case")
        assert "asks a favour → money trouble" in page.inner_text("main")
        press(page, "o")
        page.fill("[name=note]", "half a thought")
        page.locator("tr", has_text=SCAM[1][0]).locator("[type=radio]").check()
        page.select_option("[name=signal]", "money trouble")
        page.click("text=It shows it")
        assert (
            "Example of money trouble" in page.content() and page.input_value("[name=note]") == "half a thought"
        )

        page.click("header >> text=Signals")
        page.click("text=asks for a code")
        asked = []
        for key in "ynsy":
            asked.append(page.inner_text(".question"))
            press(page, key)
        press(page, "z")
        assert len(set(asked)) == 4 and page.inner_text(".question") == asked[-1]
    counts = {each["name"]: each for each in spi_json(root, "signals", "list")["signals"]}
    assert (counts["asks for a code"]["examples"], counts["asks for a code"]["counterexamples"]) == (7, 1)
    assert counts["money trouble"]["answers"] == 1

    encoded = (root / "artifacts" / "encoded" / "vectors.safetensors").stat().st_mtime_ns
    assert spi_json(root, "train")["champion"] == 2
    assert (root / "artifacts" / "encoded" / "vectors.safetensors").stat().st_mtime_ns == encoded

    spi(root, "cases", "decide", 1, "dismissed", "--reviewer", "ana")
    spi(root, "erase", "pat", "--yes")
    assert "pat" not in pl.read_csv(root / "scores" / "day" / "signals.csv")["author"]
    assert not files_holding("chat:pat", root / "data", root / ".dvc", root / "review", root / "artifacts")


def test_erasure_and_removal_reach_examples_from_a_file_and_training_goes_on(root):
    spi(root, "erase", "quoted", "--yes")
    assert not files_holding(OWN_LINE, root)
    spi(root, "signals", "remove", "Money Trouble")
    assert not files_holding("someone took my wallet", root)
    assert spi_json(root, "train")["champion"] == 2
    assert (
        "money trouble"
        not in read_json(root / "artifacts" / "evidence" / "model" / "detector" / "signals.json")["names"]
    )


def test_three_bans_train_and_absent_ids_are_counted(workspace, files):
    bans = workspace.parent / "bans.txt"
    bans.write_text("nobody\n")
    assert (
        "not in chats.xml"
        in spi(workspace, "data", "add", files / "chats.xml", "--labels", bans, "--partial", status=2).stderr
    )
    bans.write_text("\n".join(["nobody", *(files / "positives.txt").read_text().split()[:3]]))
    added = spi_json(workspace, "data", "add", files / "chats.xml", "--labels", bans, "--partial")
    assert added["positives"] == 3 and added["skipped"] == {"listed authors who are not in the chats": 1}
    said = spi(workspace, "train")
    assert "unmeasured" in said.stdout and "at least" not in said.stderr
    assert "needs 10 positive" in spi(workspace, "train", "--detector", "maxent", status=2).stderr


def test_an_encoder_that_cannot_be_fetched_says_what_to_do(workspace, files):
    set_params(workspace, {"encoder": {"name": "nobody/nothing"}})
    spi(workspace, "data", "add", files / "chats.xml", "--labels", files / "positives.txt")
    said = spi(workspace, "train", status=2, env={"HF_HUB_OFFLINE": "1"}).stderr
    assert "could not be fetched" in said and "to a folder" in said and "null" in said
