"""PAN-2014's author files. Labels come from `truth.txt` alone, though names and attributes can hold them."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from lxml import etree

from spi.errors import InputError
from spi.readers.entries import Entry, entries, naming

TRAITS = {"gender": ("female", "male"), "age": ("18-24", "25-34", "35-49", "50-64", "65-xx")}
LANGUAGES = {"en": "en", "english": "en", "es": "es", "spanish": "es"}

LABELLED_NAME = re.compile(r"_[a-z]{2}_(\d\d[\w-]*|x+)_(male|female|x+)$", re.IGNORECASE)
DOCUMENT = re.compile(rb"<document[\s>](?:(?!<document[\s>]).)*", re.DOTALL)
TAG = re.compile(r"</?[A-Za-z!][^<>]*>")
COLUMNS = dict.fromkeys(("folder", "author", "genre", "language", "text"), pl.String)


def read(path: Path, split: str | None, skipped: Counter[str]) -> pl.DataFrame:
    """Return a row for each document. Without `split`, a folder named for testing is the test split."""
    files = entries(path)
    truths = [row for entry in files if entry.path.name.lower() == "truth.txt" for row in _truth(entry)]
    if not truths:
        raise InputError(
            f"{path.name} has no truth.txt. Put one beside the authors, with rows of id:::gender:::age."
        )
    labels = pl.DataFrame(truths, ["folder", "author", *TRAITS], orient="row").unique()
    if len(twice := labels.filter(pl.struct("folder", "author").is_duplicated())):
        raise InputError(f"truth.txt gives {twice['author'][0]} two labels. Keep one.")
    documents = read_documents(files, skipped)
    examples = documents.join(labels, on=["folder", "author"], maintain_order="left")
    skipped["authors who are not in truth.txt"] += _authors(documents) - _authors(examples)
    skipped["labels without a readable author"] += len(labels) - _authors(examples)
    if examples.is_empty():
        raise InputError(f"No author in {path.name} is listed in the truth.txt beside them. Check the ids.")
    named = pl.col("folder").str.extract_all(r"(?i)\b(test|train(ing)?)\b").list.last().str.to_lowercase()
    side = pl.lit(split) if split else pl.when(named == "test").then(pl.lit("test")).otherwise(pl.lit("train"))
    examples = examples.with_columns(split=side).drop("folder")
    return examples.with_columns(part=pl.concat_str("split", "language", "genre", separator=" "))


def read_documents(files: list[Entry], skipped: Counter[str]) -> pl.DataFrame:
    rows: list[tuple[str, ...]] = []
    for entry in files:
        if entry.kind == ".xml":
            with naming(entry):
                rows += _documents(entry, skipped)
    if not rows:
        raise InputError("No document could be read. Give PAN-2014 author files, in English or Spanish.")
    return pl.DataFrame(rows, COLUMNS, orient="row")


def _documents(entry: Entry, skipped: Counter[str]) -> Iterator[tuple[str, ...]]:
    content = entry.whole()
    if (root := _parsed(content)) is not None:
        documents = list(root.iter("document"))
    else:
        # One broken document need not cost the others.
        root = _parsed(content, recover=True)
        pieces = (b"".join(piece.partition(b"</document>")[:2]) for piece in DOCUMENT.findall(content))
        documents = [_parsed(piece) for piece in pieces]
    if root is None or root.tag != "author":
        skipped["malformed files"] += 1
        return
    if not (language := LANGUAGES.get(root.get("lang", "en").lower())):
        skipped["authors in other languages"] += 1
        return
    author, genre = _id(entry.path.stem), root.get("type", "unknown").lower()
    for document in documents:
        if document is None:
            skipped["malformed documents"] += 1
        elif text := html.unescape(TAG.sub(" ", " ".join(document.itertext()))).strip():
            yield str(entry.path.parent), author, genre, language, text
        else:
            skipped["empty documents"] += 1


def _parsed(content: bytes, recover: bool = False) -> Any:
    try:
        return etree.fromstring(content.lstrip(), etree.XMLParser(resolve_entities=False, recover=recover))
    except etree.XMLSyntaxError:
        return None


def _truth(entry: Entry) -> Iterator[tuple[str, ...]]:
    with naming(entry):
        for number, line in enumerate(entry.lines(), 1):
            author, *labels = (cell.strip() for cell in line.split(":::"))
            gender, age, *_ = (label.lower() for label in (*labels, "", ""))
            if gender in TRAITS["gender"] and age in TRAITS["age"]:
                yield str(entry.path.parent), _id(author), gender, age
            elif line.strip():
                raise InputError(
                    f"Line {number} is not id:::gender:::age with female or male, and an adults' band: "
                    f"{', '.join(TRAITS['age'])}. Mend or remove it."
                )


def _id(name: str) -> str:
    return LABELLED_NAME.sub("", name)


def _authors(documents: pl.DataFrame) -> int:
    return documents.n_unique(["folder", "author"])
