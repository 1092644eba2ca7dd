"""Awkward inputs, each made from an ordinary corpus."""

import string

import polars as pl
from grow import copies

ROW = pl.int_range(pl.len())


def long_messages(messages: pl.DataFrame) -> pl.DataFrame:
    """The same text, in messages that are a thousand times as long."""
    joined = messages.group_by(at=ROW // 1000).agg(pl.exclude("text").first(), pl.col("text").str.join(" "))
    return joined.drop("at").sort("conversation", "line")


def one_conversation(messages: pl.DataFrame) -> pl.DataFrame:
    return messages.with_columns(conversation=pl.lit("chat:all"), line=ROW + 1)


def one_line_conversations(messages: pl.DataFrame) -> pl.DataFrame:
    """Two and a half times as many messages, so a million by default, each with its own author."""
    grown = pl.concat(copies(messages, len(messages) * 5 // 2))
    return grown.with_columns(
        conversation=pl.format("chat:c{}", ROW), author=pl.format("chat:a{}", ROW), line=1
    )


def cyrillic(messages: pl.DataFrame) -> pl.DataFrame:
    letters = {letter: chr(ord("а") + at) for at, letter in enumerate(string.ascii_lowercase)}
    return messages.with_columns(pl.col("text").str.to_lowercase().str.replace_many(letters))


def chinese(messages: pl.DataFrame) -> pl.DataFrame:
    """Each word becomes a character, and the spaces go."""
    characters = {at: chr(0x4E00 + at) for at in range(5000)}
    each = (pl.element().hash() % len(characters)).replace_strict(characters)
    return messages.with_columns(pl.col("text").str.split(" ").list.eval(each).list.join(""))


SHAPES = (long_messages, one_conversation, one_line_conversations, cyrillic, chinese)
