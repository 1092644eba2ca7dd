"""Erasure, holds and retention."""

import json
import os
import shutil
import time
import zipfile

import polars as pl
import pytest
from support import MARKER, STORED, files_holding, run, spi, spi_json
from team import ROUTES, Team, scam, table, talk

from spi.backup import back_up, restore
from spi.datasets import examples, reviewed
from spi.datasets.corpus import Corpus
from spi.errors import InputError
from spi.files import read_json
from spi.privacy import erasure, results
from spi.privacy.erasure import erase, honour_receipts
from spi.privacy.retention import expire
from spi.readers.chats import read_chats
from spi.readers.writing import as_given, write_pan
from spi.review.feedback import write_feedback
from spi.review.holds import set_hold
from spi.review.user_reports import report
from spi.store import cases
from spi.store.opening import close_store
from spi.tracking.registry import Registry
from spi.workspace import Workspace

MODEL = ("--model", STORED / "models" / "evidence")


def marked(rows, author):
    return [row | {"text": f"{row['text']} {MARKER}"} if row["author"] == author else row for row in rows]


def hold(team, key):
    with team.database.writing() as store:
        set_hold(store, key, "asked for", "ana")


@pytest.fixture
def a_month_later(monkeypatch):
    def expired(team):
        team.set(review={"retention_days": 30})
        assert not any(expire(team.workspace).values())
        later = time.time() + 31 * 86400
        with monkeypatch.context() as then:
            then.setattr(time, "time", lambda: later)
            return expire(team.workspace)

    return expired


def test_a_receipt_names_only_the_models_that_were_trained_on_the_person(copied):
    train, test = (
        set(Corpus.load(copied / "artifacts/corpus" / split).messages["author"]) for split in ("train", "test")
    )
    for key, versions in ((min(train), [1, 2, 3]), (min(test - train), [])):
        assert spi_json(copied, "erase", key.partition(":")[2], "--yes")["models_trained_on_them"] == versions


def test_erasure_removes_one_person_from_everywhere(copied, corpus, files, tmp_path):
    name = corpus.messages.filter(pl.col("text").str.contains(MARKER))["author"][0].partition(":")[2]
    team, key = Team(copied, Registry(Workspace(copied)).load("evidence")), f"chat:{name}"
    messages = read_chats(files / "chats.xml")
    team.inbox(as_given(messages).drop("source", "time").to_dicts(), "read.csv")
    table(marked(talk("late", name, "other")[:2], name)).write_csv(copied / "inbox" / "waiting.csv")
    spi(copied, "score", files / "chats.xml", "--out", tmp_path / "elsewhere", "--review")
    team.live(marked(talk("live", name, "other")[:2], name) + scam("fresh", "newcomer", "friend"))
    team.decide("newcomer", "confirmed")
    assert "on hold" in spi(copied, "erase", name, "--yes", status=2).stderr
    team.decide(name, "dismissed")
    write_feedback(team.workspace)
    spi(copied, "hold", name, "--reason", "a court order")
    assert "a court order" in spi(copied, "erase", name, "--yes", status=2).stderr
    spi(copied, "hold", name, "--lift", "--reason", "it ended")
    holds = [entry for entry in spi_json(copied, "review", "log")["entries"] if "hold" in entry["action"]]
    assert [entry["author"] for entry in holds] == [name, name]
    # DVC is given another cache, and its first is left where it was.
    shutil.copytree(copied / ".dvc" / "cache", tmp_path / "cache")
    run(copied, "dvc", "cache", "dir", tmp_path / "cache")
    before = {
        split: Corpus.load(copied / "artifacts" / "corpus" / split).messages for split in ("train", "test")
    }
    assert len(files_holding(MARKER, tmp_path)) > 10

    receipt = spi_json(copied, "erase", name, "--yes")
    assert not files_holding(MARKER, tmp_path) and not files_holding(name, tmp_path)
    assert receipt["complete"] and any("chats.xml" in each for each in receipt["out_of_reach"])
    others = messages.filter(pl.col("author") != key)
    assert Corpus.load(copied / "data/chats/0001").messages.sort("conversation", "line").equals(others)
    assert len(pl.read_csv(copied / "inbox" / "done" / "read.csv.others.csv")) == len(others)
    assert (team.inbox()["new_messages"], len(team.texts())) == (1, len(others) + 10)

    authors, summary = (
        pl.read_csv(tmp_path / "elsewhere/authors.csv"),
        read_json(tmp_path / "elsewhere/summary.json"),
    )
    totals = (authors["flagged"].sum(), others["author"].n_unique(), len(others))
    assert (summary["flagged"], summary["authors"], summary["messages"]) == totals and len(authors) == totals[1]
    assert (
        "{:,} of {:,} authors are flagged, in {:,}".format(*totals)
        in (tmp_path / "elsewhere/report.html").read_text()
    )

    again = spi_json(copied, "data", "add", files / "chats.xml", "--labels", files / "positives.txt")
    assert (again["messages"], again["skipped"]["messages of erased people"]) == (
        0,
        len(messages) - len(others),
    )
    run(copied, "dvc", "repro", "validate")
    assert not files_holding(MARKER, tmp_path)
    assert Corpus.load(copied / "artifacts/corpus/test").messages.equals(
        before["test"].filter(pl.col("author") != key)
    )
    assert "chat:newcomer" in Corpus.load(copied / "artifacts/corpus/train").positives


