"""`spi data`: what a workspace trains on."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from spi.cli.benchmarks import add_benchmark
from spi.cli.common import BenchmarkName, Json, Lines, note, show, table
from spi.cli.reading_options import Query, ReadingOptions, reads_chats, tell_skipped
from spi.errors import InputError
from spi.workspace import Workspace

app = Typer(help="Add, list and remove the chats to train on.", no_args_is_help=True)

COUNTS = ("conversations", "messages", "authors", "positives")
DEMO_CHATS = "demo-chats.xml"


class Split(StrEnum):
    train = "train"
    test = "test"


@app.command()
@reads_chats
def add(
    options: ReadingOptions,
    path: Annotated[str | None, Argument(help="The chats to read.", show_default=False)] = None,
    labels: Annotated[Path | None, Option(help="The positive authors. All others are negative.")] = None,
    partial: Annotated[bool, Option("--partial", help="Leave the unlisted authors unknown.")] = False,
    lines: Lines = None,
    split: Annotated[Split | None, Option(help="By default train. With no test import, one is carved.")] = None,
    benchmark: Annotated[BenchmarkName | None, Option(help="The path is this benchmark's data.")] = None,
    query: Query = None,
    as_json: Json = False,
) -> None:
    """Import chats, and their labels if you have any."""
    from spi.datasets import examples, imports
    from spi.datasets.importing import import_parts
    from spi.datasets.labelled_chats import find_parts
    from spi.tracking.registry import Registry

    workspace = Workspace.open()
    if benchmark:
        if labels or query or partial or lines or any(options):
            raise InputError("A benchmark's data brings its own labels and format. Give only --split with it.")
        add_benchmark(workspace, benchmark, Path(path) if path else None, split, as_json)
        return
    if not path:
        raise InputError("Give the path of the chats: spi data add PATH")
    reading = options.reading()
    before = imports.imports(workspace)
    results = import_parts(workspace, find_parts(path, labels, lines, split, query), reading, partial)
    if all(entry.demo for entry in before) and (Registry(workspace).retire_demo() or before):
        from spi.privacy.examples import remove_demo_signals

        remove_demo_signals(workspace)
        note("The demo corpus, with its signals and models, is now retired.")
    totals = {name: sum(result[name] for result in results) for name in COUNTS}
    text = [
        f"Added to {result['split']}: {_counted(result)}."
        if result["messages"]
        else f"No message is new. New labels: {result['labels']:,}."
        for result in results
    ]
    has_positives = any(entry.counts["positives"] for entry in imports.imports(workspace))
    next_step = "spi train" if has_positives or examples.names(workspace) else "spi signals add FILE"
    show(
        totals | {"skipped": tell_skipped(reading), "parts": results},
        "\n".join([*text, f"Next: {next_step}"]),
        as_json,
    )


@app.command("list")
def list_imports(as_json: Json = False) -> None:
    """Show what has been added."""
    from spi.benchmarks.added_data import added
    from spi.datasets import imports

    found = [
        {
            "id": entry.number,
            "name": entry.name,
            "split": entry.split,
            **{name: entry.counts[name] for name in COUNTS},
        }
        for entry in imports.imports(Workspace.open())
    ]
    text = (
        table(list(found[0]), [list(row.values()) for row in found])
        if found
        else "No chats yet. Next: spi data add"
    )
    if benchmarks := added(Workspace.open()):
        text += f"\nBenchmarks with data: {', '.join(benchmarks)}"
    show({"imports": found, "benchmarks": benchmarks}, text, as_json)


@app.command()
def remove(which: Annotated[str, Argument(help="An id or a name from `spi data list`.")]) -> None:
    """Take an import out of the training data, with its copies in DVC's cache."""
    from spi.benchmarks import added_data as benchmarks
    from spi.datasets import imports
    from spi.privacy.training import remove_import
    from spi.stages.graph import write_graph

    workspace = Workspace.open()
    if which in benchmarks.added(workspace):
        with workspace.lock("workspace"):
            benchmarks.remove(workspace, which)
            write_graph(workspace)
        print(f"Removed the {which} benchmark's data.")
        return
    with workspace.lock("workspace"):
        present = imports.imports(workspace)
        matches = [entry for entry in present if which in (str(entry.number), entry.name)]
        if len(matches) != 1:
            raise InputError(f"{len(matches)} imports match '{which}'. Give an id from `spi data list`.")
        remove_import(workspace, matches[0])
    if matches[0] != present[-1]:
        note("If a later import overlapped this one, add it again to restore the messages they shared.")
    print(f"Removed {matches[0].name}: {_counted(matches[0].counts)}. Next: spi train")


@app.command()
def demo(as_json: Json = False) -> None:
    """Add the demo corpus: small talk with a scripted gift-card scam."""
    from spi.datasets import examples, imports
    from spi.datasets.demo import demo_corpus, demo_signals
    from spi.datasets.examples_file import merged
    from spi.readers.writing import write_pan

    workspace = Workspace.open()
    with workspace.lock("workspace"):
        present = imports.imports(workspace)
        if not all(entry.demo for entry in present):
            raise InputError("This workspace holds real data. Make one for the demo with `spi init DIR`.")
        whole = demo_corpus()
        conversations = whole.messages["conversation"].unique().sort()
        corpus, unseen = whole.only(conversations[:-150]), whole.only(conversations[-150:])
        if not present:
            with imports.draft(workspace, present) as folder:
                corpus.save(folder)
                imports.describe(folder, "demo", Split.train, corpus.counts(), demo=True)
            examples.write(
                workspace, examples.ADDED, merged(demo_signals(), examples.read(workspace, examples.ADDED))
            )
        (workspace.root / DEMO_CHATS).touch(0o600)
        write_pan(unseen.messages, workspace.root / DEMO_CHATS, "Demo chats with a scripted scam")
    text = f"Added the DEMO corpus, with the scam's signals: {_counted(corpus.counts())}."
    text += f"\n{DEMO_CHATS} has more to score. Next: spi train"
    show(corpus.counts(), text, as_json)


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in COUNTS)
