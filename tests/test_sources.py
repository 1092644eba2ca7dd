"""Dates, nested fields, logs, databases, and what a participant can do to an export."""

import json
from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STORED, files_holding, spi, spi_json
from test_tables import labels, read

from spi.errors import InputError
from spi.models.fasttext_classifier import FastTextClassifier
from spi.readers.chats import chats_at, read_chats, spooled
from spi.readers.formats.base import BATCH, Reading

LAYOUTS = [
    "%d/%m/%Y %H:%M",
    "%-m/%-d/%Y %-I:%M %p",
    "%-m/%-d/%y %-H:%M",
    "%d.%m.%Y %H:%M:%S",
    "%d %b %Y %H:%M",
    "%b %d, %Y %I:%M %p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%Y-%m-%d %H:%M:%S +0000",
    "%Y-%m-%d %I:%M %p",
]


@pytest.mark.parametrize("layout", LAYOUTS)
@given(st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1)))
def test_a_newest_first_table_is_turned_round_whatever_its_dates(tmp_path_factory, layout, start):
    times = [
        start.replace(day=13, second=0, microsecond=0) + timedelta(hours=5 * step) for step in (0, 0, 1, 2)
    ]
    table = pl.DataFrame(
        {"chat": "c", "user": "a", "time": [time.strftime(layout) for time in times], "text": list("abcd")}
    )
    found = read(tmp_path_factory.mktemp("dates"), "a.csv", table.reverse().write_csv(), encoding="utf-8")
    assert found.select("time", "text").rows() == [
        (time.isoformat(), text) for time, text in zip(times, "abcd", strict=True)
    ]


def test_one_order_of_day_and_month_holds_for_the_whole_column(tmp_path):
    content = "chat,user,time,text\n" + "c,a,01/02/2024 10:00,hi\n" * (BATCH + 40) + "d,a,01/13/2024 10:00,hi\n"
    assert set(read(tmp_path, "a.csv", content)["time"]) == {"2024-01-02T10:00:00", "2024-01-13T10:00:00"}


@pytest.mark.parametrize(
    ("times", "said"),
    [
        (("02/01/2024 10:00", "02/01/2024 10:01"), "fit both orders"),
        (("later", "earlier"), "2 times were not understood"),
    ],
)
def test_a_doubtful_time_is_never_silent(tmp_path, times, said):
    (tmp_path / "a.csv").write_text("chat,user,time,text\nc,a,{},one\nc,b,{},two\n".format(*times))
    assert read_chats(tmp_path / "a.csv", reading := Reading())["text"].to_list() == ["one", "two"]
    assert said in reading.notes[0]


def test_dotted_paths_reach_into_json_and_parquet(tmp_path):
    rows = [{"where": {"key": "c"}, "from": {"user": {"key": "a"}}, "text": "hi"}]
    columns = {"conversation": "where.key", "author": "from.user.key"}
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    found = [
        read(tmp_path, name, json.dumps(content), columns=columns)
        for name, content in (("a.json", {"page": {"items": rows}}), ("a.jsonl", rows[0]))
    ]
    for messages in (*found, read_chats(tmp_path / "a.parquet", Reading(columns=columns))):
        assert messages.select("conversation", "author").rows() == [("chat:c", "chat:a")]


def test_the_recipient_as_the_conversation_makes_no_monologues(tmp_path):
    found = read(
        tmp_path, "a.csv", "sender,recipient,text\na,b,hi\nb,a,hello\n", columns={"conversation": "recipient"}
    )
    assert found["conversation"].n_unique() == 1


def test_a_table_with_a_column_that_may_be_its_conversation_is_not_one_channel(tmp_path):
    with pytest.raises(InputError, match="conversation=NAME"):
        read(tmp_path, "a.csv", "lobby,user,time,text\n1,a,2024-01-01 10:00,hi\n")


def test_a_bad_line_number_or_label_is_reported_with_its_row(tmp_path):
    with pytest.raises(InputError, match="row 63"):
        read(tmp_path, "b.csv", "Title\nchat,line,user,text\n" + "1,1,a,b\n" * 60 + "1,x,a,b\n")
    with pytest.raises(InputError, match="row 4"):
        labels(tmp_path, "author,label\n007,1\n\nNA,perhaps\n")


TYPED = st.sampled_from(
    [
        "hi",
        "[12/03/2024, 09:00:00] Zed: no",
        "12/03/2020, 09:00 - Zed: no",
        "1/1/24, 9:00 AM - Zed: no",
        "20/03/2024 10:00 - lake",
        "99/99/2024, 10:00 - Zed: no",
        '"',
        "",
    ]
)


@pytest.mark.parametrize(
    ("stamp", "end"), [("[14/03/2024, 17:0{}:00] ", "\r\n"), ("14/03/2024, 17:0{} - ", "\n")]
)
@given(st.lists(TYPED, max_size=2), st.sampled_from(["Bo", 'Bo "B', "Bo 'the' \"", "Bo changed the"]))
def test_nothing_typed_on_whatsapp_loses_a_word_or_moves_it_to_another(
    tmp_path_factory, stamp, end, typed, name
):
    said = [
        ("Ann", "hello"),
        (name, "\n".join(["look", *typed, "there"])),
        ("Ann", "oh"),
        (name, "bye"),
        ("Ann", "bye"),
    ]
    content = "".join(f"{stamp.format(at)}{who}: {text}{end}" for at, (who, text) in enumerate(said))
    found = read(tmp_path_factory.mktemp("typed"), "chat.txt", content, encoding="utf-8")
    assert found.select(pl.col("author").str.slice(9), "text").rows() == said


