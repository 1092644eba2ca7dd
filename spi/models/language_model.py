"""A two-layer LSTM language model, used only for its sentence vectors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from spi.models.training import DEVICE, bfloat16, by_length, last_states, padded, train
from spi.progress import Progress
from spi.settings import LanguageModelSettings
from spi.text.vocabulary import START

State = tuple[Tensor, ...] | None

# Sentences stay with their neighbours, in runs of this many, when only some are used.
RUN = 50


class Vectors(NamedTuple):
    """Sentence `i` has the vector `table[rows[i]]`; equal sentences share a row."""

    table: np.ndarray
    rows: np.ndarray


class LanguageModel(nn.Module):
    def __init__(self, size: int, units: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(size, units)
        self.lstm = nn.LSTM(units, units, num_layers=2)
        # Most text is the first few hundred words, so the softmax rarely visits the rest.
        cutoffs = [cutoff for cutoff in (500, 3000) if cutoff < size] or [size - 1]
        self.softmax = nn.AdaptiveLogSoftmaxWithLoss(units, size, cutoffs, div_value=2)
        self.to(DEVICE)

    def forward(self, window: np.ndarray, state: State) -> tuple[Tensor, State]:
        """Return the loss of predicting each row of `window` from those before, and the state after."""
        ids = torch.from_numpy(window).to(DEVICE)
        with bfloat16(self.training):
            outputs, after = self.lstm(self.embedding(ids[:-1]), state)
        loss = self.softmax(outputs.float().flatten(0, 1), ids[1:].flatten()).loss
        return loss, tuple(part.detach() for part in after)

    @torch.inference_mode()
    def perplexity(self, sentences: pl.Series, settings: LanguageModelSettings) -> float:
        state, losses, parts = None, [], windows(sentences, settings)
        for window in parts:
            loss, state = self(window, state)
            losses.append(loss.item())
        return float(np.exp(np.average(losses, weights=[len(window) - 1 for window in parts])))

    @torch.inference_mode()
    def vectorise(self, sentences: pl.Series, whole: bool = False) -> Vectors:
        """Return the last hidden state of each list of ids: the top output, or the `whole` of both layers."""
        table = sentences.to_frame("ids")
        distinct = table.unique(maintain_order=True).with_row_index("row")
        lengths = distinct["ids"].list.len().to_numpy().astype(np.int64) + 1
        starts, ids = lengths.cumsum() - lengths, _stream(distinct["ids"])
        vectors = np.empty((len(distinct), self.lstm.hidden_size * (4 if whole else 1)), np.float32)
        batches = list(by_length(lengths, 4096, equal=whole))
        for batch in Progress(batches, "Sentence vectors", delay=15, mininterval=2, leave=False):
            inputs = torch.from_numpy(ids[padded(starts[batch], lengths[batch])]).to(DEVICE)
            outputs, (hidden, cells) = self.lstm(self.embedding(inputs))
            last = torch.cat([*hidden, *cells], 1) if whole else last_states(outputs, lengths[batch])
            vectors[batch] = last.float().cpu().numpy()
        return Vectors(vectors, table.join(distinct, on="ids", maintain_order="left")["row"].to_numpy())

    @torch.no_grad()
    def start_from(self, topics: np.ndarray) -> None:
        """Begin with the words' `topics` in their embeddings, and with cells that are slow to forget them."""
        units = self.lstm.hidden_size
        self.embedding.weight.mul_(0.2)[:, : topics.shape[1]] = 5 * torch.from_numpy(topics)
        for layer in range(2):
            self.lstm.get_parameter(f"bias_ih_l{layer}")[units : 2 * units] += 2

    @classmethod
    def load(cls, path: Path) -> LanguageModel:
        weights = load_file(path)
        model = cls(*weights["embedding.weight"].shape)
        model.load_state_dict(weights)
        return model.eval()


def fit_language_model(
    training: pl.Series,
    validation: pl.Series,
    words: int,
    settings: LanguageModelSettings,
    seed: int,
    topics: np.ndarray | None = None,
) -> tuple[LanguageModel, pl.DataFrame]:
    """Train on lists of ids; return the best epoch's model and the perplexity of each epoch."""
    torch.manual_seed(seed)
    model = LanguageModel(words + 1, settings.units)
    if topics is not None:
        model.start_from(topics)
    validation = _share(validation, settings.model_copy(update={"max_tokens": settings.max_tokens // 4}), 0)
    state: State = None

    def loss(window: np.ndarray) -> Tensor:
        nonlocal state
        value, state = model(window, state)
        return value

    history = train(
        model,
        [windows(_share(training, settings, epoch), settings) for epoch in range(settings.epochs)],
        loss,
        lambda: -model.perplexity(validation, settings),
        settings.learning_rate,
    )
    rows = [(epoch, np.exp(loss), -held) for epoch, (loss, held) in enumerate(history, 1)]
    return model, pl.DataFrame(rows, ["epoch", "train_perplexity", "validation_perplexity"], orient="row")


def _share(sentences: pl.Series, settings: LanguageModelSettings, epoch: int) -> pl.Series:
    """Return an epoch's part of the text: all of it, or runs of sentences drawn at random to fit the limit."""
    share = settings.max_tokens / settings.epochs / max(1, int((sentences.list.len() + 1).sum()))
    runs = np.arange(len(sentences)) // RUN
    places = np.random.default_rng(0).permutation(count := len(sentences) // RUN + 1) / count
    return sentences.filter((places[runs] - epoch * share) % 1 < max(share, 1.5 / count))


def _stream(sentences: pl.Series) -> np.ndarray:
    """Lay the sentences end to end, each after the start id."""
    opened = sentences.to_frame("ids").select(pl.concat_list(pl.lit(START, pl.Int32), "ids").explode())
    return opened.to_series().to_numpy().astype(np.int64)


def windows(sentences: pl.Series, settings: LanguageModelSettings) -> list[np.ndarray]:
    """Cut the text into parallel columns, and those into windows that overlap by one step."""
    ids = np.append(_stream(sentences), [START, START])
    width = max(1, min(settings.batch, len(ids) // settings.steps))
    columns = ids[: len(ids) // width * width].reshape(width, -1).T
    return [columns[at : at + settings.steps + 1].copy() for at in range(0, len(columns) - 1, settings.steps)]
