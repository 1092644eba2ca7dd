"""`spi benchmark` and `spi apply`: the research benchmarks, and their models."""

from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spi.benchmarks import benchmark_module
from spi.cli.common import BenchmarkName, Json, note, show, table
from spi.cli.flows import run_flow
from spi.cli.reading_options import skipped_line
from spi.errors import InputError
from spi.workspace import Workspace

Name = Annotated[BenchmarkName, Argument(help="imdb, sms or profiling.", metavar="NAME", show_default=False)]

# The figures shown as percentages, with their headings.
SHARES = {
    "accuracy": "accuracy",
    "accuracy_sd": "sd",
    "false_positive_rate": "false positives",
    "deduplicated_accuracy": "deduplicated",
    "gender": "gender",
    "age": "age",
    "gain": "gain",
}


def benchmark(name: Name, as_json: Json = False) -> None:
    """Measure a paper's system, and a stronger model."""
    from spi.benchmarks import added_data

    workspace = Workspace.open()
    added_data.require(workspace, name)
    result = run_flow(workspace, "flows.benchmark:benchmark", names=[str(name)])[name]
    cells = {
        model: {SHARES[figure]: f"{row[figure]:.2%}" for figure in SHARES if figure in row}
        | {figure: round(row[figure]) for figure in ("seconds", "perplexity") if figure in row}
        for model, row in result["models"].items()
    }
    header = list(dict.fromkeys(heading for row in cells.values() for heading in row))
    show(
        result,
        table(["model", *header], [[model, *map(row.get, header)] for model, row in cells.items()]),
        as_json,
    )
    note(f"Plots are in artifacts/benchmarks/{name} and `spi ui`. Next: spi apply {name} PATH --out NEW")


def apply(
    name: Name,
    path: Annotated[Path, Argument(help="Texts, or PAN-2014 author files.", show_default=False)],
    out: Annotated[Path, Option(help="A new CSV file or, for profiling, a new folder.", show_default=False)],
    model: Annotated[str, Option(help="A model in the benchmark's table, or a saved one's folder.")] = "best",
    as_json: Json = False,
) -> None:
    """Label your own file with a benchmark's model."""
    from spi.benchmarks.saving import RECORD, load_model

    if out.exists() and (out.is_file() or name != "profiling" or any(out.iterdir())):
        raise InputError(f"{out} already exists. Choose another --out.")
    folder = Path(model)
    if not (folder / RECORD).exists():
        trained = Workspace.open().artifacts / "benchmarks" / name / "models"
        if not ((folder := trained / model) / RECORD).exists():
            known = ", ".join(sorted(each.name for each in trained.glob("*")))
            remedy = f"Choose one of {known}." if known else f"Run `spi benchmark {name}` first."
            raise InputError(f"There is no {name} model '{model}'. {remedy}")
    skipped = Counter[str]()
    labels = benchmark_module(name).apply(load_model(name, folder), path, out, skipped)["label"]
    counts = dict(labels.value_counts().sort("label").rows())
    if +skipped:
        note(skipped_line(+skipped))
    text = f"{table(['label', 'count'], list(counts.items()))}\nWrote {out.resolve()}"
    show({"labels": counts, "skipped": +skipped}, text, as_json)


def add_benchmark(workspace: Workspace, name: str, path: Path | None, split: str | None, as_json: bool) -> None:
    from spi.benchmarks import added_data
    from spi.benchmarks.imdb.dataset import downloaded
    from spi.stages.graph import write_graph

    if not path and name != "imdb":
        raise InputError(f"Give the path of the {name} data. Only IMDB can be downloaded.")
    skipped = Counter[str]()
    with nullcontext(path) if path else downloaded() as source:
        examples = benchmark_module(name).read(source, split, skipped)
    with workspace.lock("workspace"):
        added_data.add(workspace, name, examples)
        write_graph(workspace)
    parts = dict(examples["part"].value_counts().sort("part").rows())
    if +skipped:
        note(skipped_line(+skipped))
    text = "".join(f"Added {count:,} texts to {name} ({part}).\n" for part, count in parts.items())
    show(
        {"texts": len(examples), "parts": parts, "skipped": +skipped},
        f"{text}Next: spi benchmark {name}",
        as_json,
    )
