"""The store's tables. Changing one needs a migration in `migrations/versions`.

Ids come from `counters`, so that none is ever used twice and a store can be copied to another database.
Times of our own are ISO 8601 in UTC, or Unix seconds where they are only compared.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
    true,
)

metadata = MetaData()

# SQLite finds a row fastest by a key of exactly the type INTEGER.
Number = BigInteger().with_variant(Integer, "sqlite")


def _id() -> Column[int]:
    return Column("id", Number, primary_key=True, autoincrement=False)


def _needed(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _case(**options: Any) -> Column[int]:
    return Column("case", Number, ForeignKey("cases.id", ondelete="CASCADE"), nullable=False, **options)


def _partial_index(name: str, *columns: str, **options: Any) -> Index:
    """An index of the rows that have the last column."""
    filled = text(f"{columns[-1]} IS NOT NULL")
    return Index(name, *columns, sqlite_where=filled, postgresql_where=filled, **options)


counters = Table("counters", metadata, Column("name", Text, primary_key=True), _needed("last", Number))

# The store's own `id`, and when it was last `compacted`.
facts = Table("facts", metadata, Column("name", Text, primary_key=True), _needed("value", Text))

# ---- Messages

people = Table(
    "people",
    metadata,
    _id(),
    # A hash of the source and author, as on an erasure receipt. Random checks are drawn in its order.
    _needed("digest", Text, unique=True),
    _needed("source", Text),
    _needed("author", Text),
    Column("name", Text),
    Column("minor", Boolean),
)

channels = Table(
    "channels",
    metadata,
    _id(),
    _needed("digest", Text, unique=True),
    _needed("source", Text),
    _needed("name", Text),
    _needed("endless", Boolean),
    _needed("dated", Boolean),
    _needed("numbering", Number),
    _needed("last_line", Number),
)

# A piece of a channel that is scored whole. `first` and `last` are microseconds or, without dates, lines.
conversations = Table(
    "conversations",
    metadata,
    _id(),
    _needed("channel", Number),
    _needed("numbering", Number),
    _needed("first", Number),
    _needed("last", Number),
    _needed("first_line", Number),
    _needed("last_line", Number),
    _needed("size", Number),
    _needed("first_arrival", Double, index=True),
    _needed("warned", Boolean),
    Index("conversations_by_channel", "channel", "last"),
)

messages = Table(
    "messages",
    metadata,
    _id(),
    _needed("channel", Number),
    _needed("conversation", Number, index=True),
    _needed("position", Number),
    _needed("person", Number),
    _needed("arrived", Double),
    _needed("line", Number),
    _needed("numbered", Boolean),
    _needed("numbering", Number),
    Column("time", Text),
    Column("zoned", Boolean),
    _needed("text", Text),
    Column("edits", Text),  # A JSON list of its other wordings.
    Column("platform_id", Text),
    Column("recipient", Number),
    Column("reply_to", Text),
    Column("name", Text),
    Column("minor", Boolean),
    Column("deleted", Boolean),
    Column("edited", Boolean),
    Column("attachment", Text),
    Index("messages_by_person", "person", "conversation"),
    _partial_index("messages_by_platform_id", "channel", "platform_id"),
    _partial_index("messages_by_recipient", "recipient"),
)

# How many new messages came in each minute, and the id of the first.
arrivals = Table(
    "arrivals",
    metadata,
    Column("minute", Number, primary_key=True, autoincrement=False),
    _needed("messages", Number),
    _needed("first_message", Number),
)

# The inbox's files that have been taken in, by their path below it, and who wrote in them.
originals = Table(
    "originals",
    metadata,
    _id(),
    _needed("path", Text, unique=True),
    _needed("arrived", Double, index=True),
    _needed("size", Number),
    _needed("whole", Boolean),
    Column("authors", JSON(none_as_null=True)),  # Their keys, or null if the file could not be read.
)

# The receipts whose erasure this store has had.
erasures = Table(
    "erasures",
    metadata,
    Column("person", Text, primary_key=True),
    Column("at", Text, primary_key=True),
    Column("last_message", Text),
    Column("names", JSON(none_as_null=True)),
    Column("tombstone", JSON(none_as_null=True)),  # A serialized `Tombstone`. Null for a format 1 receipt.
)

# ---- Scores, by model. All of this can be worked out again from the messages.

models = Table("models", metadata, _id(), _needed("identity", Text, unique=True), _needed("used", Double))

# Conversations that have changed since the model scored them.
backlog = Table(
    "backlog",
    metadata,
    Column("model", Number, primary_key=True),
    Column("conversation", Number, primary_key=True),
    Column("change", Number, primary_key=True),
)

# `traces` and `tallies` are packed rows, in which people and conversations are numbers.
scores = Table(
    "scores",
    metadata,
    Column("model", Number, primary_key=True),
    Column("conversation", Number, primary_key=True),
    Column("score", Double),
    _needed("traces", LargeBinary),
    _needed("tallies", LargeBinary),
)

# `watched` is the person's decisive conversation, if the others in it could bring about a flag.
summaries = Table(
    "summaries",
    metadata,
    Column("model", Number, primary_key=True),
    Column("person", Number, primary_key=True),
    _needed("summary", LargeBinary),
    Column("influence", Double),
    Column("watched", Number),
    _partial_index("summaries_by_watched", "model", "watched"),
)

# ---- Review

# Each model's threshold for `budget`, with the traffic day and the message count when it was computed.
thresholds = Table(
    "thresholds",
    metadata,
    Column("model", Text, primary_key=True),  # The model's identity, which outlives its row in `models`.
    _needed("budget", Double),
    _needed("threshold", Double),
    _needed("day", Double),
    _needed("message_count", Number),
)

cases = Table(
    "cases",
    metadata,
    _id(),
    _needed("person", Number, unique=True),
    _needed("origin", Text, index=True),
    _needed("status", Text, index=True),
    _needed("revision", Number),  # Rises with each verdict, and with whatever should change one.
    Column("score", Double),
    _needed("model", JSON),
    _needed("history", JSON),  # Pairs of messages written and score.
    _needed("opened", Text),
    _needed("waiting_since", Text),
    _needed("reports", Number),  # Since it was last opened.
    _needed("reopened", Boolean),
    _needed("announced", Boolean),
    Column("leased_to", Text, index=True),
    Column("leased_until", Double),
    Column("opened_by", Text),  # The model's version then.
    Column("shadow", Text),  # The version of the challenger that it was drawn for, if it was.
    _needed("prioritized", Boolean, server_default=false()),  # By a report since it was last opened.
)

# The person's own lines. One that has expired keeps only a hash, by which it is known if it comes again.
case_lines = Table(
    "case_lines",
    metadata,
    _case(),
    Column("message", Number, unique=True),
    Column("expired", LargeBinary),
    Column("score", Double),
    _needed("wordings", Number),
    _needed("since", Number),  # The case's revision when the line came.
    Index("case_lines_by_score", "case", "score"),
    _partial_index("case_lines_by_expired", "case", "expired"),
)

# The signals that those lines show.
case_signals = Table(
    "case_signals",
    metadata,
    _case(index=True),
    Column("message", Number, primary_key=True),
    Column("signal", Text, primary_key=True),
    _needed("score", Double),
)

# Whether a line shows a signal, by a reviewer. One with no `message` is a line of the training data.
examples = Table(
    "examples",
    metadata,
    _id(),
    _needed("signal", Text),
    _needed("text", Text),
    _needed("author", Text),  # Their key, since they may have no other row here.
    _needed("positive", Boolean),
    Column("message", Number, index=True),
    _needed("reviewer", Text),
    _needed("at", Text),
)

counterparts = Table(
    "counterparts",
    metadata,
    _case(primary_key=True),
    Column("conversation", Number, primary_key=True),
    Column("person", Number, primary_key=True, index=True),
    _needed("basis", Text),
    _needed("weight", Double),
)

# A serialized `Snapshot` of each revision whose text was read since the case's last verdict.
case_snapshots = Table(
    "case_snapshots",
    metadata,
    _case(primary_key=True),
    Column("revision", Number, primary_key=True),
    _needed("content", JSON),
)

# A verdict keeps what it was given on: `lines` are pairs of message and score, and `protect` lists people.
verdicts = Table(
    "verdicts",
    metadata,
    _id(),
    _case(index=True),
    _needed("at", Text),
    _needed("reviewer", Text),
    _needed("verdict", Text),
    _needed("note", Text),
    _needed("revision", Number),
    _needed("replaced", Text),  # The case's status before.
    _needed("undone", Boolean),
    _needed("origin", Text),
    _needed("waiting_since", Text),
    Column("score", Double),
    _needed("model", JSON),
    _needed("lines", JSON),
    _needed("protect", JSON),
    _needed("last_message", Number),
    Column("route", Text),  # A `VerdictRoute`. Null for verdicts from before store format 4.
)

reports = Table(
    "reports",
    metadata,
    _id(),
    _case(index=True),
    _needed("at", Text),
    Column("reporter", Number, index=True),
    Column("message", Number),
    _needed("reason", Text),
    _needed("prioritized", Boolean, server_default=true()),  # False if it was over its reporter's quota.
    Column("since", Number),  # The case's revision when it came. Null for reports from before store format 4.
)

# One reviewer's work on one case, short of a verdict.
drafts = Table(
    "drafts",
    metadata,
    _case(primary_key=True),
    Column("reviewer", Text, primary_key=True),
    _needed("note", Text),
    Column("read_revision", Number),
    _needed("skipped", Boolean),
)

holds = Table(
    "holds",
    metadata,
    Column("person", Number, primary_key=True, autoincrement=False),
    _needed("reason", Text),
    _needed("who", Text),
    _needed("at", Text),
)

accounts = Table("accounts", metadata, Column("name", Text, primary_key=True), _needed("password", Text))

sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("name", Text, ForeignKey("accounts.name", ondelete="CASCADE"), nullable=False),
    _needed("ends", Double),
)

# It names cases and people by number, so that it outlives an erasure.
audit = Table(
    "audit",
    metadata,
    _id(),
    _needed("at", Text),
    _needed("who", Text),
    _needed("action", Text),
    Column("case", Number, index=True),
    Column("person", Number),
)

# `key` is the webhook's idempotency key.
events = Table(
    "events",
    metadata,
    _id(),
    _needed("key", Text),
    _needed("at", Text),
    _needed("type", Text),
    _needed("facts", JSON),
    Column("person", Number),
    Column("reviewer", Text),
)

# The dead-letter queue: events that the webhook answered with a 4xx `status`.
rejected_events = Table(
    "rejected_events",
    metadata,
    Column("event", Number, primary_key=True, autoincrement=False),
    _needed("status", Number),
    _needed("at", Text),
)
