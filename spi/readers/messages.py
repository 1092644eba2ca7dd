"""The message table. Its conversation and author are keys, `source:id`, so sources never collide."""

from collections.abc import Iterator

import polars as pl

SCHEMA = pl.Schema(
    {"conversation": pl.String, "line": pl.Int64, "author": pl.String, "time": pl.String, "text": pl.String}
)

# What some platforms add. A table has only the columns that its format gives.
DETAILS = pl.Schema(
    {
        "id": pl.String(),
        "to": pl.String(),  # A key, as the author is.
        "reply_to": pl.String(),
        "name": pl.String(),
        "minor": pl.Boolean(),
        "deleted": pl.Boolean(),
        "edited": pl.Boolean(),
        "attachment": pl.String(),  # What kind of thing was sent, such as "picture".
        "zoned": pl.Boolean(),  # Whether the time is known to be UTC. Null without a full date.
        "edits": pl.List(pl.String),  # The message's other wordings.
    }
)

# A message within its channel, before that is cut. `numbered` says whether its line was given.
ROW = pl.Schema(
    {name: kind for name, kind in SCHEMA.items() if name != "conversation"}
    | dict(DETAILS)
    | {"numbered": pl.Boolean, "numbering": pl.Int64}
)

# A longer conversation is scored in pieces of this many messages, so that a new one costs no more than that.
LONGEST_PIECE = 200
# A piece also ends once it has this many characters.
MAX_PIECE_LENGTH = 200_000

# The source of plain tables and XML, which name no platform.
SHARED_SOURCE = "chat"
SOURCE = r"[\w. -]+"

# In a chunk, a message counts once more for each of this many bytes.
LONG = 200


def key(source: str | pl.Series, ids: pl.Expr) -> pl.Expr:
    return (pl.lit(source + ":") + ids).name.keep()


def id_of(keys: pl.Expr) -> pl.Expr:
    return keys.str.splitn(":", 2).struct.field("field_1").name.keep()


def source_of(keys: pl.Expr) -> pl.Expr:
    return keys.str.splitn(":", 2).struct.field("field_0").alias("source")


def in_order(messages: pl.DataFrame) -> pl.DataFrame:
    return messages.sort("conversation", "line", maintain_order=True)


def chunks(ordered: pl.DataFrame, size: int) -> Iterator[pl.DataFrame]:
    """Yield whole conversations, about `size` messages at a time, and always at least one chunk."""
    ends = ordered["conversation"].rle().struct.field("len").cum_sum()[:-1]
    loads = (1 + ordered["text"].str.len_bytes() // LONG).cum_sum()[ends - 1]
    start, taken = 0, 0
    for end, load in zip(ends, loads, strict=True):
        if load - taken >= size:
            yield ordered[start:end]
            start, taken = end, load
    yield ordered[start:]
