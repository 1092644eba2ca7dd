"""PAN-2012's XML: `conversations/conversation[@id]/message[@line]/(author, time, text)`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from lxml import etree

from spi.errors import InputError
from spi.processes import threaded
from spi.readers.entries import MAX_MESSAGE, TOO_LONG, Entry, NotChats
from spi.readers.formats.base import BATCH, Reading, frame
from spi.readers.formats.plain_pan import plain_messages

BLOCK = 2**21
END = b"</conversation>"
OPENING = re.compile(rb'<conversation id="[^"<\r\n]*">')
HIDING = re.compile(rb"<!(?!--[^<>]*-->)|<\?(?!xml )")
FIELDS = {name: f"{{*}}{name}" for name in ("author", "time", "text")}


def read_pan(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    parser = etree.XMLPullParser(
        ["start"],
        tag="{*}conversations",
        encoding=reading.encoding,
        resolve_entities="internal",
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
    )
    root, columns, plain = None, _columns(), False
    try:
        for block, messages in threaded(lambda block: (block, plain_messages(block)), _blocks(entry)):
            if plain and messages is not None:
                yield messages
                parser.feed(b"\n" * block.count(b"\n"))  # So that an error names the right line.
                continue
            is_first = root is None and not reading.encoding and _is_utf8(block)
            plain = (plain or is_first) and not _hides_tags(block)
            parser.feed(block if root is not None else block.lstrip(b" \t\r\n"))
            root = next((element for _, element in parser.read_events()), root)
            if root is None:
                raise NotChats("It is not PAN's XML, which begins with <conversations>.")
            # The last conversation may still be open.
            _extend(columns, root[:-1])
            del root[:-1]
            if len(columns["text"]) >= BATCH:
                yield frame(columns)
                columns = _columns()
        _extend(columns, parser.close()[:])
    except etree.XMLSyntaxError as error:
        # The parser's own message can quote the text.
        if "XML_PARSE_HUGE" in str(error):
            raise InputError(f"{TOO_LONG} Or the XML is nested too deeply.") from None
        if "encoding" in str(error).lower():
            raise UnicodeError from None
        raise InputError(
            f"The XML is broken or cut short at line {error.lineno}, column {error.position[1]}. "
            "Export it again, with & and < in text escaped. External entities are never read."
        ) from None
    yield frame(columns)


def _blocks(entry: Entry) -> Iterator[bytes]:
    """Cut the file after whole conversations where it can be. The first block, with the prolog, is small."""
    rest, size, untagged, plain = b"", 2**16, 0, True
    with entry.open() as file:
        while block := file.read(size):
            untagged = 0 if b"<" in block else untagged + size
            if untagged > 8 * MAX_MESSAGE:
                raise InputError(TOO_LONG)
            block, size = rest + block, BLOCK
            plain = plain and not _hides_tags(block)
            if END in block:
                cut = block.rfind(END) + len(END)
                whole, rest = block[:cut], block[cut:]
            else:
                whole, rest = _broken_off(block) if plain else (block, b"")
            yield whole
    yield rest


def _broken_off(block: bytes) -> tuple[bytes, bytes]:
    """End a very long conversation before its last message, and open it again for the rest."""
    opening, cut = OPENING.match(block, max(0, block.rfind(b"<conversation "))), block.rfind(b"<message ")
    if (
        opening
        and cut > opening.end()
        and block[:cut].rstrip().endswith(b"</message>")
        and b"</conv" not in block
    ):
        return block[:cut] + END, opening[0] + block[cut:]
    return block, b""


def _hides_tags(block: bytes) -> bool:
    """After a comment, a DTD or CDATA, what looks like a tag may not be one."""
    codes = np.frombuffer(block, np.uint8)
    marks = np.flatnonzero((codes[1:] == ord("!")) | (codes[1:] == ord("?")))
    return any(HIDING.match(block, at) for at in marks[codes[marks] == ord("<")].tolist())


def _is_utf8(start: bytes) -> bool:
    declared = re.search(rb"""encoding\s*=\s*["']([^"']*)""", start.partition(b"<conversations")[0])
    return b"<conversations" in start and (not declared or declared[1].lower() == b"utf-8")


def _columns() -> dict[str, list[str | None]]:
    return {name: [] for name in ("conversation", "line", *FIELDS)}


def _extend(columns: dict[str, list[str | None]], conversations: list[Any]) -> None:
    for conversation in conversations:
        # A conversation without messages leaves one row with nothing but its id.
        messages = conversation[:] or [etree.SubElement(conversation, "message")]
        columns["conversation"] += [conversation.get("id")] * len(messages)
        columns["line"] += [message.get("line") for message in messages]
        for name, tag in FIELDS.items():
            fields = list(conversation.iter(tag))
            if len(fields) != len(messages):
                fields = [message.find(tag) for message in messages]
            columns[name] += [
                None if each is None else _content(each) if len(each) else each.text for each in fields
            ]


def _content(field: Any) -> str:
    """Keep placeholders such as `<email/>`, which the corpus has both as text and as elements."""
    return (field.text or "") + "".join(
        f"<{etree.QName(child).localname}/>{''.join(child.itertext())}{child.tail or ''}" for child in field
    )
