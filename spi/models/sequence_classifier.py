"""Two LSTM layers and a sigmoid over a sequence of sentence vectors."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from spi.models.language_model import Vectors
from spi.models.training import DEVICE, bfloat16, by_length, last_states, padded, train
from spi.settings import ClassifierSettings


class Sequences(NamedTuple):
    """Runs of consecutive sentences."""

    vectors: Vectors
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, vectors: Vectors, spans: pl.DataFrame) -> Sequences:
        return cls(vectors, *spans.select("start", "length").cast(pl.Int64).to_numpy().T)


class SequenceClassifier(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.dropout = nn.Dropout(0.3)
        self.lstm = nn.LSTM(inputs, units, num_layers=2)
        self.output = nn.Linear(units, 1)
        self.to(DEVICE)

    def forward(self, sequences: Sequences, batch: np.ndarray) -> Tensor:
        vectors, lengths = sequences.vectors, sequences.lengths[batch]
        inputs = torch.from_numpy(vectors.table[vectors.rows[padded(sequences.starts[batch], lengths)]])
        with bfloat16(self.training):
            outputs, _ = self.lstm(self.dropout((inputs.to(DEVICE) - self.mean) / self.scale))
        return self.output(self.dropout(last_states(outputs, lengths).float())).squeeze(1)

    @torch.inference_mode()
    def predict(self, sequences: Sequences) -> np.ndarray:
        scores = np.empty(len(sequences.lengths))
        for batch in by_length(sequences.lengths, 4096):
            scores[batch] = self(sequences, batch).double().sigmoid().cpu().numpy()
        return scores

    @classmethod
    def load(cls, path: Path) -> SequenceClassifier:
        weights = load_file(path)
        model = cls(len(weights["mean"]), weights["output.weight"].shape[1])
        model.load_state_dict(weights)
        return model.eval()


def fit_classifier(
    sequences: Sequences,
    positive: np.ndarray,
    validate: Callable[[SequenceClassifier], float],
    settings: ClassifierSettings,
    seed: int,
    copies: int = 2,
) -> tuple[SequenceClassifier, list[tuple[float, float]]]:
    """Return the best epoch's model, and each epoch's loss and validation.

    An epoch has some `copies` of each positive, since they may be rare, and a sample of the negatives.
    """
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    table = torch.from_numpy(sequences.vectors.table[sequences.vectors.rows[sequences.starts]])
    model = SequenceClassifier(table.shape[1], settings.units)
    model.mean.copy_(table.mean(0))
    model.scale.copy_(table.std(0) + 1e-3)
    targets = torch.tensor(positive, dtype=torch.float32, device=DEVICE)

    def epoch() -> list[np.ndarray]:
        negatives = random.permutation(np.flatnonzero(~positive))[: settings.negatives]
        drawn = random.permutation(np.concatenate([np.flatnonzero(positive).repeat(copies), negatives]))
        drawn = drawn[np.argsort(sequences.lengths[drawn], kind="stable")]
        return [drawn[at : at + 32] for at in random.permutation(np.arange(0, len(drawn), 32))]

    def loss(batch: np.ndarray) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(model(sequences, batch), targets[batch])

    epochs = [epoch() for _ in range(settings.epochs)]
    return model, train(model, epochs, loss, lambda: validate(model), settings.learning_rate)
