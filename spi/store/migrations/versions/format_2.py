"""Make the tables. A store of format 1 is not migrated in place: `spi.upgrade` reads it into a new one."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = None

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "arrivals",
        sa.Column("minute", NUMBER, autoincrement=False, nullable=False),
        sa.Column("messages", NUMBER, nullable=False),
        sa.Column("first_message", NUMBER, nullable=False),
        sa.PrimaryKeyConstraint("minute"),
    )
    op.create_table(
        "audit",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("case", NUMBER, nullable=True),
        sa.Column("person", NUMBER, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_audit_case", "audit", ["case"])
    op.create_table(
        "backlog",
        sa.Column("model", NUMBER, nullable=False),
        sa.Column("conversation", NUMBER, nullable=False),
        sa.Column("change", NUMBER, nullable=False),
        sa.PrimaryKeyConstraint("model", "conversation", "change"),
    )
    op.create_table(
        "cases",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("person", NUMBER, nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("revision", NUMBER, nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("model", sa.JSON(), nullable=False),
        sa.Column("history", sa.JSON(), nullable=False),
        sa.Column("opened", sa.Text(), nullable=False),
        sa.Column("waiting_since", sa.Text(), nullable=False),
        sa.Column("reports", NUMBER, nullable=False),
        sa.Column("reopened", sa.Boolean(), nullable=False),
        sa.Column("announced", sa.Boolean(), nullable=False),
        sa.Column("leased_to", sa.Text(), nullable=True),
        sa.Column("leased_until", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("person"),
    )
    op.create_index("ix_cases_leased_to", "cases", ["leased_to"])
    op.create_index("ix_cases_origin", "cases", ["origin"])
    op.create_index("ix_cases_status", "cases", ["status"])
    op.create_table(
        "channels",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("endless", sa.Boolean(), nullable=False),
        sa.Column("dated", sa.Boolean(), nullable=False),
        sa.Column("numbering", NUMBER, nullable=False),
        sa.Column("last_line", NUMBER, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "conversations",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("channel", NUMBER, nullable=False),
        sa.Column("numbering", NUMBER, nullable=False),
        sa.Column("first", NUMBER, nullable=False),
        sa.Column("last", NUMBER, nullable=False),
        sa.Column("first_line", NUMBER, nullable=False),
        sa.Column("last_line", NUMBER, nullable=False),
        sa.Column("size", NUMBER, nullable=False),
        sa.Column("first_arrival", sa.Double(), nullable=False),
        sa.Column("warned", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("conversations_by_channel", "conversations", ["channel", "last"])
    op.create_index("ix_conversations_first_arrival", "conversations", ["first_arrival"])
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("last", NUMBER, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "erasures",
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("last_message", sa.Text(), nullable=True),
        sa.Column("names", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("person", "at"),
    )
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "holds",
        sa.Column("person", NUMBER, autoincrement=False, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("person"),
    )
    op.create_table(
        "messages",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("channel", NUMBER, nullable=False),
        sa.Column("conversation", NUMBER, nullable=False),
        sa.Column("position", NUMBER, nullable=False),
        sa.Column("person", NUMBER, nullable=False),
        sa.Column("arrived", sa.Double(), nullable=False),
        sa.Column("line", NUMBER, nullable=False),
        sa.Column("numbered", sa.Boolean(), nullable=False),
        sa.Column("numbering", NUMBER, nullable=False),
        sa.Column("time", sa.Text(), nullable=True),
        sa.Column("zoned", sa.Boolean(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("edits", sa.Text(), nullable=True),
        sa.Column("platform_id", sa.Text(), nullable=True),
        sa.Column("recipient", NUMBER, nullable=True),
        sa.Column("reply_to", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("minor", sa.Boolean(), nullable=True),
        sa.Column("deleted", sa.Boolean(), nullable=True),
        sa.Column("edited", sa.Boolean(), nullable=True),
        sa.Column("attachment", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_messages_conversation", "messages", ["conversation"])
    op.create_index("messages_by_person", "messages", ["person", "conversation"])
    op.create_index(
        "messages_by_platform_id",
        "messages",
        ["channel", "platform_id"],
        sqlite_where=sa.text("platform_id IS NOT NULL"),
        postgresql_where=sa.text("platform_id IS NOT NULL"),
    )
    op.create_index(
        "messages_by_recipient",
        "messages",
        ["recipient"],
        sqlite_where=sa.text("recipient IS NOT NULL"),
        postgresql_where=sa.text("recipient IS NOT NULL"),
    )
    op.create_table(
        "models",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("used", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("identity"),
    )
    op.create_table(
        "originals",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("arrived", sa.Double(), nullable=False),
        sa.Column("size", NUMBER, nullable=False),
        sa.Column("whole", sa.Boolean(), nullable=False),
        sa.Column("authors", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("path"),
    )
    op.create_index("ix_originals_arrived", "originals", ["arrived"])
    op.create_table(
        "people",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("minor", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "scores",
        sa.Column("model", NUMBER, nullable=False),
        sa.Column("conversation", NUMBER, nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("traces", sa.LargeBinary(), nullable=False),
        sa.Column("tallies", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("model", "conversation"),
    )
    op.create_table(
        "summaries",
        sa.Column("model", NUMBER, nullable=False),
        sa.Column("person", NUMBER, nullable=False),
        sa.Column("summary", sa.LargeBinary(), nullable=False),
        sa.Column("influence", sa.Double(), nullable=True),
        sa.Column("watched", NUMBER, nullable=True),
        sa.PrimaryKeyConstraint("model", "person"),
    )
    op.create_index(
        "summaries_by_watched",
        "summaries",
        ["model", "watched"],
        sqlite_where=sa.text("watched IS NOT NULL"),
        postgresql_where=sa.text("watched IS NOT NULL"),
    )
    op.create_table(
        "case_lines",
        sa.Column("case", NUMBER, nullable=False),
        sa.Column("message", NUMBER, nullable=True),
        sa.Column("expired", sa.LargeBinary(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("wordings", NUMBER, nullable=False),
        sa.Column("since", NUMBER, nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.id"], ondelete="CASCADE"),
        sa.UniqueConstraint("message"),
    )
    op.create_index(
        "case_lines_by_expired",
        "case_lines",
        ["case", "expired"],
        sqlite_where=sa.text("expired IS NOT NULL"),
        postgresql_where=sa.text("expired IS NOT NULL"),
    )
    op.create_index("case_lines_by_score", "case_lines", ["case", "score"])
    op.create_table(
        "counterparts",
        sa.Column("case", NUMBER, nullable=False),
        sa.Column("conversation", NUMBER, nullable=False),
        sa.Column("person", NUMBER, nullable=False),
        sa.Column("basis", sa.Text(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("case", "conversation", "person"),
    )
    op.create_index("ix_counterparts_person", "counterparts", ["person"])
    op.create_table(
        "drafts",
        sa.Column("case", NUMBER, nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("read_revision", NUMBER, nullable=True),
        sa.Column("skipped", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("case", "reviewer"),
    )
    op.create_table(
        "reports",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("case", NUMBER, nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("reporter", NUMBER, nullable=True),
        sa.Column("message", NUMBER, nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_reports_case", "reports", ["case"])
    op.create_table(
        "sessions",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("ends", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["name"], ["accounts.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "verdicts",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("case", NUMBER, nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("revision", NUMBER, nullable=False),
        sa.Column("replaced", sa.Text(), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("waiting_since", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("model", sa.JSON(), nullable=False),
        sa.Column("lines", sa.JSON(), nullable=False),
        sa.Column("protect", sa.JSON(), nullable=False),
        sa.Column("last_message", NUMBER, nullable=False),
        sa.ForeignKeyConstraint(["case"], ["cases.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_verdicts_case", "verdicts", ["case"])
