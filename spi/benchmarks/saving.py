"""A trained benchmark model as a folder, without pickle."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from spi.benchmarks.protocol import Classifier
from spi.errors import InputError
from spi.files import checksums
from spi.models.folders import read_record, write_record

FORMAT = 1
RECORD = "benchmark.json"

KINDS = {
    "NgramModel": "ngrams",
    "SentenceModel": "imdb.sentences",
    "BagModel": "imdb.bag",
    "Dictionaries": "profiling.dictionaries",
}


def save_model(model: Classifier, benchmark: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    model.save(folder)
    write_record(
        folder / RECORD, FORMAT, {"benchmark": benchmark, "kind": type(model).__name__}, checksums(folder)
    )


def load_model(benchmark: str, folder: Path) -> Any:
    record = read_record(
        folder / RECORD, FORMAT, str(folder), lambda files: files.items() <= checksums(folder).items()
    )[0]
    if record["benchmark"] != benchmark:
        raise InputError(f"{folder} is a model for {record['benchmark']}. Choose one for {benchmark}.")
    return resolve_name(f"spi.benchmarks.{KINDS[record['kind']]}:{record['kind']}").load(folder)
