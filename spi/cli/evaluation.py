"""`spi evaluate` and `spi ablation`: figures against labels."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from spi.cli.common import Chats, Json, Lines, Reference, open_model, show, table
from spi.cli.reading_options import ReadingOptions, reads_chats, tell_skipped
from spi.errors import InputError
from spi.workspace import TEMPLATE, Workspace

FIGURES = {"precision": "precision", "recall": "recall", "f05": "F0.5", "f1": "F1", "average_precision": "AP"}


@reads_chats
def evaluate(
    options: ReadingOptions,
    path: Chats,
    labels: Annotated[Path | None, Option(help="The positive authors. PAN-2012 brings its own.")] = None,
    lines: Lines = None,
    reference: Reference = "champion",
    prevalence: Annotated[
        float | None, Option(min=0, max=1, help="The share of positive authors in live traffic.")
    ] = None,
    warnings: Annotated[
        Path | None, Option(help="Replay every conversation, and write its first warning to this CSV file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure a model on labelled chats."""
    from spi.datasets.labelled_chats import read_corpus
    from spi.readers.writing import as_given, write_csv
    from spi.scoring.assessment import assess
    from spi.scoring.replay import BUDGET
    from spi.settings import read_settings

    if warnings and (warnings.exists() or not warnings.parent.is_dir()):
        raise InputError(f"Give --warnings a new file in an existing folder, not {warnings}.")
    if prevalence is None:
        params = Path("params.yaml") if Path("dvc.yaml").exists() else TEMPLATE / "params.yaml"
        prevalence = read_settings(params).evaluation.prevalence
    reading = options.reading()
    model = open_model(reference)
    assessment = assess(
        model, read_corpus(path, labels, lines, reading), prevalence, math.inf if warnings else BUDGET
    )
    if warnings:
        write_csv(as_given(assessment.warnings.drop("weight")), warnings)
    origin = {
        "model": model.version,
        "detector": model.card.detector,
        **model.caveats,
        "skipped": tell_skipped(reading),
    }
    show(origin | assessment.figures, f"Scored by {model}.\n\n{_report(assessment.figures)}", as_json)


def ablation(as_json: Json = False) -> None:
    """Compare the maxent detector's feature sets. It uses ten-fold cross-validation on the training split."""
    from spi.datasets.enough_labels import require_labels
    from spi.detectors.maxent.ablation import ablation
    from spi.stages.pipeline import current_splits

    workspace = Workspace.open()
    settings = workspace.settings()
    with workspace.lock("workspace"):
        train, _ = current_splits(workspace)
    require_labels(train, settings.corpus.min_positives)
    rows = ablation(train, settings.maxent.c)
    show(rows, _figure_table(rows), as_json)


def _figure_table(rows: dict[str, dict[str, Any]]) -> str:
    return table(["", *FIGURES.values()], [[name, *map(row.get, FIGURES)] for name, row in rows.items()])


def _report(figures: dict[str, Any]) -> str:
    spans = {name: "{low:.3f}-{high:.3f}".format(**span) for name, span in figures["intervals"].items()}
    rows = {"Authors": figures["authors"], "  95% interval": spans or dict.fromkeys(FIGURES, "too few")}
    rows |= {f"  {name} baseline": row for name, row in figures["baselines"].items()}
    volume = [[band.replace("_", " "), *found.values()] for band, found in figures["by_messages"].items()]
    warning = figures["early_warning"]
    sections = [
        _figure_table(rows | {"Conversations": figures["conversations"]}),
        "{hits:,} of {flagged:,} flags are right; {positives:,} of {total:,} authors are positive.".format(
            **figures["authors"]
        ),
        table(["messages written", "positives", "recall"], volume),
        "At a prevalence of {prevalence:g}, a million authors give {found_per_million:,.0f} right flags and "
        "{expected_false_alarms_per_million:,.0f} false alarms: precision {expected_precision:.3f}.\n"
        "This test cannot rule out {cautious_false_alarms_per_million:,.0f} false alarms: precision "
        "{cautious_precision:.3f}.".format(**figures["at_prevalence"]),
        "Early warning: F-latency {f_latency:.3f}, F1 {f1:.3f}".format(**warning)
        + (f", typically at message {warning['median_message']:.0f}." if warning["median_message"] else ".")
        + (" False warnings are estimated from a sample." if warning["replayed_share"] < 1 else ""),
    ]
    if lines := figures.get("lines"):
        sections.append(
            f"Lines: F3 {lines['f3']:.3f}, against {lines['every_line_f3']:.3f} for every line of each "
            f"flagged author. The top line is marked for {lines['top_line_marked'] or 0:.1%} of right flags."
        )
    return "\n\n".join(sections)
