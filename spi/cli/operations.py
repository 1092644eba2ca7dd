"""The commands that run unattended work: on a schedule, or once."""

from pkgutil import resolve_name
from typing import Annotated

from typer import Exit, Option

from spi.cli.common import Json, note, open_review, show, table
from spi.cli.flows import run_flow, scheduling_server
from spi.cli.reading_options import skipped_line
from spi.errors import DriftError
from spi.files import read_json
from spi.workspace import Workspace

GUESSED_DATES = (
    "Files whose dates fit more than one order, and were read in the likeliest: {guessed_dates:,}. "
    "To fix the order, set inbox.dates in params.yaml."
)
EXPIRED = (
    "Expired {expired:,} messages. Cases that lost text: {cases_expired:,}. "
    "Their verdicts are kept, but can teach only from messages that remain."
)


def schedule(port: Annotated[int, Option(min=1, max=65535, help="For the Prefect server.")] = 4200) -> None:
    """Run the flows on the schedules in params.yaml. They train, score the inbox, monitor and benchmark."""
    workspace = Workspace.open()
    crons = [[name, cron or "by hand only"] for name, cron in workspace.settings().schedules]
    with scheduling_server(workspace, port) as address:
        print(table(["flow", "schedule (UTC)"], crons))
        print(f"Watch the runs at {address}. Put chats in {workspace.inbox}. Stop with Ctrl-C.", flush=True)
        resolve_name("flows.deployments:schedule")(str(workspace.root))


def inbox(as_json: Json = False) -> None:
    """Score the inbox's new files now. They add to the evidence so far."""
    result = run_flow(open_review()[0], "flows.score:score")
    text = (
        "Files: {read} read, {rejected} set aside in inbox/rejected, {waiting} still arriving. "
        "New messages: {new_messages:,}.\nFlagged by model {model}: {flagged:,} of {authors:,} authors, "
        "{new_flags:,} for the first time. Next: spi serve, or open scores/current/report.html"
    )
    if result["skipped"]:
        note(skipped_line(result["skipped"]))
    for cause, count in result["blocked"].items():
        note(f"The inbox has {cause}. Entries like this: {count:,}.")
    if result["guessed_dates"]:
        note(GUESSED_DATES.format(**result))
    if result["expired"]:
        note(EXPIRED.format(**result))
    if result["demo"]:
        note("The champion is a DEMO model, and cannot detect grooming.")
    if not result.get("measured", True):
        note("The champion is unmeasured, and its scores only rank people.")
    show(result, text.format(**result), as_json)


def monitor(as_json: Json = False) -> None:
    """Look for drift in recent traffic. It gives exit status 1."""
    workspace = Workspace.open()
    try:
        enough = run_flow(workspace, "flows.monitor:monitor")["enough"]
        verdict = "No drift." if enough else "Too few recent authors to judge."
    except DriftError as alert:
        verdict = str(alert)
    report = read_json(workspace.scores / "drift.json")
    rows = [
        [row["name"], row["expected"], row["observed"], "DRIFT" * row["drifted"]] for row in report["signals"]
    ]
    show(report, f"{table(['', 'expected', 'observed', ''], rows)}\n{verdict}" if rows else verdict, as_json)
    raise Exit(1 if report["drifted"] else 0)
