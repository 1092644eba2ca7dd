"""Overlapping exports add each message once, and a channel's id means one channel."""

from datetime import datetime, timedelta
from itertools import accumulate
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spi.readers import cutting
from spi.readers.assembling import adopt_names, assemble
from spi.readers.cleaning import as_messages, clean_rows
from spi.readers.formats.base import Reading
from spi.readers.messages import SCHEMA, in_order
from spi.store import tables, windows
from spi.store.ingest import ingest
from spi.store.messages import load
from spi.store.opening import new_sqlite


def rows(said, name="c", endless=False):
    """`said` holds (line, author, minute, text)."""
    start = datetime(2024, 1, 1)
    table = [
        (
            name,
            line,
            author,
            None if minute is None else (start + timedelta(minutes=minute)).isoformat(),
            text,
        )
        for line, author, minute, text in said
    ]
    return clean_rows(pl.DataFrame(table, SCHEMA, orient="row"), "s", Reading(), endless).with_columns(export=0)


def gathered(*exports):
    known = SCHEMA.to_frame()
    for export in exports:
        known = pl.concat([known, assemble(adopt_names(export, known), known).select(*SCHEMA)])
    assert not known.select("conversation", "line").is_duplicated().any()
    return in_order(known)


@pytest.mark.parametrize("kind", ["lines", "dates", "channel"])
@given(
    st.lists(st.tuples(st.sampled_from(["ok", "no"]), st.sampled_from([1, 40])), min_size=4, max_size=14),
    st.data(),
)
def test_two_overlapping_exports_in_either_order_give_the_whole(kind, turns, data):
    minutes = pl.Series([gap for _, gap in turns]).cum_sum()
    said = [
        (n + 1 if kind == "lines" else None, "ab"[n % 2], None if kind == "lines" else minutes[n], text)
        for n, (text, _) in enumerate(turns)
    ]
    end = data.draw(st.integers(2, len(said)))
    pieces = data.draw(st.permutations([said[:end], said[data.draw(st.integers(0, end - 1)) :]]))
    whole, found = (
        gathered(*(rows(piece, endless=kind == "channel") for piece in each)) for each in ([said], pieces)
    )
    assert found.select("author", "time", "text").equals(whole.select("author", "time", "text"))
    assert found["conversation"].rle_id().equals(whole["conversation"].rle_id())


def plain(texts, authors="ab"):
    return rows([(None, authors[n % 2], None, text) for n, text in enumerate(texts.split())])


def test_without_times_only_a_matching_run_is_an_overlap():
    found = gathered(plain("hi hi ok yes"), plain("ok yes ok bye"), plain("hi hi ok yes"), plain("well hi"))
    assert " ".join(found["text"]) == "hi hi ok yes ok bye well hi"


def test_a_real_repeat_within_one_minute_is_kept():
    assert len(gathered(rows([(None, "a", 0, "ok")]), rows([(None, "a", 0, "ok")] * 3))) == 3


def test_one_name_is_one_channel_whoever_speaks():
    found = gathered(plain("hi there"), plain("hi you", "px"), plain("hi you", "px"))
    assert found.select("conversation", "line").rows() == [("s:c", line) for line in (1, 2, 3, 4)]


def test_line_numbers_that_restart_in_each_export():
    first, second = ([(1, "a", None, day), (2, "b", None, f"yes {day}")] for day in ("monday", "next tuesday"))
    found = gathered(rows(first), rows(second), rows(second), rows(first))
    assert found.select("conversation", "line").rows() == [
        ("s:c", 1),
        ("s:c", 2),
        ("s:c@part2", 1),
        ("s:c@part2", 2),
    ]


def test_a_renamed_channel_export_adds_nothing():
    said = [(None, "ab"[n % 2], n, "hello") for n in range(6)]
    assert len(gathered(rows(said, "chat", True), rows(said, "chat (1)", True))) == 6


@given(
    st.sampled_from(["line", "time", "line time", "id time"]),
    st.lists(st.sampled_from([1, 1, 1, 20, 40]), min_size=1, max_size=25),
    st.data(),
)
def test_the_store_cuts_any_arrivals_as_one_file_is_cut(tmp_path_factory, fields, gaps, data):
    """With pieces of four messages or ten characters, so that late ones push others across their ends."""
    times = [(datetime(2024, 1, 1) + timedelta(minutes=minute)).isoformat() for minute in accumulate(gaps)]
    whole = pl.DataFrame({"conversation": "c", "author": "a", "time": times, "line": range(1, len(gaps) + 1)})
    whole = whole.with_columns(id=pl.format("m{}", "line"), text=pl.format("{}", "line"))
    long_lines = data.draw(st.lists(st.integers(1, len(gaps)), max_size=3))
    whole = whole.with_columns(pl.col("text").str.pad_end(pl.col("line").is_in(long_lines) * 8))
    whole = clean_rows(
        whole.select("conversation", "author", "text", *fields.split()), "s", Reading()
    ).with_columns(export=0)
    places = st.lists(st.integers(0, len(gaps) - 1), min_size=1, max_size=6, unique=True).map(sorted)
    with (
        patch.multiple(cutting, LONGEST_PIECE=4, MAX_PIECE_LENGTH=10),
        patch.multiple(windows, LONGEST_PIECE=4, LONG=6),
        new_sqlite(tmp_path_factory.mktemp("store") / "review.db") as database,
        database.writing() as store,
    ):
        sent = set()
        for batch in data.draw(st.lists(places, min_size=1, max_size=12)):
            ingest(store, whole[batch], 25)
            sent.update(batch)
        stored = load(store, [row.id for row in store.rows(tables.conversations)]).values()
        once = whole[sorted(sent)].with_columns(numbered=pl.col("line").is_not_null(), numbering=0)
        expected = cutting.arrange(once, 25).group_by("piece").agg("text")["text"].to_list()
    assert sorted([message.text for message in said] for said in stored) == sorted(expected)


@pytest.mark.parametrize("ids", [["7", "8"] * 3, ["5"] * 6, ["40", "9", "31", "2", "77", "1"]])
def test_ids_that_are_not_a_platforms_neither_merge_nor_reorder(ids):
    times = [f"2024-01-01T10:0{n // 3}:00" for n in range(6)]
    table = pl.DataFrame(
        {"conversation": "c", "author": ["a", "b"] * 3, "text": list("uvwxyz"), "id": ids, "time": times}
    )
    assert "".join(as_messages(table)["text"]) == "uvwxyz"


def test_ids_that_rise_with_time_order_a_minute_but_not_an_undated_conversation():
    times = ["2024-01-01T10:00:00"] * 3 + [None] * 3
    table = pl.DataFrame(
        {
            "conversation": list("cccddd"),
            "author": "a",
            "text": list("uvwxyz"),
            "id": [5, 3, 4] * 2,
            "time": times,
        }
    )
    assert "".join(as_messages(table)["text"]) == "vwuxyz"
