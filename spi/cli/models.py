"""`spi models`: the registry."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from spi.cli import cases
from spi.cli.common import Json, note, open_review, show, table
from spi.detectors import DETECTORS
from spi.errors import InputError
from spi.workspace import Workspace

app = Typer(help="List, register, compare, promote and export models.", no_args_is_help=True)

Version = Annotated[str, Argument(help="An alias, a version or a detector's name.", show_default=False)]
Reason = Annotated[str, Option(help="Why, for the record.")]
Person = Annotated[str | None, Option(help="Who, for the record. By default, your login name.")]


@app.command("list")
def list_models(as_json: Json = False) -> None:
    """Show every version, with its figures on the test split."""
    from spi.tracking.listing import listing
    from spi.tracking.registry import CHALLENGER, CHAMPION, Registry

    found = listing(Registry(Workspace.open()))
    rows = []
    for entry in found["versions"]:
        marks = [alias for alias in (CHAMPION, CHALLENGER) if found[alias] == entry["version"]]
        marks += [mark for mark in ("demo", "retired") if entry[mark]]
        marks += ["unmeasured: its scores only rank"] * (not entry["measured"])
        rows.append([*map(entry.get, ("version", "detector", "average_precision", "f05")), ", ".join(marks)])
    text = table(["version", "detector", "test AP", "test F0.5", ""], rows)
    show(found, text if rows else "There is no model yet. Next: spi train", as_json)


@app.command()
def register(as_json: Json = False) -> None:
    """Log and register the models that a plain `dvc repro` made."""
    from spi.review.promotion import release
    from spi.stages.pipeline import up_to_date

    workspace = Workspace.open()
    workspace.settings()
    built = [name for name in DETECTORS if (workspace.artifacts / name / "model").exists()]
    with workspace.lock("workspace"):
        current = up_to_date(workspace, built) if built else []
        if not current:
            raise InputError("No model is up to date with the data and params. Run `dvc repro` or `spi train`.")
        result = release(workspace, current)
    list_models(as_json)
    note(result["outcome"])


@app.command()
def promote(reference: Version = "challenger", reason: Reason = "no reason given", by: Person = None) -> None:
    """Make a version the champion, whatever the promotion rule said."""
    from spi.tracking.champions import promote
    from spi.tracking.registry import Registry

    version = promote(Registry(Workspace.open()), reference, reason, by)
    print(f"Version {version} is the champion. To undo that: spi models rollback")


@app.command()
def rollback(
    reason: Reason = "no reason given",
    by: Person = None,
    withdraw: Annotated[
        bool, Option("--withdraw", help="Withdraw its untouched cases without asking.")
    ] = False,
) -> None:
    """Go back to the champion before this one, and offer to withdraw the cases that only this one flagged."""
    from spi.store.opening import has_store
    from spi.tracking.champions import rollback
    from spi.tracking.registry import CHAMPION, Registry

    registry = Registry(Workspace.open())
    withdrawn = registry.aliases().get(CHAMPION)
    print(
        f"Version {rollback(registry, reason, by)} is the champion again. Schedules and `spi serve` follow it."
    )
    if withdrawn and has_store(registry.workspace):
        cases.withdraw(withdrawn, withdraw)


@app.command()
def compare(reference: Version = "challenger", as_json: Json = False) -> None:
    """Show the challenger beside the champion, on stored traffic that neither was trained on."""
    from spi.review.shadow_runs import compare_on_traffic, f05_gain
    from spi.tracking.registry import CHAMPION, Registry

    registry = Registry(open_review()[0])
    ours, theirs = (int(registry.find(name).version) for name in (reference, CHAMPION))
    comparison = compare_on_traffic(registry, ours)
    groups, gain = {name: group._asdict() for name, group in comparison._asdict().items()}, f05_gain(comparison)
    names = ("both", f"only the champion, {theirs}", f"only the challenger, {ours}")
    text = table(
        ["flagged by", *groups["both"]], [[name, *group] for name, group in zip(names, comparison, strict=True)]
    )
    if gain:
        text += "\nThe challenger's F0.5 differs by {estimate:+.3f} (90%: {low:+.3f} to {high:+.3f}).".format(
            **gain
        )
    text += "\nEach `spi train` judges it again." if gain else "\nNone of them has been confirmed yet."
    show({"champion": theirs, "challenger": ours, **groups, "f05_gain": gain}, text, as_json)


@app.command()
def export(reference: Version, folder: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Write a model as a folder that needs no workspace."""
    from spi.tracking.registry import Registry

    version = Registry(Workspace.open()).export(reference, folder)
    print(f"Exported version {version}. Next: spi score PATH --out DIR --model {folder.resolve()}")
