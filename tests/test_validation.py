from dataclasses import replace

import polars as pl
import pytest
from support import labelled

from spi.datasets.corpus import Corpus, combine
from spi.datasets.validation import validate

TRAIN = labelled({"a": ["p1", "n1"], "b": ["p2", "n2"]}, ["p1", "p2"])
TEST = labelled({"c": ["p3", "n3"]}, ["p3"])
GHOST = pl.DataFrame({"author": ["chat:ghost"], "positive": [True]})


@pytest.mark.parametrize(
    ("train", "test", "fault"),
    [
        (TRAIN, TEST, None),
        (Corpus(), Corpus(), "messages"),
        (combine([TRAIN, TRAIN]), TEST, "duplicate lines"),
        (replace(TRAIN, labels=pl.concat([TRAIN.labels, GHOST])), TEST, "labels that match no author"),
        (TRAIN, labelled({"c": ["p1", "n3"]}, ["p1"]), "positive authors in both splits"),
    ],
)
def test_each_fault_is_the_first_reported(train, test, fault):
    checks = validate(combine([train, test]), train, test)
    assert next((check.name for check in checks if not check.passed), None) == fault
