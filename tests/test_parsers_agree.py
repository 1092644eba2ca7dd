"""CSV and JSON Lines each have a fast parser and a careful one. `test_plain_xml.py` does the same for XML."""

import csv
import json
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spi.readers.chats import read_chats
from spi.readers.entries import Entry
from spi.readers.formats import delimited

TEXTS = st.lists(st.text('a1 ,;"\\\n\ré😀', max_size=5), min_size=1, max_size=30)

# Enough to fill the top rows, which `csv` always reads.
FILLER = ["hello"] * 40


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


def a_line_at_a_time(entry, encoding):
    with entry.text(encoding) as file:
        yield from file


@given(TEXTS, st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.integers(600, 700))
def test_both_csv_parsers_give_the_rows_that_were_written(folder, texts, quoting, block):
    with (path := folder / "chats.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("conversation", "author", "text"), *(("c", "a", text) for text in FILLER + texts * 5)]
        csv.writer(file, quoting=quoting).writerows(rows)
    with patch.object(delimited, "BLOCK", block), patch.object(Entry, "blocks", a_line_at_a_time):
        fast = read_chats(path)
        with patch.object(delimited, "_is_regular", return_value=False):
            assert fast.equals(read_chats(path))
    assert fast["text"].to_list() == FILLER + texts * 5


@given(TEXTS, st.text("ab", min_size=1) | st.integers(1, 2**70), st.booleans())
def test_both_json_lines_parsers_read_the_same(folder, texts, author, escaped):
    records = ({"conversation": 7, "author": author, "text": text} for text in texts)
    (path := folder / "chats.jsonl").write_text(
        "".join(json.dumps(each, ensure_ascii=escaped) + "\n" for each in records)
    )
    fast = read_chats(path)
    with patch.object(pl, "read_ndjson", side_effect=pl.exceptions.ComputeError):
        assert fast.equals(read_chats(path))
    assert fast.select("author", "text").rows() == [(f"chat:{author}", text) for text in texts]
