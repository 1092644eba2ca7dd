"""The commands, and the exit status: 0 done, 2 bad input or usage, 1 any other failure."""

import atexit
import gc
import sys
import warnings
from typing import Annotated

from typer import Context, Exit, Option, Typer

from spi.cli import (
    backup,
    benchmarks,
    cases,
    data,
    erasure,
    evaluation,
    events,
    models,
    operations,
    review,
    scoring,
    signals,
    workspace,
)
from spi.cli.common import note
from spi.errors import SpiError, scrubbed
from spi.upgrade import upgrade
from spi.workspace import Workspace

app = Typer(
    help="Rank chat authors for child-safety review. People make the decisions.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    workspace.init,
    workspace.train,
    scoring.score,
    evaluation.evaluate,
    evaluation.ablation,
    workspace.ui,
    operations.schedule,
    operations.inbox,
    operations.monitor,
    review.serve,
    erasure.hold,
    erasure.erase,
    backup.backup,
    backup.restore,
    benchmarks.benchmark,
    benchmarks.apply,
):
    app.command()(command)
app.command(hidden=True)(workspace.stage)
app.add_typer(data.app, name="data")
app.add_typer(signals.app, name="signals")
app.add_typer(models.app, name="models")
app.add_typer(cases.app, name="cases")
app.add_typer(events.app, name="events")
app.add_typer(review.users, name="users")
app.add_typer(review.app, name="review")


@app.callback(invoke_without_command=True)
def options(
    context: Context, version: Annotated[bool, Option("--version", help="Show the version and exit.")] = False
) -> None:
    if version:
        from importlib import metadata

        print(f"spi {metadata.version('spi-pipeline')}")
        raise Exit
    if context.invoked_subcommand not in ("init", "restore") and (found := Workspace.find()):
        upgrade(found)


def main() -> None:
    # Readers make millions of short-lived rows, and collecting as often as usual would slow them by a third.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    # What a library will change is for spi's maintainers, not its users.
    warnings.simplefilter("ignore", FutureWarning)
    try:
        with scrubbed():
            app()
    except SpiError as error:
        note(f"Error: {error}")
        raise SystemExit(error.status) from None


def _skip_last_collection() -> None:
    """Collecting all that the libraries loaded can take a second, and frees nothing of use.

    Triton, which torch's CUDA build loads, would print what is left uncollected as a leak.
    """
    if "triton" not in sys.modules:
        gc.freeze()
