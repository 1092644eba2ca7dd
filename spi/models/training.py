"""What the torch models share: the device, batches, and the epoch loop."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from spi.progress import Progress


def select_device() -> torch.device:
    """Return the GPU if a kernel runs on it. `is_available` is true even if the build has no code for it."""
    if torch.cuda.is_available():
        try:
            torch.ones(1, device="cuda").add(1).item()
            return torch.device("cuda")
        except RuntimeError:
            print("This build of torch cannot use the GPU, so the CPU is used.", file=sys.stderr)
    return torch.device("cpu")


DEVICE = select_device()


def bfloat16(training: bool = True) -> torch.autocast:
    """Quicker sums, on processors that have them. Scoring does without, so its results are alike everywhere."""
    return torch.autocast("cpu", enabled=training and bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def by_length(lengths: np.ndarray, steps: int, equal: bool = False) -> Iterator[np.ndarray]:
    """Yield batches of indices, longest first, of about `steps` time steps. `equal` ones need no padding."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        batch = order[start : start + max(1, steps // int(lengths[order[start]]))]
        if equal:
            batch = batch[lengths[batch] == lengths[batch[0]]]
        yield batch
        start += len(batch)


def padded(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return, step by step, the positions of sequences laid end to end. Short ones repeat their last."""
    return starts + np.minimum(np.arange(lengths.max())[:, None], lengths - 1)


def last_states(outputs: Tensor, lengths: np.ndarray) -> Tensor:
    return outputs[torch.from_numpy(lengths - 1), torch.arange(len(lengths))]


def train(
    model: nn.Module,
    epochs: Sequence[Sequence[np.ndarray]],
    loss: Callable[[np.ndarray], Tensor],
    validate: Callable[[], float],
    learning_rate: float,
) -> list[tuple[float, float]]:
    """Keep the weights of the epoch that validates highest; return each epoch's loss and validation."""
    steps = sum(map(len, epochs))
    optimiser = torch.optim.Adam(model.parameters(), learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, 2 * (1 - step / steps)))
    history: list[tuple[float, float]] = []
    with Progress(total=steps, desc=type(model).__name__, unit="batch", delay=2, mininterval=2) as progress:
        for batches in epochs:
            model.train()
            total = 0.0
            for batch in batches:
                optimiser.zero_grad()
                value = loss(batch)
                value.backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                total += value.item()
                progress.update()
            model.eval()
            history.append((total / len(batches), validate()))
            if history[-1][1] >= max(quality for _, quality in history):
                best = copy.deepcopy(model.state_dict())
    model.load_state_dict(best)
    return history


def save_weights(model: nn.Module, path: Path) -> None:
    # On a GPU an LSTM's weights share one buffer, which safetensors refuses.
    save_file({name: weight.cpu().clone() for name, weight in model.state_dict().items()}, path)