@pytest.mark.parametrize("route", ROUTES)
def test_erasure_keeps_the_counterparts_messages(each_team, route, a_month_later):
    getattr(each_team, route)(rows := marked(scam("c", "xavier", "y"), "xavier"))
    each_team.decide("xavier", "dismissed")
    receipt = read_json(erase(each_team.workspace, "xavier"))
    hold(each_team, "chat:y")
    a_month_later(each_team)
    assert each_team.texts() == [row["text"] for row in rows[1::2]]
    assert not files_holding(MARKER, each_team.root) and not files_holding("xavier", each_team.root)
    assert ("PostgreSQL" in " ".join(receipt["out_of_reach"])) == ("PostgreSQL" in each_team.database.name)


def test_a_case_holds_its_own_conversations_and_a_named_hold_the_persons(each_team, a_month_later):
    each_team.set(review={"sample": 1})
    rooms = [scam(f"s{n}", f"x{n}", f"y{n}") for n in range(9)] + [
        talk(f"t{n}", f"p{n}", f"q{n}") for n in range(5)
    ]
    rooms += [talk("elsewhere", "y0", "r"), talk("named", "kept", "r")]
    each_team.live(
        [row for said in rooms for row in (said[0] | {"author": "bot", "line": 0, "text": "welcome"}, *said)]
    )
    each_team.decide("x0", "confirmed")
    hold(each_team, "chat:kept")
    for name in ("x0", "y0", "x1", "bot", "kept"):
        with pytest.raises(InputError, match="on hold"):
            erase(each_team.workspace, name)
    (check,) = (author for author, case in each_team.cases().items() if case["origin"] == "sample")
    assert erasure.plan(each_team.workspace, check, None).key == f"chat:{check}"
    assert a_month_later(each_team)["messages"] == 6 * 7
    each_team.inbox()
    assert set(each_team.scores().conversations["conversation"].str.slice(5)) == {
        "named",
        *(f"s{n}" for n in range(9)),
    }


def test_retention_expires_every_copy_and_keeps_the_label(first_release, a_month_later):
    spi(first_release, "data", "list")
    team = Team(first_release, Registry(Workspace(first_release)).load("champion"))
    team.set(review={"retention_days": None})
    team.inbox(cleared := marked(scam("b", "cleared", "pal"), "cleared"))
    team.live(marked(talk("e", "q", "r"), "q"))
    team.decide("cleared", "dismissed")
    write_feedback(team.workspace)
    run(first_release, "dvc", "repro", "validate")
    assert all(
        files_holding(MARKER, first_release / each) for each in ("data", "artifacts", ".dvc/cache", "scores")
    )

    assert a_month_later(team)["cases"] >= 2
    assert not files_holding(MARKER, first_release)
    assert ("chat:cleared", False) in reviewed.load(team.workspace).labels.rows()
    assert (
        team.export("cora")["conversations"] and (first_release / "inbox/done/monday.csv.others.csv").exists()
    )
    assert "Not used: 2 whose text has expired" in spi(first_release, "train", "--detector", "evidence").stderr
    assert team.inbox(cleared)["cases"] == 0


