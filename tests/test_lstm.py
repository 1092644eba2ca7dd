from unittest.mock import Mock

import numpy as np
import polars as pl
import torch

from spi.detectors.lstm.conversations import cut
from spi.detectors.lstm.participants import identify
from spi.evaluation.calibration import sigmoid
from spi.models.language_model import LanguageModel
from spi.models.training import select_device


def test_a_sentence_vector_is_the_last_hidden_state():
    model = LanguageModel(10, 8).eval()
    sentences = [[3, 1, 4], [], [5], [3, 1, 4]]
    table, rows = model.vectorise(pl.Series(sentences, dtype=pl.List(pl.Int32)))
    assert len(table) == 3
    for sentence, row in zip(sentences, rows, strict=True):
        _, (hidden, _) = model.cpu().lstm(model.embedding(torch.tensor([0, *sentence])))
        np.testing.assert_allclose(table[row], hidden[-1].detach(), atol=1e-6)


def test_long_conversations_are_cut_into_parts():
    parts = cut(pl.DataFrame({"conversation": ["a"] * 230 + ["b"]}), 100)
    assert parts.select("start", "length").rows() == [(0, 100), (100, 100), (200, 30), (230, 1)]


def test_scores_are_averaged_and_one_participant_takes_the_suspicion():
    rows = [("c", "a", 1.0, 0.0, 0.5), ("c", "b", 0.7, 0.3, 0.5), ("d", "a", 0.6, 0.2, 0.1)]
    traces = pl.DataFrame(rows, ["conversation", "author", "predator", "victim", "suspicion"], orient="row")
    authors = identify(traces).sort("author").select(sigmoid(pl.col("score")).alias("p"), "victim_score")
    np.testing.assert_allclose(authors.to_numpy(), [[0.4, 0.1], [0, 0.3]], atol=1e-9)


def test_training_falls_back_to_the_cpu_if_no_kernel_runs_on_the_gpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=torch.AcceleratorError("no kernel image is available")))
    assert select_device().type == "cpu"
    assert "cannot use the GPU" in capsys.readouterr().err
