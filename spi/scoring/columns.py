"""The columns of the tables that scoring hands to other folders. Conversations and authors are keys."""

import polars as pl

from spi.readers.messages import SCHEMA

# A score is a probability, or null where nothing was readable. If the model has signals, lines, tallies and
# authors have a further column for each.
LINES = pl.Schema([*SCHEMA.items(), ("score", pl.Float64)])

# One row for each participant: an author in one conversation. `characters` counts only readable ones.
TALLIES = pl.Schema(
    {"conversation": pl.String, "author": pl.String, "messages": pl.UInt32, "characters": pl.UInt32}
)

# A detector may add columns of its own, such as `from_context`.
AUTHORS = pl.Schema(
    {
        "author": pl.String,
        "score": pl.Float64,
        "flagged": pl.Boolean,
        "status": pl.String,
        "messages": pl.UInt32,
    }
)

CONVERSATIONS = pl.Schema(
    {"conversation": pl.String, "score": pl.Float64, "flagged": pl.Boolean, "messages": pl.UInt32}
)

# Whom each flagged author spoke to. `theirs` is the counterpart's own score.
COUNTERPARTS = pl.Schema(
    {
        "author": pl.String,
        "counterpart": pl.String,
        "basis": pl.String,
        "theirs": pl.Float64,
        "flagged_too": pl.Boolean,
    }
)