def whatsapp_export(path, ann="hello", bobs_day=13):
    with zipfile.ZipFile(path, "w") as archive:
        lines = [
            f"{day}/02/2026, 21:0{n} - {name}: {text}\n"
            for n, (day, name, text) in enumerate([(13, "Ann Lee", ann)] * 2 + [(bobs_day, "Bob", "hi")] * 2)
        ]
        archive.writestr(f"{path.stem}.txt", "".join(lines))
        archive.writestr("IMG-1.jpg", b"\xff\xd8\xff\0a picture")


def test_a_held_persons_original_and_its_attachments_stay(team, a_month_later):
    whatsapp_export(team.workspace.inbox / "Trip.zip", MARKER, bobs_day=14)
    team.inbox()
    hold(team, "whatsapp:Bob")
    a_month_later(team)
    assert (team.workspace.inbox / "done" / "Trip.zip").exists()
    assert any("attachments" in each for each in read_json(erase(team.workspace, "Ann Lee"))["out_of_reach"])
    a_month_later(team)
    assert files_holding("a picture", team.root) == ["1-IMG-1.jpg"] and not files_holding(MARKER, team.root)


def test_a_name_leaves_conversation_ids_file_names_and_the_receipt(team, tmp_path):
    whatsapp_export(export := tmp_path / "WhatsApp Chat with Ann Lee.zip")
    spi(team.root, "data", "add", export)
    spi(team.root, "score", export, *MODEL, "--out", "out", "--budget", 2)
    for _ in range(2):
        shutil.copy(export, team.workspace.inbox)
        team.inbox()
        if not any(team.workspace.erasures.iterdir()):
            erase(team.workspace, "Ann Lee")
        assert not files_holding("Ann Lee", team.root) and not list(team.root.rglob("*Ann Lee*"))
        assert team.texts() == ["hi", "hi"]
    assert spi_json(team.root, "data", "add", export)["messages"] == 0


def test_two_tables_with_one_conversation_id(team, tmp_path):
    (tmp_path / "in").mkdir()
    table(talk("1", "p", "q")).write_csv(tmp_path / "in" / "a.csv")
    table(marked(scam("1", "x", "y"), "x")).write_csv(tmp_path / "in" / "b.csv")
    spi(team.root, "score", tmp_path / "in", *MODEL, "--out", "out")
    assert "problem2.xml" in files_holding(MARKER, team.root)
    erase(team.workspace, "x")
    assert not files_holding(MARKER, team.root)


def test_a_copy_of_a_workspace_leaves_the_originals_results_alone(team, tmp_path):
    table(marked(scam("c", "x", "y"), "x")).write_csv(tmp_path / "day.csv")
    for out in ("inside", tmp_path / "outside"):
        spi(team.root, "score", tmp_path / "day.csv", *MODEL, "--out", out)
    receipt = read_json(erase(Workspace(shutil.copytree(team.root, tmp_path / "copy")), "x"))
    assert sum("another workspace" in each for each in receipt["out_of_reach"]) == 2
    assert not files_holding(MARKER, tmp_path / "copy")
    assert files_holding(MARKER, team.root / "inside") and files_holding(MARKER, tmp_path / "outside")
    close_store(team.workspace)
    erase(Workspace(team.root.rename(tmp_path / "moved")), "x")
    assert not files_holding(MARKER, tmp_path / "moved", tmp_path / "outside")


def test_a_file_that_is_still_arriving_keeps_everyone_elses_messages(team):
    team.live(talk("c", "x", "y"))
    content = table(marked(talk("d", "x", "y"), "x") + talk("e", "p", "q")).write_csv()
    with (team.workspace.inbox / "slow.csv").open("w") as writer:
        print(content[:150], end="", file=writer, flush=True)
        assert any("still arriving" in each for each in read_json(erase(team.workspace, "x"))["out_of_reach"])
        writer.write(content[150:])
    assert team.inbox()["new_messages"] == 3 + 6
    assert not files_holding(MARKER, team.root)


