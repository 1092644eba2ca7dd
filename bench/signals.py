"""How well signals, few labels and full labels do, on corpora that are labelled by line or by author.

python bench/signals.py lines FOLDER              train.xml.gz, test.xml.gz, PART-signals.csv, examples-N.csv
python bench/signals.py authors FOLDER EXAMPLES   PART.xml.gz and PART-positives.txt; a folder of examples-N.csv
python bench/signals.py labelled FOLDER SIGNAL... the first layout. An author with a signal's line is positive

The stages run in this process, with default settings. Each figure is average precision on the test part.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from statistics import mean

import polars as pl

from spi import api
from spi.datasets import examples, imports
from spi.datasets.corpus import LABELS
from spi.datasets.examples_file import read_examples
from spi.datasets.importing import import_parts
from spi.datasets.labelled_chats import find_parts, single_file
from spi.evaluation.metrics import average_precision
from spi.readers.formats.base import Reading
from spi.readers.messages import id_of
from spi.service.teaching import Lessons
from spi.workspace import Workspace

ANSWERS, KNOWN_POSITIVES, DRAWS = 40, 5, (1, 2, 3)


class Trial:
    """One workspace for a corpus, so that the encoder reads its lines once. Set KEEP to a folder to keep it."""

    def __init__(self, folder: Path, within: Path) -> None:
        self.folder, root = folder, within / folder.name
        self.workspace = Workspace.find(root) or Workspace.create(root)
        import_parts(self.workspace, find_parts(folder / "train.xml.gz", None, None, None), Reading(), False)
        self.train, self.test = imports.imports(self.workspace)[0], api.read_chats(folder / "test.xml.gz")

    def model(
        self, given: pl.DataFrame | None = None, positives: list[str] | None = None, partial: bool = True
    ) -> api.Model:
        authors = self.train.load().messages.select(pl.col("author").unique().sort())
        labels = authors.with_columns(positive=id_of(pl.col("author")).is_in(positives or []))
        labels.filter(pl.col("positive") | (not partial)).cast(LABELS).write_parquet(
            self.train.folder / "labels.parquet"
        )
        examples.write(self.workspace, examples.ADDED, examples.EXAMPLES.to_frame() if given is None else given)
        # The test part is its own file, so nothing is carved from the training part.
        (self.workspace.root / "params.yaml").write_text("corpus: {test_share: 1.0e-9}")
        for output in ("signals", "evidence"):
            shutil.rmtree(self.workspace.artifacts / output, ignore_errors=True)
        for stage in (
            "code",
            "validate",
            "encode",
            "signals",
            "fit evidence",
            "baselines",
            "calibrate evidence",
        ):
            name, *arguments = stage.split()
            import_module(f"spi.stages.{name}").run(self.workspace, *arguments)
        return api.load_model(self.workspace.artifacts / "evidence" / "model")

    def truth(self, part: str) -> pl.DataFrame:
        return pl.read_csv(
            self.folder / f"{part}-signals.csv",
            schema_overrides={"conversation": pl.String, "author": pl.String},
        )

    def line_quality(self, model: api.Model) -> float:
        lines, truth = api.score(model, self.test).lines, self.truth("test").with_columns(positive=True)
        return mean(
            average_precision(
                lines.join(truth.filter(signal=name), on=["conversation", "line"], how="left").select(
                    pl.col("positive").fill_null(False), score=f"signal_{name}"
                )
            )
            for name in model.signals.names
        )

    def author_quality(self, model: api.Model, positives: list[str]) -> float:
        authors = api.score(model, self.test).authors
        print(f"  flagged {authors['flagged'].mean():.1%}", file=sys.stderr)
        return average_precision(authors.with_columns(positive=pl.col("author").is_in(positives)))

    def answered(self, given: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Answer the teaching page's first question from the truth file, again and again."""
        teacher, lines = Lessons(self.workspace).open()
        messages = self.train.load().messages.with_columns(id_of(pl.col("conversation")))
        for (name,), own in given.group_by("signal", maintain_order=True):
            showing = set(
                messages.join(self.truth("train").filter(signal=name), on=["conversation", "line"])["text"]
            )
            for _ in range(ANSWERS):
                text = lines["text"][int(teacher.questions(own)[0])]
                own = own.vstack(
                    pl.DataFrame(
                        [(name, text, False, text in showing, "asked", None)], own.schema, orient="row"
                    )
                )
            yield own


def draws(folder: Path) -> list[pl.DataFrame]:
    return [read_examples(single_file(folder / f"examples-{number}.csv")) for number in DRAWS]


def by_line(trial: Trial) -> dict[str, list[float]]:
    before, after = [], []
    for given in draws(trial.folder):
        before.append(trial.line_quality(trial.model(given)))
        after.append(trial.line_quality(trial.model(pl.concat(trial.answered(given)))))
    return {"from examples": before, f"after {ANSWERS} answers": after}


def by_author(trial: Trial, examples_folder: str) -> dict[str, list[float]]:
    known, tested = ((trial.folder / f"{part}-positives.txt").read_text().split() for part in ("train", "test"))
    few = (pl.Series(known).sample(KNOWN_POSITIVES, seed=number).to_list() for number in DRAWS)
    return {
        "from examples": [
            trial.author_quality(trial.model(given), tested) for given in draws(Path(examples_folder))
        ],
        f"from {KNOWN_POSITIVES} positives": [
            trial.author_quality(trial.model(positives=each), tested) for each in few
        ],
    }


def labelled(trial: Trial, *names: str) -> dict[str, list[float]]:
    def authors(part: str, name: str) -> list[str]:
        return trial.truth(part).filter(signal=name)["author"].to_list()

    models = (trial.model(positives=authors("train", name), partial=False) for name in names)
    return {
        "all labels": [
            trial.author_quality(model, authors("test", name))
            for name, model in zip(names, models, strict=True)
        ]
    }


if __name__ == "__main__":
    measure = {"lines": by_line, "authors": by_author, "labelled": labelled}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        found = measure(
            Trial(Path(sys.argv[2]).resolve(), Path(os.environ.get("KEEP", scratch))), *sys.argv[3:]
        )
    for name, figures in found.items():
        print(f"{name}: {mean(figures):.3f}, the mean of {', '.join(f'{each:.3f}' for each in figures)}")
