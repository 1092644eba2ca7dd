"""One store and one way in. Whatever takes `each_team` runs on SQLite and on PostgreSQL."""

import asyncio
import os
import random
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from polars.testing import assert_frame_equal
from support import STORED, spi, spi_json
from team import ROUTES, SCAM, SMALL_TALK, Team, by_author, scam, table, talk

from spi import api
from spi.connectors import inbox
from spi.datasets import reviewed
from spi.detectors.evidence.detector import EvidenceDetector
from spi.errors import InputError, StoreError, TransientError
from spi.files import is_locked
from spi.privacy.retention import expire
from spi.readers.writing import as_given
from spi.review.feedback import write_feedback
from spi.review.scorebook import Scorebook
from spi.review.user_reports import report
from spi.scoring.model import Model
from spi.scoring.replay import replay
from spi.service.api import _receive_together
from spi.service.batching import Batcher
from spi.service.schemas import Stream
from spi.store import messages, people, scores, tables
from spi.store.opening import close_store, open_store, reset_store


def traffic(corpus, shape, size=1500):
    """The demo's chat, with a few people in many rooms and a bot in all of them, in order of time."""
    draw, rows, start = random.Random(shape), [], datetime(2026, 3, 2)
    chats = as_given(corpus.messages.head(size)).partition_by("conversation")
    for number, chat in enumerate(chats):
        room = {"rooms": f"c{number}", "undated": f"c{number}", "busy": f"c{number % 2}", "endless": "lobby"}[
            shape
        ]
        names = {name: f"p{draw.randrange(12)}" if number % 3 else name for name in chat["author"]}
        moment = start + timedelta(minutes=number * 2 + 3000 * (number // 40))
        for author, text in [("bot", "welcome, be kind"), *chat.select("author", "text").rows()]:
            moment += timedelta(seconds=draw.uniform(1, 30))
            rows.append(
                {
                    "conversation": room,
                    "author": names.get(author, author),
                    "text": text,
                    "time": moment.isoformat(),
                }
            )
    ordered = table(rows).sort("time").with_columns(line=pl.int_range(1, pl.len() + 1).over("conversation"))
    return ordered.drop({"undated": "time", "busy": "line"}.get(shape, [])).to_dicts()


def assert_as_one_file(team, rows):
    """The results, the live route's answer and the cases all have the scores of one file."""
    whole, found = team.scores_of_one_file(rows), team.scores()
    assert_frame_equal(found.authors.sort("author"), whole.authors.sort("author"), abs_tol=1e-6)
    assert_frame_equal(
        found.conversations.sort("conversation"), whole.conversations.sort("conversation"), abs_tol=1e-6
    )
    with team.database.reading() as store:
        keys = dict(people.all_keys(store).rows())
        book = Scorebook(store, team.model, scores.model_number(store, team.model.identity))
        current_scores = {
            keys[person][5:]: standing.score for person, standing in book.pool.current_scores(keys).items()
        }
    expected = by_author(whole)
    assert current_scores == pytest.approx(expected, abs=1e-6)
    opened = {author: case["score"] for author, case in team.cases().items()}
    assert {key[5:] for key in whole.authors.filter("flagged")["author"]} <= set(opened)
    assert opened == pytest.approx({author: expected[author] for author in opened}, abs=1e-6)


@pytest.mark.parametrize("shape", ["rooms", "undated", "busy", "endless"])
def test_any_split_route_and_order_ends_with_the_scores_of_one_file(each_team, corpus, shape):
    rows, draw = traffic(corpus, shape), random.Random(1)
    cuts = [0, *sorted(draw.sample(range(len(rows)), 12)), len(rows)]
    parts = [rows[max(0, start - draw.choice([0, 9])) : end] for start, end in pairwise(cuts)]
    parts = [part[side::2] for part in parts for side in range(2) if part[side::2]]
    draw.shuffle(parts)
    for part in parts:
        getattr(each_team, draw.choice(ROUTES))(part)
    assert len(each_team.texts()) == len(rows) and each_team.cases()
    assert_as_one_file(each_team, rows)
    assert each_team.live(rows).new == 0


@pytest.mark.parametrize("detector", ["lstm", "maxent"])
def test_so_does_a_detector_without_summaries(team, corpus, detector):
    team.model, rows = Model.load(STORED / "models" / detector), traffic(corpus, "undated", 600)
    for start in range(0, len(rows), 150):
        getattr(team, ROUTES[start // 150 % 3])(rows[start : start + 150])
    assert_as_one_file(team, rows)


def test_a_summary_is_made_again_when_its_spares_run_out(team):
    rooms = [talk(f"c{n}", "x", f"y{n}", [(f"{SCAM[n % 4][0]} {'now ' * n}", "ok")]) for n in range(40)]
    team.live(first := [row for room in rooms for row in room])
    # Each room then fills with small talk, which replaces every participant that the summary had kept.
    later = [
        row | {"line": row["line"] + 2}
        for n in range(40)
        for row in talk(f"c{n}", "x", f"y{n}", SMALL_TALK[n % 3 :])
    ]
    for start in range(0, len(later), 50):
        team.live(later[start : start + 50])
    assert_as_one_file(team, first + later)


def test_what_a_counterpart_does_elsewhere_reaches_a_case(team):
    rows = scam("one", "x", "y")
    team.live(rows)
    before = team.cases()["x"]["score"]
    team.live(elsewhere := scam("two", "y", "z"))
    assert team.cases()["x"]["score"] != pytest.approx(before, abs=1e-6)
    assert_as_one_file(team, rows + elsewhere)


@pytest.mark.parametrize("shape", ["rooms", "endless"])
def test_a_message_reads_no_more_as_history_grows(team, corpus, shape, monkeypatch):
    rows, read = traffic(corpus, shape, 6000), []
    team.review(rows)
    for module, name in ((messages, "load"), (scores, "traces_of")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, real=real: read.extend(given[-1]) or real(*given))
    team.live([rows[-1] | {"author": "bot", "line": rows[-1]["line"] + 1, "text": "closing soon"}])
    assert 0 < len(read) < 25


def test_callers_at_once_lose_nothing(each_team, corpus):
    rows = traffic(corpus, "busy", 600)
    with ThreadPoolExecutor(4) as callers:
        answers = list(callers.map(each_team.live, [rows[start::8] for start in range(8)] * 2))
    assert sum(answer.new for answer in answers) == len(rows)
    assert_as_one_file(each_team, rows)


def test_nothing_is_scored_under_the_write_lock_and_reading_takes_none(team, monkeypatch):
    lock, real, held = team.workspace.review / "review.write-lock", EvidenceDetector.score, []
    monkeypatch.setattr(EvidenceDetector, "score", lambda *given: held.append(is_locked(lock)) or real(*given))
    for route in ROUTES:
        getattr(team, route)(scam(route, route, "y"))
    assert held and not any(held)
    with team.database.writing():
        reader = threading.Thread(target=team.cases)
        reader.start()
        reader.join(20)
        assert not reader.is_alive()


def test_what_was_stored_before_a_kill_is_scored_after_it(each_team, monkeypatch):
    with monkeypatch.context() as killed, pytest.raises(TransientError, match="stored, but not yet scored"):
        each_team.inbox()
        killed.setattr(Scorebook, "save", lambda *_: 1 / 0)
        each_team.live(scam("one", "x", "y"))
    assert not each_team.cases()
    assert each_team.inbox()["cases"] == 1


def test_a_new_model_scores_all_that_is_stored(team):
    team.live(scam("one", "x", "y"))
    team.model = Model.load(STORED / "models" / "maxent")
    team.inbox()
    assert team.cases()["x"]["model"]["detector"] == "maxent"
    assert_as_one_file(team, scam("one", "x", "y"))


@pytest.mark.parametrize("known_by", [{"id"}, {"line"}, {"id", "time"}, {"line", "time"}])
@pytest.mark.parametrize("order", [1, -1])
def test_an_edit_counts_once_at_its_worst_wording_and_a_deletion_still_counts(each_team, known_by, order):
    rows = [row | {"id": f"m{n}", "line": n} for n, row in enumerate(talk("c", "x", "y", day=2))]
    rows = [{name: row[name] for name in ("conversation", "author", "text", *known_by)} for row in rows]
    worst = rows[4] | {"text": SCAM[3][0]}
    first, second = [rows[4], worst][::order]
    each_team.live([*rows[:4], first, rows[5]])
    assert each_team.live([second]).new == 0
    assert each_team.live([worst | {"text": "", "deleted": True}]).new == 0
    assert len(each_team.texts()) == 6
    assert by_author(each_team.scores()) == pytest.approx(
        by_author(each_team.scores_of_one_file([*rows[:4], worst, rows[5]]))
    )
    if known_by != {"line"}:
        assert by_author(each_team.scores()) == pytest.approx(
            by_author(each_team.scores_of_one_file([*rows, worst]))
        )


def test_an_edit_finds_its_message_far_back_in_a_channel(team):
    rows = [
        {"conversation": "c", "author": "ab"[n % 2], "text": "hello", "id": n, "time": 1772445600 + 60 * n}
        for n in range(900)
    ]
    team.live(rows)
    assert team.live([rows[3] | {"text": "hello again", "time": rows[-1]["time"]}]).new == 0


@pytest.mark.parametrize("route", ROUTES)
def test_two_exports_minutes_apart_are_one_conversation_and_two_days_are_two(team, route):
    def numbered(rows):
        return [row | {"line": number} for number, row in enumerate(rows, 1)]

    monday, tuesday = scam("room", "x", "y", day=2), talk("room", "p", "q", day=3)
    for export in (monday[:4], tuesday, monday[4:]):
        getattr(team, route)(numbered(export))
    assert team.texts() == [row["text"] for row in monday + tuesday]
    assert sorted(team.scores().conversations.select("conversation", "messages").rows()) == [
        ("chat:room@2026-03-02T10:00:00", 8),
        ("chat:room@2026-03-03T10:00:00", 6),
    ]
    assert_as_one_file(team, monday + tuesday)


def test_without_dates_numbers_that_start_again_start_a_conversation(each_team):
    for rows in (talk("room", "x", "y"), scam("room", "x", "y")) * 2:
        each_team.live(rows)
    assert each_team.texts() == [row["text"] for row in talk("room", "x", "y") + scam("room", "x", "y")]


def test_a_real_repeat_is_kept_and_a_retry_is_not(each_team):
    said = {"conversation": "c", "author": "x", "text": "ok", "time": "2026-03-02T10:00"}
    retry = said | {"line": 2, "time": "2026-03-02T10:01"}
    assert [each_team.live([row]).new for row in (said | {"line": 1}, said | {"line": 2}, retry)] == [1, 1, 0]


def test_a_table_and_a_log_of_one_channel_are_cut_alike(tmp_path):
    said = [("09:00", "ann"), ("09:20", "bob"), ("11:00", "ann")]
    (tmp_path / "tea-2026-03-02.log").write_text("".join(f"[{time}] <{who}> hi\n" for time, who in said))
    (tmp_path / "tea.csv").write_text(
        "channel,user,time,text\n" + "".join(f"tea,{who},2026-03-02 {time},hi\n" for time, who in said)
    )
    log, sheet = (api.read_chats(tmp_path / name, source="irc") for name in ("tea-2026-03-02.log", "tea.csv"))
    assert log.equals(sheet) and log["conversation"].n_unique() == 2


@pytest.mark.parametrize("day", [None, 2])
def test_the_python_api_pools_an_author_over_two_files(tmp_path, scam_model, day):
    rows = [{name: row[name] for name in row if name != "line"} for row in scam("room", "x", "y", day)]
    for name, part in {"a.csv": rows[:5], "b.csv": [*rows[5:], rows[-1] | {"author": "z"}]}.items():
        table(part).write_csv(tmp_path / name)
    for chats in (api.read_chats(tmp_path), pl.concat(map(api.read_chats, sorted(tmp_path.iterdir())))):
        assert sorted(api.score(scam_model, chats).authors.select("author", "source", "messages").rows()) == [
            ("x", "chat", 4),
            ("y", "chat", 4),
            ("z", "chat", 1),
        ]


def test_a_renamed_export_adds_nothing_to_the_store(team):
    for name in ("Trip.txt", "Trip (1).txt"):
        (team.workspace.inbox / name).write_text(
            "".join(f"13/02/2026, 21:0{n} - {'AB'[n % 2]}: hi {n}\n" for n in range(6))
        )
        team.inbox()
    assert len(team.texts()) == 6


@pytest.mark.parametrize("route", ROUTES)
def test_the_platforms_fields_are_kept(each_team, route):
    rows = [row | {"id": f"m{n}", "to": "xy"[1 - n % 2]} for n, row in enumerate(scam(None, "x", "y", day=2))]
    rows[1] |= {"name": "Yve", "minor": True, "reply_to": "m0", "deleted": True, "attachment": "picture"}
    getattr(each_team, route)([{name: row[name] for name in row if name != "conversation"} for row in rows])
    (conversation,) = each_team.export("x")["conversations"]
    assert conversation["conversation"] == "x & y"
    kept = ("id", "to", "name", "minor", "reply_to", "deleted", "attachment")
    assert [conversation["lines"][1][name] for name in kept] == [rows[1][name] for name in kept]


def test_an_id_column_that_is_not_the_messages_merges_nothing(team):
    team.inbox([row | {"id": row["author"]} for row in scam("c", "x", "y", day=2)])
    for day in (3, 4):
        people = ["p", "q"][:: 1 if day == 3 else -1]
        team.inbox([row | {"id": n} for n, row in enumerate(talk("d", *people, day=day))])
    assert len(team.texts()) == 8 + 6 + 6


def test_a_nul_in_an_id_stops_nothing(each_team):
    each_team.live(
        scam("a\0b", "x\0", "y\0") + scam("two", "x", "y") + [talk("c", "p", "q")[0] | {"text": "a\0"}]
    )
    assert {"x␀", "x"} <= set(each_team.cases())
    assert each_team.export("x␀")["protect"] == ["y␀"]


def test_a_row_without_a_conversation_is_set_aside_and_counted(team):
    result = team.inbox([*scam("c", "x", "y"), {"author": "p", "text": "hello"}])
    assert (result["read"], result["new_messages"], result["skipped"]) == (
        1,
        8,
        {"messages without a conversation": 1},
    )


def test_a_file_whose_writer_cannot_be_seen_is_read_to_its_end(team, monkeypatch):
    content = table(scam("c", "x", "y")).drop("line").write_csv().encode()
    monkeypatch.setattr(os, "geteuid", lambda: 12345)
    monkeypatch.setattr("psutil.process_iter", lambda fields: [])
    with (team.workspace.inbox / "slow.csv").open("wb", buffering=0) as writer:
        writer.write(content[:120])
        assert team.inbox()["read"] == 1
        writer.write(content[120:-1])
        team.inbox()
    assert len(team.texts()) == 7
    monkeypatch.setattr(inbox, "LAST_LINE_SECONDS", 0)
    team.inbox()
    assert team.texts() == [row["text"] for row in scam("c", "x", "y")]
    assert team.inbox()["read"] == 0


def test_live_warnings_are_those_of_a_replay(team, corpus):
    rooms = corpus.conversation_labels().sort("positive", "conversation").tail(45)
    messages = corpus.only(rooms["conversation"]).messages
    parts = as_given(messages).sort("line", maintain_order=True).iter_slices(100)
    warned = [key for part in parts for key in team.live(part.to_dicts(), "demo").warned]
    expected = replay(team.model, api.scores.score(team.model, messages), rooms, 1e9).drop_nulls("message")
    assert warned and sorted(warned) == sorted(expected["conversation"])


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 100])
def test_a_missing_or_damaged_store_is_refused_by_name_and_nothing_is_lost(team, content):
    team.inbox(scam("c", "x", "y"))
    team.decide("x", "confirmed")
    write_feedback(team.workspace)
    close_store(team.workspace)
    path = team.workspace.store_file
    path.unlink() if content is None else path.write_bytes(content)
    team.set(review={"retention_days": 1e-9})
    table(talk("d", "p", "q")).write_csv(team.workspace.inbox / "good.csv")
    for needs_it in (write_feedback, expire, inbox.take_in):
        with pytest.raises(StoreError, match=r"review\.db is (missing|damaged).*spi restore"):
            needs_it(team.workspace)
    assert "review.db is" in spi(team.root, "inbox", status=1).stderr
    assert sorted(path.name for path in team.workspace.inbox.rglob("*.csv")) == ["export-1.csv", "good.csv"]

    path.unlink(missing_ok=True)
    reset_store(team.workspace)
    team.live(scam("e", "z", "w"))
    team.decide("z", "dismissed")
    write_feedback(team.workspace)
    assert dict(reviewed.load(team.workspace).labels.rows()) == {"chat:x": True, "chat:z": False}


def test_a_clone_keeps_the_labels_and_makes_no_store(team, tmp_path):
    team.live(scam("c", "x", "y"))
    team.decide("x", "confirmed")
    write_feedback(team.workspace)
    clone = Team(
        shutil.copytree(team.root, tmp_path / "clone", ignore=shutil.ignore_patterns("review", ".spi")),
        team.model,
    )
    write_feedback(clone.workspace)
    assert reviewed.load(clone.workspace).positives.to_list() == ["chat:x"]
    with pytest.raises(StoreError, match="SPI_DATABASE_URL"):
        clone.cases()


def test_plain_scoring_needs_no_store(workspace):
    down = {"SPI_DATABASE_URL": "postgresql://nobody:secret@127.0.0.1:1/none"}
    arguments = ["score", STORED / "chats.csv", "--model", STORED / "models" / "evidence", "--out", "out"]
    assert spi_json(workspace, *arguments, env=down)["flagged"] == 1
    assert not list((workspace / "review").iterdir())
    message = spi(workspace, *arguments, "--review", env=down, status=1).stderr
    assert "SPI_DATABASE_URL" in message and "secret" not in message


def test_an_empty_database_takes_over_the_workspaces_store(team, postgres, monkeypatch):
    team.live(scam("c", "x", "y"))
    team.decide("x", "confirmed", note="asks for codes")
    before = team.export("x")
    monkeypatch.setenv("SPI_DATABASE_URL", postgres)
    after = team.export("x")
    assert all(after[name] == before[name] for name in ("id", "score", "conversations", "decisions"))
    assert not team.workspace.store_file.exists()
    team.live(scam("d", "z", "w"))
    assert team.cases()["z"]["id"] == 2
    monkeypatch.delenv("SPI_DATABASE_URL")
    with pytest.raises(StoreError, match="last used PostgreSQL"):
        team.cases()


def test_the_migrations_make_the_tables_that_are_declared(each_team):
    with each_team.database.reading() as store:
        assert compare_metadata(MigrationContext.configure(store.connection), tables.metadata) == []


def test_a_store_from_a_newer_release_is_refused(each_team):
    with each_team.database.writing() as store:
        store.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    close_store(each_team.workspace)
    with pytest.raises(InputError, match="newer spi"):
        open_store(each_team.workspace)


def test_an_old_sqlite_is_refused_with_the_remedy(team, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"SQLite 3\.35.*SPI_DATABASE_URL"):
        team.cases()


def test_cases_by_command_and_through_a_backup(each_team, tmp_path, monkeypatch):
    root = each_team.root
    table(scam("c", "x", "y") + scam("d", "z", "w")).write_csv(tmp_path / "day.csv")
    arguments = [
        "score",
        tmp_path / "day.csv",
        "--model",
        STORED / "models" / "evidence",
        "--out",
        "out",
        "--review",
    ]
    assert [spi_json(root, *arguments, *budget)["cases"] for budget in (["--budget", 2], [])] == [2, 0]
    spi(root, "cases", "decide", 1, "confirmed", "--reviewer", "ana", "--note", "asks for codes")
    assert "overrule" in spi(root, "cases", "decide", 1, "dismissed", "--reviewer", "ben", status=2).stderr
    listed = spi_json(root, "cases", "list")["cases"]
    assert [(case["id"], case["status"], case["protect"]) for case in listed] == [
        (2, "open", ["w"]),
        (1, "confirmed", ["y"]),
    ]

    spi(root, "backup", tmp_path / "backup.tgz")
    monkeypatch.delenv("SPI_DATABASE_URL", raising=False)
    (tmp_path / "cut.tgz").write_bytes((tmp_path / "backup.tgz").read_bytes()[:-100])
    assert "damaged" in spi(tmp_path, "restore", "cut.tgz", "again", status=2).stderr
    spi(tmp_path, "restore", "backup.tgz", "again")
    assert spi_json(tmp_path / "again", "cases", "list")["cases"] == listed
    assert spi_json(tmp_path / "again", "cases", "export", 1)["decisions"][0]["note"] == "asks for codes"


def test_ids_that_start_again_with_other_text_are_row_numbers(team):
    exports = [
        [row | {"id": n} for n, row in enumerate(rows, 1)]
        for rows in (scam("c", "x", "y", day=1), talk("c", "x", "y", day=9))
    ]
    assert [team.inbox(rows)["new_messages"] for rows in exports * 2] == [8, 6, 0, 0]
    assert_as_one_file(team, scam("c", "x", "y", day=1) + talk("c", "x", "y", day=9))


def test_an_edit_that_comes_first_goes_back_to_its_messages_time(team):
    rows = [row | {"id": f"m{n}"} for n, row in enumerate(scam("c", "x", "y", day=2))]
    team.live([rows[4] | {"time": "2026-03-02T15:00:00Z"}])
    team.live(rows)
    assert team.live([{"conversation": "c", "author": "x", "id": "m4", "text": "", "deleted": True}]).new == 0
    assert_as_one_file(team, rows)


def test_the_year_one_is_no_date(team):
    team.live(rows := talk("c", "x", "y", day=2))
    assert team.inbox([rows[0] | {"text": "hello", "time": "0001-01-01T00:00:00+02:00"}])["new_messages"] == 1
    assert len(team.scores().conversations) == 1


def test_a_new_case_takes_a_bounded_part_of_a_long_history_and_the_rest_is_never_news(team):
    team.live(scam("first", "x", "y")[:2] + [row for n in range(90) for row in talk(f"c{n}", "x", f"p{n}")])
    team.live(scam("first", "x", "y"))
    case = team.export("x")
    assert (
        "first" in [each["conversation"] for each in case["conversations"]] and case["conversation_count"] < 55
    )
    team.decide("x", "dismissed")
    team.model = replace(team.model, identity="the same again")
    assert team.inbox()["cases"] == 0


@pytest.mark.parametrize(
    "prefix", ["x" * 300, "".join(map(chr, range(0x20000, 0x20000 + 990)))], ids=["long", "wide"]
)
def test_long_message_ids_tell_messages_apart(each_team, prefix):
    rows = [{"conversation": "c", "author": "x", "text": "ok", "id": f"{prefix}{index}"} for index in range(3)]
    assert [each_team.live([row]).new for row in (*rows, rows[0])] == [1, 1, 1, 0]
    assert report(each_team.intake, "chat", None, rows[1]["id"]) == (1, True)


@pytest.mark.parametrize("is_dated", [False, True])
def test_short_message_does_not_rescore_the_huge_ones_before_it(team, monkeypatch, is_dated):
    def build_row(index, text):
        position = {"time": f"2026-03-02T10:00:{index:02}Z"} if is_dated else {"line": index}
        return {"conversation": "c", "author": f"author{index % 2}", "text": text, **position}

    rows = [build_row(index, f"word{index} " * 20_000) for index in range(6)]
    for row in rows:
        team.live([row])
    scored_lengths = []
    detector_class = type(team.model.detector)
    original_score = detector_class.score

    def record_length(detector, messages):
        scored_lengths.append(messages["text"].str.len_chars().sum())
        return original_score(detector, messages)

    with monkeypatch.context() as patch:
        patch.setattr(detector_class, "score", record_length)
        team.live([build_row(6, "hello")])
    assert sum(scored_lengths) < 1000
    expected = by_author(team.scores_of_one_file([*rows, build_row(6, "hello")]))
    assert by_author(team.scores()) == pytest.approx(expected)


def test_backlog_limit_counts_conversations_and_not_changes(team):
    team.live(talk("c", "x", "y"))
    with team.database.writing() as store:
        for conversation_id in (1, 1, 1, 2, 3):
            scores.add_to_backlog(store, [conversation_id])
    assert team.intake.oldest_waiting(3) == {1, 2, 3}


def test_batch_that_fails_after_its_commit_is_not_reported_as_repeated(team, monkeypatch):
    original_save = Scorebook.save

    def fail_once(*_):
        monkeypatch.setattr(Scorebook, "save", original_save)
        raise ZeroDivisionError

    async def send_two_requests():
        batcher = Batcher(lambda requests: _receive_together(team.intake, requests, 25))
        bodies = [Stream(messages=talk(name, name, "friend")) for name in "ab"]
        return await asyncio.gather(*map(batcher.answer, bodies), return_exceptions=True)

    monkeypatch.setattr(Scorebook, "save", fail_once)
    assert [type(response) for response in asyncio.run(send_two_requests())] == [TransientError] * 2
