"""The profiling benchmark: Baker's model, each of its refinements, and a stronger one."""

from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath

import polars as pl
from lxml import etree

from spi.benchmarks.figures import confusions, curves
from spi.benchmarks.ngrams import NgramModel
from spi.benchmarks.profiling import best
from spi.benchmarks.profiling.dataset import TRAITS, read, read_documents
from spi.benchmarks.profiling.dictionaries import Dictionaries, memberships
from spi.benchmarks.profiling.refiners import REFINERS, Slice, refine
from spi.benchmarks.protocol import Results
from spi.datasets.splits import draw
from spi.errors import InputError
from spi.files import new_folder
from spi.readers.entries import entries
from spi.settings import Settings

__all__ = ["apply", "read", "run"]

FEWEST_AUTHORS = 20


def run(examples: pl.DataFrame, settings: Settings) -> Results:
    train, test = _split(examples.with_columns(key=pl.concat_str("genre", "language", "author", separator=" ")))
    results, history, options = Results(), {}, settings.benchmarks.profiling
    truth = test.unique("key", maintain_order=True).drop("text")
    guesses: dict[str, pl.DataFrame] = {}

    def judge(name: str, model: Dictionaries | NgramModel) -> dict[str, float]:
        results.models[name] = model
        guesses[name] = truth.join(
            _profile(model, test), on="key", how="left", suffix="_guess", maintain_order="left"
        )
        return guesses[name].select(_accuracies()).row(0, named=True)

    with results.measuring("dictionaries") as figures:
        base = Dictionaries.fit(train, options.tokens)
        figures |= judge("dictionaries", base)
    texts = Slice(base.hits(train["text"]), memberships(train))
    for name, refiner in REFINERS.items():
        with results.measuring(f"refined_{name}") as figures:
            weights, history[name] = refine(base.weights, texts, refiner, options.rounds, settings.seed)
            figures |= judge(f"refined_{name}", replace(base, weights=weights))
            figures["gain"] = figures["accuracy"] - results.figures["dictionaries"]["accuracy"]
    with results.measuring("best") as figures:
        figures |= judge("best", best.fit_best(train))
    commonest = train.unique("key").group_by(*TRAITS).len().sort("len", *TRAITS).row(-1, named=True)
    chance = truth.with_columns(pl.lit(commonest[trait]).alias(f"{trait}_guess") for trait in TRAITS)
    results.figures["commonest_class"] = chance.select(_accuracies()).row(0, named=True)

    results.tables["by_corpus"] = pl.concat(
        table.group_by(pl.lit(name).alias("model"), "genre", "language", maintain_order=True).agg(_accuracies())
        for name, table in guesses.items()
    )
    results.plots["refiners"] = curves(history, "slices visited", "accuracy on the training texts")
    for trait in TRAITS:
        shown = {
            name: guesses[name][f"{trait}_guess"].fill_null("none").to_numpy()
            for name in ("dictionaries", "refined_negative", "best")
        }
        results.plots[f"confusion_{trait}"] = confusions(truth[trait].to_numpy(), shown)
    return results


def apply(model: Dictionaries | NgramModel, path: Path, out: Path, skipped: Counter[str]) -> pl.DataFrame:
    """Write PAN's output: a file for each author, in folders like those that they came in."""
    documents = read_documents(entries(path), skipped).with_columns(
        key=pl.concat_str("folder", "author", separator="/")
    )
    authors = documents.unique("key", maintain_order=True)
    profiled = authors.join(_profile(model, documents), on="key", maintain_order="left")
    skipped["authors with no known word"] += len(authors) - len(profiled)
    several = authors["folder"].n_unique() > 1
    with new_folder(out.resolve()) as draft:
        for row in profiled.iter_rows(named=True):
            file = draft.joinpath(*PurePosixPath(row["folder"]).parts[1:] * several, f"{row['author']}.xml")
            file.parent.mkdir(parents=True, exist_ok=True)
            facts = {
                "id": "author",
                "type": "genre",
                "lang": "language",
                "age_group": "age",
                "gender": "gender",
            }
            file.write_bytes(
                etree.tostring(etree.Element("author", {name: row[facts[name]] for name in facts}))
            )
    return profiled.select(label=pl.concat_str(*TRAITS, separator=" "))


def _split(examples: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Without a test split, a fifth of the authors make one."""
    tested = pl.col("split") == "test" if "test" in examples["split"] else draw("key", "test") < 0.2
    train, test = examples.filter(~tested), examples.filter(tested)
    if both := train.join(test, on="key", how="semi")["key"].n_unique():
        raise InputError(f"{both:,} authors are in both splits. Add other data as the test split.")
    if train["key"].n_unique() < FEWEST_AUTHORS or train.n_unique(list(TRAITS)) < 2 or test.is_empty():
        raise InputError(
            f"Profiling needs {FEWEST_AUTHORS} training authors, not all alike, and some to test. "
            "Add more with `spi data add PATH --benchmark profiling --split train`."
        )
    return train, test


def _profile(model: Dictionaries | NgramModel, documents: pl.DataFrame) -> pl.DataFrame:
    return model.profile(documents) if isinstance(model, Dictionaries) else best.profile(model, documents)


def _accuracies() -> list[pl.Expr]:
    """An author who got no profile counts as wrong."""
    right = {trait: pl.col(trait).eq_missing(pl.col(f"{trait}_guess")) for trait in TRAITS}
    return [
        pl.all_horizontal(right.values()).mean().alias("accuracy"),
        *(each.mean() for each in right.values()),
    ]
