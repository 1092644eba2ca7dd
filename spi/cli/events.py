"""`spi events`: the events that the webhook rejected."""

from typing import Annotated

from typer import Argument, Exit, Typer

from spi.cli.common import Json, open_review, show, table

app = Typer(help="List and resend the events that the webhook rejected.", no_args_is_help=True)


@app.command()
def rejected(as_json: Json = False) -> None:
    """Show the events that the webhook answered with a 4xx status."""
    from spi.store.events import list_rejected

    _, database = open_review()
    with database.reading() as store:
        rows = [
            {
                "id": event.id,
                "type": event.type,
                "case": event.facts.get("case"),
                "status": event.status,
                "rejected_at": event.rejected_at,
            }
            for event in list_rejected(store)
        ]
    text = "No event is set aside."
    if rows:
        text = table(list(rows[0]), [[str(value or "") for value in row.values()] for row in rows])
        text += "\nNext, once the receiver accepts them: spi events resend"
    show({"events": rows}, text, as_json)


@app.command()
def resend(
    event_ids: Annotated[list[int] | None, Argument(metavar="[ID]...", help="By default, all.")] = None,
    as_json: Json = False,
) -> None:
    """Post rejected events again. The exit status is 1 if any is rejected again."""
    from spi.connectors import webhook

    workspace, _ = open_review()
    accepted_count, rejected_count = webhook.resend(workspace, event_ids or [])
    text = f"Accepted: {accepted_count:,}. Rejected again: {rejected_count:,}."
    show({"accepted": accepted_count, "rejected": rejected_count}, text, as_json)
    raise Exit(1 if rejected_count else 0)
