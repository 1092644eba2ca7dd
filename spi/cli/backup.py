"""`spi backup` and `spi restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from spi.cli.common import open_review
from spi.workspace import Workspace


def backup(file: Annotated[Path, Argument(help="A new file.", show_default=False)]) -> None:
    """Write all that cannot be rebuilt to one file. It holds chat text."""
    from spi.backup import back_up

    back_up(open_review()[0], file)
    print(f"Wrote {file}. It holds chat text, so keep it private. To use it: spi restore {file} DIR")


def restore(
    file: Annotated[Path, Argument(help="From `spi backup`.", show_default=False)],
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.", show_default=False)],
) -> None:
    """Make a workspace from a backup. People who were erased since then stay erased."""
    from spi.backup import restore

    applied = restore(file, folder, Workspace.find())
    print(f"Restored the workspace {folder.resolve()}. Later erasures applied to it: {applied:,}.")
    print("For receipts kept elsewhere, restore again with them in DIR/erasures. Next, from there: spi serve")
