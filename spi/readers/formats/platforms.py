"""The JSON exports of Discord (by DiscordChatExporter), Telegram Desktop, Slack, Instagram and Messenger."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from spi.errors import InputError
from spi.readers.entries import Entry
from spi.readers.formats.base import NOTICES, Reading, frames, kinds_of
from spi.readers.formats.records import load_json

Row = tuple[Any, ...]

# A message's rows, or the reason why it has none.
Read = list[Row] | str

# What each row has after its conversation, author, time and text.
DETAILS = ("id", "reply_to", "name", "edited", "deleted", "attachment")

BOTS, UNKNOWN, FORWARDED = "bot posts", "messages in a form that spi does not know", "forwarded message"
MISSHAPEN = (KeyError, TypeError, AttributeError)

# Discord gives this id to everyone who has deleted their account.
DISCORD_DELETED = "456226577798135808"

SLACK_SPEECH = (None, "file_share", "file_comment", "me_message", "thread_broadcast", "reply_broadcast")
SLACK_LINK = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")

META_MEDIA = {
    "photos": "picture",
    "gifs": "picture",
    "sticker": "sticker",
    "videos": "video",
    "audio_files": "audio",
    "files": "file",
}
META_NOTICE = re.compile(r"Liked a message|Reacted \S+ to your message ?")


def read_discord(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    def read(channel: str, message: Any) -> Read:
        if message["type"] not in ("Default", "Reply", "0", "19"):
            return NOTICES
        author, forwarded = message["author"], message.get("forwardedMessage") or {}
        if author.get("isBot") and author["id"] != DISCORD_DELETED:
            return BOTS
        files = [*(message.get("attachments") or ()), *(forwarded.get("attachments") or ())]
        sent = [
            forwarded and FORWARDED,
            files and kinds_of(each.get("fileName") for each in files),
            message.get("stickers") and "sticker",
        ]
        row = (
            channel,
            author["id"] + f"@{channel}" * (author["id"] == DISCORD_DELETED),
            message["timestamp"],
            _joined([message["content"], forwarded.get("content")], "\n") or "",
            message.get("id"),
            None if forwarded else (message.get("reference") or {}).get("messageId"),
            author.get("nickname") or author.get("name"),
            _mark(message.get("timestampEdited")),
            None,
            _joined(sent),
        )
        return [row]

    def chats(export: Any) -> Iterator[tuple[Any, Any]]:
        yield export["channel"]["id"], export["messages"]

    return _read(chats(load_json(entry, reading)), read, reading, "Discord")


def read_telegram(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    def read(chat: str, message: Any) -> Read:
        if message["type"] != "message":
            return NOTICES
        author = message.get("from_id") or message.get("from")
        media = (
            "picture"
            if "photo" in message
            else kinds_of([message.get("file_name") or message["file"]] if "file" in message else ())
        )
        row = (
            chat,
            # Older exports give a bare number, to which some add 2**32.
            f"user{author % 2**32}" if isinstance(author, int) else author,
            message.get("date_unixtime") or message["date"],
            _telegram_text(
                message.get("text") or message.get("rich_message") or message.get("poll", {}).get("question")
            ),
            *map(message.get, ("id", "reply_to_message_id", "from")),
            _mark(message.get("edited")),
            None,
            _joined(
                [
                    "forwarded_from" in message and FORWARDED,
                    media,
                    "location_information" in message and "location",
                    "contact_information" in message and "contact",
                ]
            ),
        )
        return [row]

    def chats(export: Any) -> Iterator[tuple[Any, Any]]:
        lists = (export.get(part, {}).get("list", []) for part in ("chats", "left_chats"))
        for chat in [export] if "messages" in export else (chat for each in lists for chat in each):
            yield str(chat.get("id") or chat.get("name") or entry.path.stem), chat["messages"]

    return _read(chats(load_json(entry, reading, json.JSONDecoder(strict=False))), read, reading, "Telegram")


def read_slack(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    """A file is one day of the channel that its folder is named after."""

    def read(channel: str, message: Any) -> Read:
        change = message.get("subtype")
        # The record of a change holds the message as it was, and perhaps as it is now.
        before = message.get("original") or message.get("previous_message") or {}
        if change == "bot_message" or message.get("bot_profile") or before.get("bot_profile"):
            return BOTS
        if change in ("message_changed", "message_deleted") and "ts" in before:
            after = {"text": message.get("text")} | message.get("message", {})
            marks = {"edited": change == "message_changed", "deleted": change == "message_deleted"}
            return [row(channel, before | marks), row(channel, before | after | marks)]
        return [row(channel, message)] if change in SLACK_SPEECH else NOTICES

    def row(channel: str, message: Any) -> Row:
        comment, thread = message.get("comment", {}), message.get("thread_ts")
        text, sent = comment.get("comment") or message.get("text") or "", None
        if "attachments" in message or "files" in message:
            shared = [each.get("text") for each in message.get("attachments") or () if each.get("is_share")]
            text = _joined([text, *shared], "\n") or ""
            sent = _joined(
                [shared and FORWARDED, kinds_of(each.get("name") for each in message.get("files") or ())]
            )
        return (
            channel,
            message.get("user") or comment.get("user"),
            message["ts"],
            html.unescape(SLACK_LINK.sub(lambda link: _linked(link[2], link[1]), text)),
            message["ts"],
            thread if thread != message["ts"] else None,
            message.get("user_profile", {}).get("real_name"),
            _mark(message.get("edited")),
            _mark(message.get("deleted")),
            sent,
        )

    return _read([(entry.path.parent.name or "slack", load_json(entry, reading))], read, reading, "Slack")


def read_meta(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    """Instagram and Messenger give no ids, so authors are names. End-to-end encrypted chats have other keys."""

    def read(thread: str, message: Any) -> Read:
        text = _as_utf8(message.get("content") or message.get("text") or "")
        if (
            "call_duration" in message
            or message.get("type") in ("Subscribe", "Unsubscribe")
            or META_NOTICE.fullmatch(text)
        ):
            return NOTICES
        link = (message.get("share") or {}).get("link")
        sent = [kind for key, kind in META_MEDIA.items() if message.get(key)]
        row = (
            thread,
            _as_utf8(message.get("sender_name") or message["senderName"]),
            message.get("timestamp_ms") or message["timestamp"],
            _linked(text, link) if link and link not in text else text,
            *(None, None, None, None),
            _mark(message.get("is_unsent") or message.get("isUnsent")),
            _joined([*sent, kinds_of(each.get("uri") for each in message.get("media") or ())]),
        )
        return [row]

    def chats(export: Any) -> Iterator[tuple[Any, Any]]:
        # A long thread has several files, in a folder that is named after it.
        place = entry.path.parent.name if entry.path.stem.startswith("message_") else ""
        thread = (
            export.get("thread_path", "").rpartition("/")[2]
            or export.get("threadName")
            or place
            or entry.path.stem
        )
        yield _as_utf8(thread), export["messages"]

    return _read(chats(load_json(entry, reading)), read, reading, "Messenger or Instagram")


def _read(
    chats: Iterable[tuple[Any, Any]], read: Callable[[str, Any], Read], reading: Reading, platform: str
) -> Iterator[pl.DataFrame]:
    """One message of a new kind is counted, and does not stop the export."""
    refusal = InputError(f"It lacks fields that a {platform} export has. Export it again as JSON.")

    def rows() -> Iterator[Row]:
        known = unknown = 0
        for chat, messages in chats:
            for message in messages:
                try:
                    found, known = read(chat, message), known + 1
                except MISSHAPEN:
                    found, unknown = UNKNOWN, unknown + 1
                if isinstance(found, str):
                    reading.skipped[found] += 1
                else:
                    yield from found
        if unknown > known:
            raise refusal

    try:
        yield from frames(rows(), *DETAILS)
    except MISSHAPEN:
        raise refusal from None


def _telegram_text(part: Any) -> str:
    """Formatted text is a list of strings and spans. A rich message has blocks of those, to any depth."""
    if isinstance(part, list):
        return "".join(map(_telegram_text, part))
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    blocks = (
        each
        for key, value in part.items()
        if key != "text" and isinstance(value, list | dict)
        for each in (value if isinstance(value, list) else [value])
    )
    text = _joined([_telegram_text(part.get("text")), *map(_telegram_text, blocks)], "\n") or ""
    return _linked(text, part["href"]) if part.get("href") else text


def _linked(label: str | None, address: str) -> str:
    """A link keeps its address. Slack writes a mention as a link too."""
    return address if not label or label == address or address[0] in "@#!" else f"{label} ({address})"


def _as_utf8(text: str) -> str:
    """Meta writes each byte of UTF-8 as a Latin-1 character."""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text


def _mark(value: object) -> str | None:
    return "true" if value else None


def _joined(parts: Iterable[Any], between: str = ", ") -> str | None:
    return between.join(filter(None, parts)) or None
