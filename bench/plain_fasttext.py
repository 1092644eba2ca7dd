"""The fastest peer: each author's lines joined, and one call to fastText."""

import csv
import gzip
import sys
import tempfile
from collections import defaultdict

import fasttext
from lxml import etree


def messages(path):
    if path.endswith(".parquet"):
        from pyarrow.parquet import ParquetFile

        for batch in ParquetFile(path).iter_batches(columns=["author", "text"]):
            yield from zip(batch["author"].to_pylist(), batch["text"].to_pylist(), strict=True)
    elif path.endswith(".csv"):
        with open(path, newline="") as file:
            header = next(rows := csv.reader(file))
            author, text = header.index("author"), header.index("text")
            yield from ((row[author], row[text]) for row in rows)
    else:
        with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
            for _, message in etree.iterparse(file, tag="message"):
                yield message.findtext("author"), message.findtext("text") or ""
                message.clear()


def by_author(path):
    texts = defaultdict(list)
    for author, text in messages(path):
        texts[author].append(text)
    return {author: " ".join(lines).lower().replace("\n", " ") for author, lines in texts.items()}


def fit(path, labels, model):
    with open(labels) as listed, tempfile.NamedTemporaryFile("w") as examples:
        positives = set(listed.read().split())
        examples.writelines(
            f"__label__{author in positives} {text}\n" for author, text in by_author(path).items()
        )
        examples.flush()
        fasttext.train_supervised(examples.name, dim=20, wordNgrams=2, epoch=25, lr=0.5, verbose=0).save_model(
            model
        )


def score(path, model, out):
    texts = by_author(path)
    labels, chances = fasttext.load_model(model).predict(list(texts.values()))
    with open(out, "w", newline="") as table:
        scores = (
            p[0] if label[0] == "__label__True" else 1 - p[0] for label, p in zip(labels, chances, strict=True)
        )
        csv.writer(table).writerows(zip(texts, scores, strict=True))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