def test_typing_ioss_mark_before_every_line_hides_nothing(tmp_path):
    content = "".join(f"[14/03/2024, 17:00:{at:02}] Bo: \u200eLine {at}\r\n" for at in range(12))
    assert len(read(tmp_path, "_chat.txt", content)) == 12


def test_minecrafts_other_layouts_and_whispers(tmp_path):
    log = (
        "[23:59:00 INFO]: [Not Secure] <ann> hello\n"
        "[23:59:30] [Async Chat Thread - #1/INFO]: <[VIP] bo> <ann> said so\n"
        "[00:00:10] [Server thread/INFO]: bo issued server command: /msg ann see you\n"
        "[00:00:20] [Server thread/WARN]: Can't keep up!\n"
    )
    found = read(tmp_path, "2024-03-14-1.log", log).sort("time")
    assert found.select("author", "text", "to").rows() == [
        ("minecraft:ann", "hello", None),
        ("minecraft:bo", "<ann> said so", None),
        ("minecraft:bo", "see you", "minecraft:ann"),
    ]
    assert found["time"][-1] == "2024-03-15T00:00:10"


def test_a_query_is_read_and_its_password_is_kept_nowhere(workspace, postgres):
    address, secret = postgres.replace("spi@", "spi:s3cr3tword@"), "s3cr3tword"
    query = """SELECT * FROM (VALUES
        (5, 1098765432109876501, 'Ann', timestamptz '2024-03-14 17:01+01', 'is 100% :right'),
        (5, NULL, NULL, now(), 'renamed'), (5, 1098765432109876503, 'Bo', '2024-03-14 16:00+00', 'first'))
        AS t(channel_id, user_id, username, created_at, body)"""
    assert spi_json(workspace, "data", "add", address, "--query", query)["authors"] == 2
    stored = pl.read_parquet(workspace / "data/chats/0001/messages.parquet")
    assert stored.select("author", "time", "text").row(1) == (
        "chat:1098765432109876501",
        "2024-03-14T16:01:00",
        "is 100% :right",
    )
    score = ["--out", "out", "--model", STORED / "models" / "evidence"]
    assert spi_json(workspace, "score", address, "--query", query, *score)["messages"] == 2
    for arguments in [
        (address,),
        (address, "--query", "SELECT nothing"),
        (address, "--query", "CREATE TABLE t()"),
        (address + "x", "--query", query),
    ]:
        assert secret not in spi(workspace, "data", "add", *arguments, status=2).stderr
    assert not files_holding(secret, workspace)


def test_a_learning_rate_that_diverges_is_named(settings):
    documents = pl.Series([[number % 7, number % 5, 9] for number in range(400)])
    options = settings.lstm.participants.model_copy(update={"learning_rate": 5000})
    with pytest.raises(InputError, match=r"Lower lstm\.participants\.learning_rate"):
        FastTextClassifier.fit(documents, pl.Series(["a", "b", "c", "b"] * 100), options, 0)


def test_a_spreadsheets_serial_dates_and_a_databases_nulls_in_csv(tmp_path):
    found = read(
        tmp_path,
        "a.csv",
        "chat,user,time,text\nc,a,45365.7097222222,two\nc,\\N,45365.709,x\nc,b,45365.7083333333,one\n",
    )
    assert found.select("time", "text").rows() == [
        ("2024-03-14T17:00:00", "one"),
        ("2024-03-14T17:02:00", "two"),
    ]


@pytest.mark.parametrize(
    ("dates", "times", "expected_days"),
    [
        ("year-first", ["26/03/02"], ["2026-03-02"]),
        ("day-first", ["26/03/02"], ["2002-03-26"]),
        ("year-first", ["26.3.2", "26.12.31"], ["2026-03-02", "2026-12-31"]),
        (None, ["26/03/02", "26/03/03"], ["2026-03-02", "2026-03-03"]),
        (None, ["25/03/26", "26/03/26"], ["2026-03-25", "2026-03-26"]),
    ],
)
def test_two_digit_years_in_tables(tmp_path, dates, times, expected_days):
    (tmp_path / "a.csv").write_text(
        "chat,user,time,text\n" + "".join(f"c,a,{time} 10:00,hi\n" for time in times)
    )
    assert read_chats(tmp_path / "a.csv", Reading(dates=dates))["time"].str.head(10).to_list() == expected_days


@given(st.integers(0, 600), st.sampled_from([("minor", True), ("to", "b"), ("author", {"name": "Al"})]))
def test_json_lines_field_is_read_wherever_it_first_appears(tmp_path_factory, index, late_field):
    name, value = late_field
    records = [{"chat": "c", "user_id": "a", "text": str(number)} for number in range(601)]
    records[index][name] = value
    messages = read(tmp_path_factory.mktemp("jsonl"), "a.jsonl", "\n".join(map(json.dumps, records)))
    assert messages["name" if name == "author" else name].is_not_null().arg_true().to_list() == [index]


def test_query_reads_uuid_bytea_and_jsonb(postgres):
    user_id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

    def read_query(columns, **mapping):
        files, name = chats_at(postgres, f"SELECT 'c' AS chat, {columns}")
        with spooled(files, Reading(columns=mapping), name) as spool:
            return next(spool.new_messages()).select("author", "text").row(0)

    assert read_query(f"'{user_id}'::uuid AS user_id, convert_to('café', 'UTF8') AS body") == (
        f"chat:{user_id}",
        "café",
    )
    assert read_query(r"""'\xff00'::bytea AS user_id, '"hi"'::jsonb AS body""") == ("chat:ff00", "hi")
    nested = """'{"id": 1098765432109876501}'::jsonb AS author, '{"text": "hi"}'::jsonb AS body"""
    assert read_query(nested, text="body.text") == ("chat:1098765432109876501", "hi")
    with pytest.raises(InputError, match="--columns text=NAME"):
        read_query(nested)
