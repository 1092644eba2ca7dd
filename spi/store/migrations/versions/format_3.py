"""Add signals' examples and lines, the event feed, and what a case was opened by or drawn for."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "examples",
        sa.Column("id", NUMBER, primary_key=True, autoincrement=False),
        sa.Column("signal", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("positive", sa.Boolean(), nullable=False),
        sa.Column("message", NUMBER, index=True),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
    )
    op.create_table(
        "case_signals",
        sa.Column("case", NUMBER, sa.ForeignKey("cases.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("message", NUMBER, primary_key=True),
        sa.Column("signal", sa.Text(), primary_key=True),
        sa.Column("score", sa.Double(), nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("id", NUMBER, primary_key=True, autoincrement=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("facts", sa.JSON(), nullable=False),
        sa.Column("person", NUMBER),
        sa.Column("reviewer", sa.Text()),
    )
    op.add_column("cases", sa.Column("opened_by", sa.Text()))
    op.add_column("cases", sa.Column("shadow", sa.Text()))
