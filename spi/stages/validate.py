"""Split the imports into train and test, and stop the run if they are not fit to train on."""

from dataclasses import asdict, replace

import polars as pl

from spi.datasets import imports, reviewed
from spi.datasets.adding_reviews import account_for, with_reviewed
from spi.datasets.corpus import Corpus, combine
from spi.datasets.enough_labels import can_measure
from spi.datasets.splits import Training, carve
from spi.datasets.validation import validate
from spi.errors import InputError
from spi.files import checksums, fingerprint, write_json
from spi.readers.messages import in_order
from spi.stages.figures import write_metrics, write_plot
from spi.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, folder = workspace.settings().corpus, workspace.artifacts / "corpus"
    entries = imports.imports(workspace)
    # A killed import can leave the demo beside real data.
    entries = [entry for entry in entries if not entry.demo] or entries
    parts = [entry.load() for entry in entries]
    whole = combine(parts)
    decided = reviewed.load(workspace)
    if any(entry.split == "test" for entry in entries):
        imported, test = (
            combine([part for entry, part in zip(entries, parts, strict=True) if entry.split == split])
            for split in ("train", "test")
        )
    else:
        imported, test = carve(parts, settings.test_share, imports.pinned(workspace))
        # A test split that can measure nothing would only keep its few labels from training.
        if not can_measure(with_reviewed(imported, test, decided), test, settings.min_positives):
            imported, test = whole, Corpus()
    if imported.messages.is_empty():
        raise InputError("There are no chats to train on. Add some with `spi data add PATH`.")
    left_out = len(whole.messages) - len(imported.messages) - len(test.messages)
    train = with_reviewed(imported, test, decided)
    if len(decided.labels):
        added = train.messages.join(whole.messages, on="conversation", how="anti")["conversation"]
        whole = combine([whole, train.only(added)])

    checks = validate(whole, train, test)
    report = folder / "checks.json"
    write_json(report, [asdict(check) for check in checks])
    if failed := next((check for check in checks if not check.passed), None):
        raise InputError(
            f"The data failed validation. Found {failed.observed:,} {failed.name}. {failed.remedy} "
            f"The full report is {report.relative_to(workspace.root)}."
        )

    Training.deal(replace(train, messages=in_order(train.messages)), settings.folds).save(folder / "train")
    test.save(folder / "test")
    data_hash = fingerprint([checksums(folder / split) for split in ("train", "test")])
    demo, measured = any(entry.demo for entry in entries), can_measure(train, test, settings.min_positives)
    write_json(folder / "origin.json", {"data_hash": data_hash, "demo": demo, "measured": measured})
    counts = {"train": train.counts(), "test": test.counts(), "left_out": left_out}
    write_metrics(folder, "validate", counts | {"verdicts": account_for(decided, train, test)})
    lengths = whole.messages.group_by("conversation").len("messages")
    write_plot(folder, "lengths", lengths.group_by("messages").agg(conversations=pl.len()).sort("messages"))
