"""Tables, XML and label files as people save them."""

import csv
import gzip
import io
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import chat

from spi.datasets.labelled_chats import read_corpus
from spi.errors import InputError
from spi.readers.chats import read_chats
from spi.readers.formats.base import Reading
from spi.readers.writing import as_given, write_csv, write_pan

ROWS = [
    ("1", "007", 'she said "voilà, très bien"; ok'),
    ("1", "NA", "two\nlines\tand a café"),
    ("2", "Zoë", "12.50"),
]
HEADER = ("Chat ID", "Sender", "Message")
TABLE = pl.DataFrame(ROWS, HEADER, orient="row")


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def read(folder, name, content, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_chats(folder / name, Reading(**options))


SAVED = {
    "plain.csv": delimited(),
    "no-final-newline.csv": delimited().rstrip(),
    "semicolons.csv": "sep=;\n" + delimited(delimiter=";"),
    "title.csv": "Export of Monday\n\n" + delimited((HEADER, ROWS[0], (), ("", "", ""), *ROWS[1:])),
    "twice-headed.csv": delimited((HEADER, ROWS[0], HEADER, *ROWS[1:])),
    "old-mac.csv": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "mark.csv": delimited().encode("utf-8-sig"),
    "windows.csv": delimited().encode("cp1252"),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "packed.CSV.gz": gzip.compress(delimited().encode()),
    "lines.jsonl": TABLE.write_ndjson().replace('"Chat ID":"1"', '"Chat ID":1').replace("\n", "\r\n\r\n"),
    "list.json": json.dumps(TABLE.to_dicts(), indent=2),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_messages(tmp_path, name):
    assert read(tmp_path, name, SAVED[name]).equals(chat(*ROWS))


def test_workbooks_and_parquet(tmp_path):
    numbered = TABLE.with_columns(pl.col("Chat ID").cast(pl.Float64))
    numbered.write_excel(tmp_path / "a.xlsx", position="B3")
    numbered.write_parquet(tmp_path / "a.parquet")
    assert read_chats(tmp_path / "a.xlsx").equals(chat(*ROWS))
    assert read_chats(tmp_path / "a.parquet").equals(chat(*ROWS))


texts = st.text(
    st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufffe\uffff")
    | st.sampled_from("=',\"\n\t<&")
)


@given(st.lists(texts.filter(str.strip), min_size=1, max_size=4))
def test_what_we_write_is_read_back_exactly(tmp_path_factory, said):
    folder, messages = tmp_path_factory.mktemp("own"), chat(*(("c", "-ann", text) for text in said))
    write_csv(as_given(messages), folder / "a.csv")
    write_pan(messages, folder / "a.xml", "Test")
    assert read_chats(folder / "a.csv", Reading(encoding="utf-8")).equals(messages)
    assert read_chats(folder / "a.xml").equals(messages)
    assert not pl.read_csv(folder / "a.csv", infer_schema=False)["text"].str.contains(r"^\s*[=+@-]").any()


def test_quotes_in_an_unquoted_tsv_are_text(tmp_path):
    messages = read(tmp_path, "a.tsv", 'chat\tuser\ttext\n1\ta\t"well\n1\tb\t"no" I said\n')
    assert messages["text"].to_list() == ['"well', '"no" I said']


def test_mapped_columns_and_newest_first(tmp_path):
    content = "room,from,user,body,timestamp\n"
    content += "r,a,x,second,2024-01-02T10:00:00+00:00\nr,b,x,first,2024-01-02 10:30+01:00\n"
    messages = read(tmp_path, "a.csv", content, columns={"conversation": "room", "author": "from"})
    assert messages.select("author", "text").rows() == [("chat:b", "first"), ("chat:a", "second")]


def test_the_quirks_of_pans_xml(tmp_path):
    def message(line, author, text):
        return f'<message line="{line}"><author>{author}</author><time>01:00</time>{text}</message>\r\n'

    body = message(10, " a ", "<text>mail <email/> me &amp;apos;</text>") + message(9, "b", "<text/>")
    reading = Reading()
    (tmp_path / "a.xml").write_text(
        f'<conversations><conversation id="c">{body}</conversation><conversation id="d"/></conversations>'
    )
    rows = read_chats(tmp_path / "a.xml", reading).select("line", "author", "text").rows()
    assert rows == [(9, "chat:b", ""), (10, "chat:a", "mail <email/> me &apos;")]
    assert reading.empty_conversations == {"chat:d"}


def test_external_entities_are_not_read(tmp_path):
    (tmp_path / "secret").write_text("private")
    head = f'<!DOCTYPE conversations [<!ENTITY x SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    body = '<conversation id="c"><message line="1"><author>a</author><text>&x;</text></message></conversation>'
    with pytest.raises(InputError, match="External entities"):
        read(tmp_path, "a.xml", f"{head}<conversations>{body}</conversations>")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("chat,user,sender,text\n1,a,b,private", "Both 'user' and 'sender'"),
        ("1,a,private\n", "No column was found"),
        ("chat,user,text\n1,a,private, words\n", "Row 2 has more cells"),
        ('chat,user,text\n1,a,"private\n1,b,words\n', "never closed"),
        ("chat,user,text\n,a,private\n", "no conversation"),
        ("chat,line,user,text\n1,1,a,private\n1,1,b,words\n", "duplicate lines"),
        ("chat,line,user,text\n1,private,a,words\n", "not whole numbers"),
        ('{"chat":1,"user":"a","text":"b"}\n{"chat": private\n', "Line 2"),
        ("chat,line,user,text\n1,,a,private\n1,2,b,words\n", "all or none"),
        ("chat,user,text\n", "no messages"),
        ("", "empty"),
    ],
)
def test_a_faulty_table_is_explained_without_its_text(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read(tmp_path, "a.csv", content)
    assert "private" not in str(raised.value)


def labels(folder, content, name="labels.txt"):
    (folder / "a.csv").write_text(delimited())
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {author[5:]: label for author, label in read_corpus(folder / "a.csv", folder / name).labels.rows()}


@pytest.mark.parametrize(
    "content",
    [
        "007\nZoë",
        "# known\r\n 007 \r\n\r\nZoë\r\n007\r\n".encode("utf-16"),
        "\ufeffauthor\n007\nZoë\n",
        "Cases\n\nUser ID;Note;Label\n007;x;yes\nNA;y;0\nZoë;;TRUE\n",
        '"007",\n"Zoë",\n',
    ],
)
def test_labels_as_a_list_or_a_table(tmp_path, content):
    assert labels(tmp_path, content) == {"007": True, "NA": False, "Zoë": True}


def test_a_blank_label_is_unknown(tmp_path):
    assert labels(tmp_path, "author,label\n007,1\nNA,\n") == {"007": True, "Zoë": False}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("7\n", "such as 7"),
        ("007,1\nNA,0\n", "may be labels"),
        ("user,bad\n007,1\nNA,0\n", "may be labels"),
        ("", "empty"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        labels(tmp_path, content)


@given(st.lists(texts, min_size=1, max_size=5), st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]))
def test_rows_past_the_first_few_are_read_alike(tmp_path_factory, said, mark, end):
    rows = [("c", "a", "hi")] * 40 + [("c", "b", f"x{text}") for text in said]
    folder, lines = tmp_path_factory.mktemp("long"), pl.DataFrame(rows, HEADER, orient="row").write_ndjson()
    content = delimited([HEADER, *rows], delimiter=mark, lineterminator=end)
    assert read(folder, "a.csv", content, encoding="utf-8").equals(chat(*rows))
    assert read(folder, "a.jsonl", lines, encoding="utf-8").equals(chat(*rows))


@pytest.mark.parametrize(("row", "cause"), [("1,a,b,c", "Row 62 has more"), ('1,a,"b', "quote in row 62")])
def test_a_fault_far_down_is_found(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "a.csv", "chat,user,text\n" + "1,a,b\n" * 60 + row + "\n1,a,b\n")


def test_a_first_accent_far_into_a_file(tmp_path):
    head = "chat,user,text\n1,a,"
    text = "x" * (2**16 - len(head) - 1) + "é"
    assert read(tmp_path, "a.csv", head + text)["text"].item() == text
