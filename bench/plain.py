"""The baselines: each job as a competent person would first write it. python bench/plain.py JOB ARGUMENTS"""

import csv
import pickle
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator

from lxml import etree


def messages(path: str) -> Iterator[tuple[str, str]]:
    for _, message in etree.iterparse(path, tag="message"):
        yield message.findtext("author"), message.findtext("text") or ""
        message.clear()


def by_author(path: str) -> dict[str, str]:
    texts = defaultdict(list)
    for author, text in messages(path):
        texts[author].append(text)
    return {author: " ".join(lines) for author, lines in texts.items()}


def fit(path: str, labels: str, model: str) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    texts = by_author(path)
    with open(labels) as listed, open(model, "wb") as file:
        positives = set(listed.read().split())
        terms = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        pipeline = make_pipeline(terms, LogisticRegression(alpha=0.1, class_weight="balanced"))
        pickle.dump(pipeline.fit(texts.values(), [author in positives for author in texts]), file)


def score(path: str, model: str, out: str) -> None:
    texts = by_author(path)
    with open(model, "rb") as file, open(out, "w", newline="") as table:
        csv.writer(table).writerows(
            zip(texts, pickle.load(file).predict_proba(texts.values())[:, 1], strict=True)
        )


def parse(path: str) -> None:
    start = time.perf_counter()
    for _, conversation in etree.iterparse(path, tag="conversation"):
        conversation.clear()
    print(time.perf_counter() - start)


def normalise(path: str) -> None:
    """The thesis's rules, a message at a time."""
    from spi.text.thesis import ABBREVIATIONS, EMOTICON

    rules = [
        (r"[^ -~]+", ""),
        (r"\b(?:[a-z]+://|www\.)[^ ]+", " 00URL "),
        (EMOTICON, " "),
        ("'", ""),
        (r"[a-z0-9]{31,}", "00LW"),
        (r"\b[0-9]+(?:[.,:][0-9]+)*(?:([a-z]+)|\b)", r"00NUM \1"),
    ]
    compiled, word = [(re.compile(pattern), value) for pattern, value in rules], re.compile("[A-Za-z0-9]+")
    start, rows = time.perf_counter(), []
    for author, text in messages(path):
        text = text.lower()
        for pattern, value in compiled:
            text = pattern.sub(value, text)
        rows.append((author, " ".join(ABBREVIATIONS.get(each, each) for each in word.findall(text))))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
