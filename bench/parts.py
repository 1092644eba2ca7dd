"""Jobs that are timed inside their process, which prints the seconds. python bench/parts.py JOB ARGUMENTS"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from spi.detectors.lstm.encoding import encoded, normalised
from spi.readers.chats import read_chats


def normalise(path: str) -> None:
    start = time.perf_counter()
    normalised(read_chats(Path(path)))
    print(time.perf_counter() - start)


def mlflow_model(path: str, root: str) -> None:
    import mlflow

    from spi.readers.writing import as_given
    from spi.tracking.backend import connect
    from spi.workspace import Workspace

    connect(Workspace.open(root))
    model = mlflow.pyfunc.load_model("models:/spi@champion")
    messages = as_given(read_chats(Path(path))).select("conversation", "author", "text").to_pandas()
    start = time.perf_counter()
    model.predict(messages)
    print(time.perf_counter() - start)


def _sentences(path: str, count: str):
    from spi.settings import read_settings
    from spi.text.vocabulary import Vocabulary
    from spi.workspace import TEMPLATE

    settings, texts = read_settings(TEMPLATE / "params.yaml").lstm, normalised(read_chats(Path(path)))
    vocabulary = Vocabulary.fit(texts, settings.vocabulary.min_count, settings.vocabulary.max_size)
    return encoded(texts, vocabulary)["ids"].head(int(count)), len(vocabulary.words), settings.language_model


def _halves(sentences: pl.Series) -> tuple[pl.Series, pl.Series]:
    held_out = np.arange(len(sentences)) // 200 % 10 == 0
    return sentences.filter(~held_out), sentences.filter(held_out)


def plain_language_model(path: str, count: str) -> None:
    """One epoch of the same LSTM and optimiser, with batches of 20 and a full softmax."""
    import torch
    from torch import nn

    from spi.models.language_model import windows

    sentences, words, settings = _sentences(path, count)
    torch.manual_seed(0)
    embedding, lstm, output = model = nn.ModuleList(
        [
            nn.Embedding(words + 1, settings.units),
            nn.LSTM(settings.units, settings.units, 2),
            nn.Linear(settings.units, words + 1),
        ]
    )
    optimiser = torch.optim.Adam(model.parameters(), 0.003)

    def losses(part):
        state = None
        for window in map(torch.from_numpy, windows(part, settings.model_copy(update={"batch": 20}))):
            hidden, state = lstm(embedding(window[:-1]), state)
            state = [each.detach() for each in state]
            yield nn.functional.cross_entropy(output(hidden).flatten(0, 1), window[1:].flatten())

    training, validation = _halves(sentences)
    start = time.perf_counter()
    for loss in losses(training):
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
    seconds = time.perf_counter() - start
    with torch.inference_mode():
        print(seconds, np.exp(np.mean([loss.item() for loss in losses(validation)])))


def language_model(path: str, count: str, target: str) -> None:
    """The shortest run, in tenths of the text, that reaches the baseline's perplexity."""
    from spi.models.language_model import fit_language_model

    sentences, words, settings = _sentences(path, count)
    training, validation = _halves(sentences)
    tokens = int(training.list.len().sum()) + len(training)
    for tenths in range(5, 31):
        limited = settings.model_copy(update={"epochs": -(-tenths // 10), "max_tokens": tokens * tenths // 10})
        start = time.perf_counter()
        model, _ = fit_language_model(training, validation.head(10), words, limited, 0)
        seconds = time.perf_counter() - start
        if model.perplexity(validation, settings) <= float(target):
            print(seconds)
            return
    print("inf")


def vectors(path: str, count: str, way: str) -> None:
    import torch

    from spi.models.language_model import LanguageModel
    from spi.models.training import bfloat16

    sentences, words, settings = _sentences(path, count)
    model = LanguageModel(words + 1, settings.units).eval()
    start = time.perf_counter()
    if way == "plain":
        with torch.inference_mode():
            for at in range(0, len(sentences), 256):
                batch = [torch.tensor([0, *ids]) for ids in sentences[at : at + 256].to_list()]
                outputs, _ = model.lstm(model.embedding(torch.nn.utils.rnn.pad_sequence(batch)))
                outputs[[len(ids) - 1 for ids in batch], torch.arange(len(batch))].numpy()
    else:
        with bfloat16(way == "training"):
            model.vectorise(sentences)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
