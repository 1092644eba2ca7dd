"""The short cut through plain XML must agree with the parser."""

from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spi.errors import InputError
from spi.readers.chats import read_chats
from spi.readers.formats import pan
from spi.readers.formats.plain_pan import plain_messages

PLAIN = ["a", " ", "\n", "é😀", ">", '"', "&amp;lt;", "&apos;", "message line="]
ODD = ["\r\n", "&#65;", "<email/>", "<![CDATA[</conversation>]]>", "<!-- note -->"]
TEXTS = st.lists(st.sampled_from(PLAIN * 8 + ODD), max_size=4).map("".join)


def conversation(name, texts):
    messages = (
        f'\r\n <message line="{line}"><author> a{line} </author><time></time>'
        f"{f'<text>{text}</text>' if text else '<text/>'}</message>"
        for line, text in enumerate(texts)
    )
    return f'\n<conversation id="{name}">{"".join(messages)}</conversation>'


def document(*parts, encoding="UTF-8"):
    """The first conversation fills the first block, which the parser always reads."""
    head = f'<?xml version="1.0" encoding="{encoding}"?><conversations>{conversation("first", ["x" * 2**16])}'
    return f"{head}{''.join(parts)}</conversations>".encode(encoding)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("xml") / "chats.xml"

    def read(content, short_cut=plain_messages):
        path.write_bytes(content)
        with patch.object(pan, "BLOCK", 200), patch.object(pan, "plain_messages", short_cut):
            return read_chats(path)

    return read


@settings(max_examples=60)
@given(st.lists(st.lists(TEXTS, min_size=1, max_size=2), min_size=4, max_size=8))
def test_both_ways_read_the_same(read, rooms):
    content = document(*(conversation(name, texts) for name, texts in enumerate(rooms)))
    assert read(content).equals(read(content, lambda block: None))


@given(st.lists(TEXTS, min_size=10, max_size=30))
def test_a_conversation_that_is_longer_than_a_block_reads_as_a_whole_one(read, texts):
    content = document(conversation("long", texts), conversation("last", ["hi"]))
    with patch.object(pan, "_broken_off", lambda block: (block, b"")):
        whole = read(content, lambda block: None)
    assert read(content).equals(whole)


def test_the_short_cut_is_taken():
    assert plain_messages(conversation("c", ["a &lt; b", ""]).encode())["text"].to_list() == ["a < b", ""]


def test_conversations_in_a_comment_are_not_read(read):
    hidden = "".join(conversation(name, ["hi"]) for name in range(20))
    assert len(read(document(f"<!-- {hidden} -->"))) == 1


def test_another_encoding_is_not_taken_for_utf8(read):
    content = document(*(conversation(name, ["Ã©"]) for name in range(20)), encoding="ISO-8859-1")
    assert set(read(content)["text"][:20]) == {"Ã©"}


def test_an_error_after_the_short_cut_names_its_line(read):
    content = document(*(conversation(name, ["hi"]) for name in range(20)), conversation("bad", ["a & b"]))
    with pytest.raises(InputError, match=f"line {content.count(10) + 1},"):
        read(content)