@pytest.mark.parametrize("before", [True, False])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "json", "xml"])
def test_a_rejected_file_loses_only_the_erased_persons_records(team, kind, before):
    team.live(talk("c", "xavier", "y"))
    rows = table(
        [
            row | {"text": f"{row['text']}\nand {MARKER if row['author'] == 'xavier' else 'more'}"}
            for row in talk("d", "xavier", "y")
        ]
    )
    path = team.workspace.inbox / f"broken.{kind}"
    write_pan(team.scores_of_one_file(rows.to_dicts()).lines, path, "Test")
    content = {
        "csv": rows.write_csv() + 'd,y,"never closed',
        "jsonl": rows.write_ndjson() + "{",
        "json": json.dumps(rows.to_dicts(), indent=1)[:-9],
    }
    content["xml"] = path.read_text()[:-20]
    path.unlink()
    if before:
        erase(team.workspace, "xavier")
    path.write_text(content[kind])
    assert team.inbox()["rejected"] == 1
    if not before:
        erase(team.workspace, "xavier")
    assert not files_holding(MARKER, team.root)
    assert (team.workspace.inbox / "rejected" / path.name).read_text().count("and more") == 3


def test_an_erasure_that_was_killed_is_finished(team, monkeypatch):
    team.inbox(marked(talk("c", "x", "y"), "x") + marked(talk("d", "z", "y"), "z"))
    for name, (module, step) in {"x": (results, "drop_people"), "z": (erasure.stored, "compact")}.items():
        with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
            killed.setattr(module, step, lambda *_, **__: 1 / 0)
            erase(team.workspace, name)
        assert spi_json(team.root, "erase", name, "--yes")["complete"]
    assert len(list(team.workspace.erasures.iterdir())) == 2 and not files_holding(MARKER, team.root)


def test_a_backup_brings_no_one_back(team, tmp_path):
    table(rows := marked(talk("c", "x", "y"), "x")).write_csv(tmp_path / "day.csv")
    spi(team.root, "data", "add", tmp_path / "day.csv")
    team.inbox(rows)
    spi(team.root, "backup", tmp_path / "backup.tgz")
    close_store(team.workspace)
    old_store = team.workspace.store_file.read_bytes()
    erase(team.workspace, "x")
    spi(tmp_path, "restore", "backup.tgz", "again")
    assert not files_holding(MARKER, tmp_path / "again")
    assert len(Team(tmp_path / "again", team.model).texts()) == 3

    close_store(team.workspace)
    team.workspace.store_file.write_bytes(old_store)
    assert honour_receipts(team.workspace) and not files_holding(MARKER, team.root)


def test_removing_an_import_clears_dvcs_cache(copied):
    assert files_holding(MARKER, copied / ".dvc" / "cache")
    spi(copied, "data", "remove", 1)
    assert not files_holding(MARKER, copied)


def test_a_name_goes_where_the_person_wrote_nothing_and_so_does_their_display_name(team, tmp_path):
    to_them = [{"author": "lee", "to": "u12345", "text": "hello", "time": "2026-03-02T10:00:00Z"}]
    table(to_them).write_csv(tmp_path / "sent.csv")
    spi(team.root, "score", tmp_path / "sent.csv", *MODEL, "--out", "out")
    team.inbox(to_them)
    for name in ("with Zoe Quill.csv", "u12345 by hand.csv"):
        team.inbox(
            [
                row | {"name": "Zoe Quill"} if row["author"] != "lee" else row
                for row in talk("Zoe Quill's room", "lee", "u12345")
            ],
            name,
        )
    (team.workspace.inbox / "done" / "u12345 by hand.csv").unlink()
    (team.root / "scores" / "current" / "lines.parquet").unlink()
    erase(team.workspace, "u12345")
    for name in ("u12345", "Zoe Quill"):
        assert not files_holding(name, team.root) and not list(team.root.rglob(f"*{name}*"))
    assert len(team.texts()) == 4


def test_an_id_that_could_be_a_line_number_takes_nothing_from_a_rejected_file(team):
    team.live(talk("c", "2", "y"))
    erase(team.workspace, "2")
    (team.workspace.inbox / "odd.csv").write_text(content := "room,line,who,said\n2,1,kim,hello\n1,2,lee,hi\n")
    team.inbox()
    assert (team.workspace.inbox / "rejected" / "odd.csv").read_text() == content


