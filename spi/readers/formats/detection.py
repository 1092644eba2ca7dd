"""Working out a file's format from how it begins."""

import re

from spi.readers.entries import Entry, NotChats
from spi.readers.formats import logs
from spi.readers.formats.base import Reading
from spi.readers.formats.columns import likeness
from spi.readers.formats.whatsapp_stamps import STAMP

# Exports carry pictures and the like beside the chat.
TEXT_KINDS = ("", ".txt", ".log", ".csv", ".tsv", ".tab", ".xml", ".json", ".jsonl", ".ndjson", ".weechatlog")


def detect(entry: Entry, reading: Reading) -> str:
    start = entry.head(4096)
    if entry.kind == ".xlsx":
        return "xlsx"
    if start.startswith(b"PAR1"):
        return "parquet"
    if not start.strip():
        raise NotChats("It is empty. Export it again.")
    if b"\0" in start and entry.kind not in TEXT_KINDS:
        raise NotChats("It is in no format that spi reads. Save it as CSV or xlsx.")
    if entry.kind == ".xml":
        return "pan"
    with entry.text(reading.encoding, "replace") as file:
        head = file.read(2**16).lstrip("\ufeff \t\r\n")
    lines = head.splitlines()[:200]
    if re.match(r"(<[?!][^>]*>[\s\]>]*)*<(\w+:)?conversations?\b", head):
        return "pan"
    if entry.kind in (".json", ".jsonl", ".ndjson") or re.match(r'\{\s*["}]|\[\s*[\[{\]]', head):
        return _json_format(entry, head)
    if entry.kind not in (".csv", ".tsv"):
        # Only the first lines decide, since the people in a chat can type what they like in the rest.
        stamped = next(filter(STAMP.match, lines[:5]), None)
        if stamped and not (logs.SAID.match(stamped) or logs.NOTICE.match(stamped)):
            return "whatsapp"
        if any(map(logs.MINECRAFT.match, lines[:5])):
            return "minecraft"
        if lines and likeness(re.split("[,\t;|]", lines[0]), reading.columns) > 1:
            return "csv"
        if any(map(logs.SAID.match, lines)) or (lines and all(map(logs.NOTICE.match, filter(None, lines)))):
            return "irc"
        if not any(likeness(re.split("[,\t;|]", line), reading.columns) > 1 for line in lines):
            raise NotChats("It is in no format that spi knows. Give --format, or --columns if it is a table.")
    return "csv"


def _json_format(entry: Entry, head: str) -> str:
    if entry.path.name == "utterances.jsonl":
        return "convokit"
    if head.startswith("["):
        day = re.fullmatch(r"\d{4}-\d\d-\d\d\.json", entry.path.name)
        return "slack" if day and '"ts"' in head else "json"
    if re.match(r'\{\s*"guild"\s*:\s*\{', head) and '"dateRange"' in head:
        return "discord"
    if re.search(r'"(date_unixtime|from_id|personal_information|about)"\s*:', head) and re.search(
        r'"(messages|chats|personal_information)"\s*:\s*[\[{]', head
    ):
        return "telegram"
    if (
        re.search(r'"messages"\s*:\s*\[', head)
        and re.search(r'"(timestamp_ms|threadName|thread_path)"\s*:', head)
        and re.search('"sender_?[nN]ame"', head)
    ):
        return "meta"
    one_a_line = re.match(r"\{.*\}\s*\n\s*\{", head)
    return "jsonl" if one_a_line or entry.kind in (".jsonl", ".ndjson") else "json"
