"""`spi signals`: the behaviours that a model looks for in each line."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from spi.cli.common import Json, note, show, table
from spi.errors import InputError
from spi.workspace import Workspace

app = Typer(
    help="Add, list and remove signals: behaviours defined by example lines or keywords.", no_args_is_help=True
)


@app.command()
def add(
    path: Annotated[Path, Argument(help="A table of signal and text, or keyword.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Add example lines and keywords, to new signals or to those that there are."""
    import polars as pl

    from spi.datasets import examples
    from spi.datasets.examples_file import merged, read_examples
    from spi.datasets.labelled_chats import single_file

    workspace, new = Workspace.open(), read_examples(single_file(path))
    with workspace.lock("workspace"):
        present = examples.read(workspace, examples.ADDED)
        examples.write(workspace, examples.ADDED, both := merged(present, new))
    list_signals(as_json)
    is_new = len(both) > len(present) or both.select(pl.sum("positive")).item() != present["positive"].sum()
    note("Next: spi train" if is_new else "Nothing in it was new.")


@app.command("list")
def list_signals(as_json: Json = False) -> None:
    """Show each signal, with how many examples it has. Their text is not shown."""
    from spi.datasets.examples import counts
    from spi.review.teaching import current_examples

    found = counts(current_examples(Workspace.open()))
    text = table(found.columns, found.rows()) if len(found) else "No signals yet. Next: spi signals add FILE"
    show({"signals": found.rename({"signal": "name"}).to_dicts()}, text, as_json)


@app.command()
def remove(name: Annotated[str, Argument(help="A name from `spi signals list`.", show_default=False)]) -> None:
    """Take a signal out, with its examples, the reviewers' answers and the copies in DVC's cache."""
    from spi.datasets import examples
    from spi.privacy.examples import remove_signals

    workspace = Workspace.open()
    with workspace.lock("workspace"):
        if not (matches := [each for each in examples.names(workspace) if each.lower() == name.lower()]):
            raise InputError(f"There is no signal '{name}'. `spi signals list` shows them.")
        remove_signals(workspace, matches)
    print(f"Removed {matches[0]}. Models keep it until the next `spi train`.")
