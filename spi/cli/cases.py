"""`spi cases`: the queue, verdicts and exports, without the page."""

import json
import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer, confirm

from spi.cli.common import Json, deliver_events, open_review, show, table
from spi.review.terms import STATUSES, VERDICTS

app = Typer(help="List, decide, export and withdraw cases.", no_args_is_help=True)

Status = StrEnum("Status", list(STATUSES))  # type: ignore[misc]
Verdict = StrEnum("Verdict", list(VERDICTS))  # type: ignore[misc]
Number = Annotated[int, Argument(metavar="ID", help="From `spi cases list`.", show_default=False)]


@app.command("list")
def list_cases(
    status: Annotated[Status | None, Option(help="By default, all.")] = None, as_json: Json = False
) -> None:
    """Show the cases in the order of the queue."""
    from spi.review import queue

    _, database = open_review()
    with database.reading() as store:
        found = queue.listed(
            store, [case.id for case in queue.in_order(store, [status] if status else STATUSES)]
        )
    columns = ["author", "source", "status", "origin", "score"]
    rows = [[str(case["id"]), *map(case.get, columns), ", ".join(case["protect"][:3])] for case in found]
    show(
        {"cases": found},
        table(["id", *columns, "protect"], rows) if rows else "There is no such case yet.",
        as_json,
    )


@app.command()
def decide(
    number: Number,
    verdict: Annotated[Verdict, Argument(show_default=False)],
    reviewer: Annotated[str, Option(help="Whose verdict it is, for the record.", show_default=False)],
    note: Annotated[str, Option(show_default=False)] = "",
    overrule: Annotated[
        bool,
        Option("--overrule", help="Needed to change another reviewer's verdict, or one given on the page."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Give a verdict."""
    from spi.review import queue, verdicts

    workspace, database = open_review()
    with database.writing() as store:
        verdicts.decide(store, number, reviewer, str(verdict), note, overrule=overrule)
        (case,) = queue.listed(store, [number])
    deliver_events(workspace)
    show(case, f"Case {number} is {verdict}. Next: spi train learns from it", as_json)


@app.command()
def export(number: Number, as_json: Annotated[bool, Option("--json", hidden=True)] = False) -> None:
    """Print a case as JSON, with its text. This is recorded in the audit log."""
    from spi.processes import user_name
    from spi.review import cases

    workspace, database = open_review()
    print(json.dumps(cases.export(database, number, user_name(), workspace.settings().inbox.silence), indent=2))


@app.command()
def withdraw(
    version: Annotated[int, Argument(help="A model that is no longer the champion.", show_default=False)],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Take back the open, untouched cases that a model opened and the champion would not."""
    from spi.processes import user_name
    from spi.review import withdrawal
    from spi.review.intake import intake_for
    from spi.tracking.champions import load_champion
    from spi.tracking.registry import Registry

    workspace, _ = open_review()
    intake = intake_for(workspace, load_champion(Registry(workspace)))
    numbers = withdrawal.withdrawable(intake, str(version))
    print(f"Open, untouched cases that only version {version} flagged: {len(numbers):,}.")
    if numbers and (yes or (sys.stdin.isatty() and confirm("Withdraw them?", err=True))):
        print(f"Withdrew {withdrawal.withdraw(intake, str(version), set(numbers), user_name()):,} cases.")
    elif numbers:
        print(f"They are still open. To withdraw them: spi cases withdraw {version} --yes")
    deliver_events(workspace)
