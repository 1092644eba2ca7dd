"""`spi hold` and `spi erase`: protecting or removing one person's data."""

from typing import Annotated

from typer import Argument, Option, confirm

from spi.cli.common import Json, note, open_review, show, table
from spi.errors import InputError
from spi.files import read_json
from spi.processes import user_name
from spi.workspace import Workspace

Source = Annotated[str | None, Option(help="Needed if the id is in several sources.")]


def hold(
    author: Annotated[
        str | None, Argument(help="An id. Without one, the holds are listed.", show_default=False)
    ] = None,
    reason: Annotated[str, Option(help="Why, for the record.", show_default=False)] = "",
    lift: Annotated[bool, Option("--lift", help="End the hold.")] = False,
    source: Source = None,
    as_json: Json = False,
) -> None:
    """Keep a person's messages from being erased or expired."""
    from spi.privacy.erasure import choose, known_keys
    from spi.review.holds import held, lift_hold, set_hold

    workspace, database = open_review()
    if (author or lift) and not (author and reason.strip()):
        raise InputError('Give the author and the reason: spi hold AUTHOR --reason "..."')
    key = choose(known_keys(workspace, author, source), author, source) if author else None
    if key:
        with database.writing() as store:
            (lift_hold if lift else set_hold)(store, key, reason, user_name())
    with database.reading() as store:
        holds = sorted(
            (*person.split(":", 1), why) for person, why in held(store).people.items() if key in (None, person)
        )
    header = ["source", "author", "reason"]
    text = table(header, holds) if holds else "They are no longer on hold." if key else "No one is on hold."
    show({"holds": [dict(zip(header, row, strict=True)) for row in holds]}, text, as_json)


def erase(
    author: Annotated[str, Argument(help="An id, as authors.csv shows it.", show_default=False)],
    source: Source = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Remove a person's messages from the workspace, for good."""
    from spi.privacy import erasure

    workspace = Workspace.open()
    # Running it again is how an erasure that was cut short is finished.
    finished = erasure.receipt_for(erasure.honour_receipts(workspace, insist=True), author, source)
    if not (finished or yes):
        found = erasure.plan(workspace, author, source)
        note(_listed(found.removed()))
        if not confirm("Erase all of this? It cannot be undone", err=True):
            raise InputError("Nothing was erased.")
    path = finished or erasure.erase(workspace, author, source)
    receipt = read_json(path)
    receipt.pop("tombstone", None)
    if yes:
        note(_listed(receipt["removed"]))
    lines = [
        f"Erased. The receipt is {path}",
        "Out of reach:",
        *(f"  {each}" for each in receipt["out_of_reach"]),
    ]
    if models := ", ".join(map(str, receipt["models_trained_on_them"])):
        lines.append(
            f"These model versions were trained on them: {models}. Next: spi train, and promote the result."
        )
    show(receipt | {"receipt": str(path)}, "\n".join(lines), as_json)


def _listed(removed: list[dict]) -> str:
    return table(["place", "rows", "what happens"], [list(row.values()) for row in removed])
