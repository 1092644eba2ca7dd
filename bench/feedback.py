"""Does reviewing improve the model? python bench/feedback.py TRAIN TRAIN_LABELS TEST TEST_LABELS

A third of the positive and of the negative training authors are labelled at the start. Each round flags more
of the top, answers the queue from the labels, as a reviewer who is never wrong would, and trains again.
"""

import json
import sys
import tempfile
from pathlib import Path

import polars as pl
from common import timed

from spi.datasets.labelled_chats import read_corpus
from spi.readers.writing import as_given
from spi.review import queue, verdicts
from spi.store.opening import open_store
from spi.workspace import Workspace

ROUNDS, CASES = 4, 100


def answer(workspace: Workspace, positives: set[str]) -> None:
    with open_store(workspace).writing() as store:
        for case in queue.listed(store, [case.id for case in queue.in_order(store, ["open"])]):
            verdicts.decide(
                store, case["id"], "labels", "confirmed" if case["author"] in positives else "dismissed"
            )


def main(train: Path, train_labels: Path, test: Path, test_labels: Path) -> None:
    truth = as_given(read_corpus(train, train_labels).labels).select("author", label="positive").sort("author")
    third = truth.filter((pl.int_range(pl.len()).shuffle(0) % 3 == 0).over("label"))
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace.create(Path(folder))

        def spi(*arguments: object) -> dict:
            return json.loads(timed("spi", *arguments, "--json", cwd=workspace.root).output)

        third.write_csv(workspace.root / "start.csv")
        spi("data", "add", train, "--labels", "start.csv", "--partial")
        spi("data", "add", test, "--labels", test_labels, "--split", "test")
        print("round  labelled  positive  test AP")
        for number in range(ROUNDS + 1):
            if number:
                budget = third["label"].sum() + number * CASES
                spi("score", train, "--out", "out", "--model", "evidence", "--budget", budget, "--review")
                answer(workspace, set(truth.filter("label")["author"]))
            quality = spi("train", "--detector", "evidence")["versions"][-1]["average_precision"]
            known = pl.read_parquet(workspace.artifacts / "corpus/train/labels.parquet")["positive"]
            print(f"{number:5}  {len(known):8}  {known.sum():8}  {quality:7.3f}", flush=True)


if __name__ == "__main__":
    main(*(Path(path).resolve() for path in sys.argv[1:]))
