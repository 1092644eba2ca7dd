"""Reading the tables that define signals."""

import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spi.datasets.examples import EXAMPLES
from spi.datasets.examples_file import merged, read_examples
from spi.datasets.labelled_chats import single_file
from spi.errors import InputError


def added(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = merged(EXAMPLES.to_frame(), read_examples(single_file(path)))
    return table.select("signal", "text", "is_keyword", "positive").rows()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", 'signal,text,keyword\ntea,"milk, please",\ntea,café au lait,\ntea,,kettle\n'),
        (
            "excel.csv",
            "Signal;Text;Keyword\r\ntea;milk, please;\r\n Tea ;café au lait;\r\nTEA;;kettle\r\n;;\r\n".encode(
                "utf-8-sig"
            ),
        ),
        (
            "unicode.txt",
            "signal\ttext\tkeyword\ntea\tmilk, please\ntea\tcafé au lait\ntea\t\tkettle\n".encode("utf-16"),
        ),
        (
            "lines.jsonl",
            '{"signal":"tea","text":"milk, please"}\n{"signal":"tea","text":"café au lait"}\n'
            '{"signal":"tea","keyword":"kettle"}',
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name, content):
    assert added(tmp_path / name, content) == [
        ("tea", "milk, please", False, True),
        ("tea", "café au lait", False, True),
        ("tea", "kettle", True, True),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs a column headed 'signal'"),
        ("behaviour,line\ntea,secret\n", "needs a column headed 'signal'"),
        ("signal,text\n", "no rows"),
        ("signal,text\ntea,secret\ntea, \n", "Row 3 has no example"),
        ("signal,text\ntea,secret\ntea,\u200b\n", "Row 3 has no example"),
        ("signal,text\ntea,secret\n,secret too\n", "Row 3 needs the name"),
        ("signal,text\nauthor,secret\n", "Row 2 needs the name"),
        ("signal,text\ntea,secret\ntea,secret\n", "'tea' has only one example"),
        ("signal,text\ntea,secret, unquoted\n", "Row 2 has more cells"),
        ("signal,text,label\ntea,secret,perhaps\n", "label in row 2"),
    ],
)
def test_a_fault_is_named_without_quoting_the_text(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        added(tmp_path / "examples.csv", content)
    assert "secret" not in str(refusal.value)


def test_a_later_row_adds_to_a_signal_or_changes_a_label(tmp_path):
    (first := tmp_path / "first.csv").write_text("signal,text\ntea,one\ntea,two\ntea,three\n")
    (second := tmp_path / "second.csv").write_text("signal,text,label\nTea,three,no\n")
    both = merged(*(read_examples(single_file(path)) for path in (first, second)))
    assert both.filter(pl.col("signal") == "tea")["positive"].to_list() == [True, True, False]


@given(st.lists(st.from_regex(r'\A[a-z][a-z ,;"\n]{0,20}[a-z]\Z'), min_size=2, max_size=6, unique=True))
def test_what_a_spreadsheet_writes_comes_back(tmp_path_factory, texts):
    csv.writer(content := io.StringIO()).writerows([("signal", "text"), *(("tea", text) for text in texts)])
    assert [row[1] for row in added(tmp_path_factory.mktemp("table") / "a.csv", content.getvalue())] == texts
