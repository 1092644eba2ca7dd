"""The files that `spi score` writes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from spi.errors import InputError
from spi.files import clear_drafts, fingerprint, locked, write_json
from spi.readers.writing import as_given, write_csv, write_pan
from spi.reports.html_report import render_report
from spi.scoring.counterparts import counterparts, to_protect
from spi.scoring.model import Model
from spi.scoring.results import Results
from spi.scoring.scores import SIGNAL, SIGNALS, flagged_lines
from spi.workspace import Workspace

SUMMARY = "summary.json"


def check_destination(folder: Path, chats: Path, signals: bool = False) -> None:
    """Refuse early a folder in which results would replace someone's own files, or be read as chats."""
    if folder.resolve().is_relative_to(chats.resolve()):
        raise InputError(f"Results inside {chats} would be read as chats next time. Choose another --out.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    tables = (f"{stem}.{kind}" for stem in ("authors", "conversations", "lines") for kind in ("csv", "parquet"))
    theirs = [folder / name for name in (*tables, "report.html", SUMMARY) if (folder / name).exists()]
    theirs = [] if is_ours(folder) else theirs
    if signals and (folder / "signals.csv").exists() and not is_ours(folder, "signals.csv"):
        theirs.append(folder / "signals.csv")
    if theirs:
        raise InputError(f"{theirs[0]} was not written by spi and could be replaced. Choose another --out.")


def remember(workspace: Workspace, folder: Path) -> None:
    """Note a folder of results, so that erasure and expiry find it even outside the workspace."""
    workspace.make_private()
    note = {"folder": str(folder.resolve()), "workspace": str(workspace.root)}
    write_json(workspace.state / "results" / f"{fingerprint(note['folder'])}.json", note)


def is_ours(folder: Path, name: str = "problem1.txt") -> bool:
    return (folder / ".gitignore").exists() and f"/{name}" in (folder / ".gitignore").read_text()


def write_outputs(results: Results, model: Model, folder: Path, signals: bool = False) -> dict[str, object]:
    """Write every file and return the summary, which is written last to mark the set as whole.

    With `signals`, every line's scores by signal are written too.
    """
    scores, counts = results.around_flagged(), totals(results.authors, results.conversations)
    flagged, lines, pairs = scores.authors.filter("flagged"), flagged_lines(model, scores), counterparts(scores)
    tables = {
        "authors": results.authors.with_columns(to_protect(pairs, scores.authors)),
        "conversations": results.conversations,
        "lines": lines.lazy().select("conversation", "line", "author", "score", "text", "flagged", SIGNALS),
    }
    summary = {
        "model": model.version,
        "detector": model.card.detector,
        **model.caveats,
        "threshold": model.card.authors.threshold,
        **counts,
    }
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder), _draft(folder) as draft:
        for stem, table in tables.items():
            shown = as_given(table).with_columns(model=pl.lit(model.version))
            write_csv(shown, draft / f"{stem}.csv")
            shown.sink_parquet(draft / f"{stem}.parquet")
        if signals:
            _write_signals(results.lines(None), model, draft / "signals.csv")
        (draft / "problem1.txt").write_text("".join(as_given(flagged)["author"] + "\n"), encoding="utf-8")
        write_pan(lines.filter("flagged"), draft / "problem2.xml", f"Scored by {model}")
        (draft / "report.html").write_text(render_report(scores, pairs, model, counts), encoding="utf-8")
        write_json(draft / SUMMARY, summary)
        _publish(sorted(draft.glob("[!.]*"), key=lambda path: path.name == SUMMARY), folder)
    return summary


def _write_signals(lines: pl.LazyFrame, model: Model, path: Path) -> None:
    table = as_given(lines.select("conversation", "line", "author", SIGNALS)).with_columns(
        model=pl.lit(model.version)
    )
    write_csv(
        table.rename({SIGNAL + name: name for name in (model.signals.names if model.signals else ())}), path
    )


def totals(authors: pl.LazyFrame, conversations: pl.LazyFrame) -> dict[str, int]:
    return (
        authors.select(
            messages=pl.col("messages").cast(pl.Int64).sum(),
            conversations=conversations.select(pl.len()).collect().item(),
            authors=pl.len(),
            flagged=pl.col("flagged").sum(),
            unreadable=pl.col("score").null_count(),
        )
        .collect()
        .row(0, named=True)
    )


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    clear_drafts(folder)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        Path(name, ".gitignore").write_text("*")
        yield Path(name)


def _publish(files: list[Path], folder: Path) -> None:
    """Replace an earlier set, so that the two never mix, and keep the new one private and out of git."""
    with (folder / ".gitignore").open("a+") as ignore:
        ignore.seek(0)
        ignored = ignore.read().splitlines()
        if missing := [
            name for name in ("/.gitignore", *(f"/{file.name}" for file in files)) if name not in ignored
        ]:
            print("", *missing, sep="\n", file=ignore)
    for file in reversed(files):
        (folder / file.name).unlink(missing_ok=True)
    if "/signals.csv" in ignored:
        (folder / "signals.csv").unlink(missing_ok=True)
    for file in files:
        file.chmod(0o600)
        file.replace(folder / file.name)