def test_an_erasure_that_cannot_be_finished_does_not_stop_the_review(team, monkeypatch, capsys):
    team.inbox(talk("c", "x", "y"))
    monkeypatch.setattr(results, "drop_people", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        erase(team.workspace, "x")
    honour_receipts(team.workspace)
    assert "is not complete" in capsys.readouterr().err


@pytest.mark.parametrize("location", [*ROUTES, "import", "waiting in the inbox", "received only"])
def test_named_hold_blocks_erasure_of_the_counterpart(team, tmp_path, location):
    rows = talk("c", "x", "kept")
    if location == "import":
        table(rows).write_csv(tmp_path / "chats.csv")
        spi(team.root, "data", "add", tmp_path / "chats.csv")
    elif location == "waiting in the inbox":
        table(rows).write_csv(team.workspace.inbox / "chats.csv")
    elif location == "received only":
        team.live([{"author": "x", "to": "kept", "text": "hello", "line": 1}])
    else:
        getattr(team, location)(rows)
    team.live(talk("elsewhere", "other", "friend"))
    hold(team, "chat:kept")
    with pytest.raises(InputError, match="conversation that is held: asked for"):
        erase(team.workspace, "x")
    assert read_json(erase(team.workspace, "other"))["complete"]


def test_reporter_cannot_be_erased_while_the_report_is_evidence(each_team):
    report(each_team.intake, "chat", "x", reporter="witness", reason=MARKER)
    each_team.decide("x", "confirmed")
    with pytest.raises(InputError, match="report is evidence in case 1, which is confirmed"):
        erase(each_team.workspace, "witness")
    each_team.decide("x", "dismissed")
    removed = read_json(erase(each_team.workspace, "witness"))["removed"]
    assert {row["place"]: row["rows"] for row in removed}["reports that they sent"] == 1
    assert not each_team.export("x")["reports"][0]["reason"]


@pytest.mark.parametrize("backup_has_messages", [True, False])
def test_only_examples_by_the_erased_author_alone_are_removed(
    each_team, tmp_path, monkeypatch, backup_has_messages
):
    shared_text = "what a nice day"
    each_team.add_examples([shared_text, MARKER])
    rows = talk("c", "x", "y", [(shared_text, f" {shared_text}\n"), (MARKER, "what?")])
    if backup_has_messages:
        each_team.live(rows)
    back_up(each_team.workspace, tmp_path / "backup.tgz")
    each_team.live(rows)
    erase(each_team.workspace, "x")
    monkeypatch.delenv("SPI_DATABASE_URL", raising=False)
    restore(tmp_path / "backup.tgz", tmp_path / "restored", None)
    for workspace in (each_team.workspace, Workspace(tmp_path / "restored")):
        assert examples.load(workspace)["text"].to_list() == [shared_text]


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_erasure_deletes_what_a_killed_backup_or_restore_left(team, tmp_path, command):
    team.inbox(marked(talk("c", "x", "y"), "x"))
    back_up(team.workspace, team.root.parent / "whole.tgz")
    # Each is killed once it has written chat text, and before it has renamed anything.
    patched, arguments = {
        "backup": ("tarfile.TarFile.__exit__", ["backup", str(tmp_path / "backup.tgz")]),
        "restore": ("backup.upgrade", ["restore", "../whole.tgz", str(tmp_path / "restored")]),
    }[command]
    script = f"import os, tarfile; from spi import backup; {patched} = lambda *_: os._exit(9)\n"
    run(team.root, "python", "-c", script + "from spi.cli.main import main; main()", *arguments, status=9)
    assert list(tmp_path.glob(".partial-*"))
    erase(team.workspace, "x")
    assert not list(tmp_path.iterdir())


def test_receipt_is_flushed_before_anything_is_removed(team, monkeypatch):
    team.live(talk("c", "x", "y"))
    flushed_inodes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed_inodes.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(erasure.stored, "remove", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        erase(team.workspace, "x")
    directory = team.workspace.erasures
    assert flushed_inodes[-2:] == [(directory / "00001.json").stat().st_ino, directory.stat().st_ino]


def test_retention_audits_the_case_that_it_deletes(team, a_month_later):
    team.live(talk("c", "x", "y"))
    team.intake.put_forward([1], "sample")
    a_month_later(team)
    with team.database.reading() as store:
        assert cases.audit_log(store, 1)[-1].action == "withdraw: its text expired unread"
