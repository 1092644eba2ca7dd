"""Add thresholds by model, case snapshots, tombstones, verdict routes, report quotas and dead letters."""

import json

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "case_snapshots",
        sa.Column("case", NUMBER, sa.ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("revision", NUMBER, primary_key=True),
        sa.Column("content", sa.JSON(), nullable=False),
    )
    op.create_table(
        "rejected_events",
        sa.Column("event", NUMBER, primary_key=True, autoincrement=False),
        sa.Column("status", NUMBER, nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
    )
    thresholds = op.create_table(
        "thresholds",
        sa.Column("model", sa.Text(), primary_key=True),
        sa.Column("budget", sa.Double(), nullable=False),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.Column("day", sa.Double(), nullable=False),
        sa.Column("message_count", NUMBER, nullable=False),
    )
    op.add_column("erasures", sa.Column("tombstone", sa.JSON(none_as_null=True)))
    op.add_column("verdicts", sa.Column("route", sa.Text()))
    op.add_column("reports", sa.Column("prioritized", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("reports", sa.Column("since", NUMBER))
    op.add_column("cases", sa.Column("prioritized", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("UPDATE cases SET prioritized = (reports > 0)")
    op.create_index("ix_reports_reporter", "reports", ["reporter"])
    _migrate_budget(thresholds)


def _migrate_budget(thresholds: sa.Table) -> None:
    """Split format 3's `budget` fact into its model's threshold and the history that all models share."""
    connection = op.get_bind()
    facts = {row.name: row.value for row in connection.execute(sa.text("SELECT name, value FROM facts"))}
    if "budget" not in facts:
        return
    state = json.loads(facts["budget"])
    identity, budget = state["of"]
    model_id = connection.scalar(sa.text("SELECT id FROM models WHERE identity = :id"), {"id": identity})
    # This fact has the threshold that was last applied to the model's scores.
    if threshold := facts.get(f"threshold {model_id}"):
        connection.execute(
            thresholds.insert().values(
                model=identity,
                budget=budget,
                threshold=float(threshold),
                day=state["day"],
                message_count=state["messages"],
            )
        )
    history = {"budget": budget, "day": state["day"], "checkpoints": state["counts"]}
    connection.execute(
        sa.text("UPDATE facts SET value = :value WHERE name = 'budget'"), {"value": json.dumps(history)}
    )
