"""A pretrained sentence encoder. It only turns text into vectors, and only during training."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from spi.errors import InputError
from spi.models.fetching import REMEDY
from spi.models.training import DEVICE, bfloat16, by_length
from spi.progress import Progress

# The last layers serve the task that an encoder was trained on. Those before them say more of a line's kind.
DEPTH = 5 / 6

# A batch has about this many tokens.
BATCH = 768

# Words are looked for among this many entries of the vocabulary, which lists the commonest first.
MOST_PIECES = 50_000


class Encoder:
    def __init__(self, folder: Path, longest: int = 128) -> None:
        """Text past `longest` tokens is not read."""
        from transformers import AutoConfig, AutoModel, AutoTokenizer, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        layers = math.ceil(config.num_hidden_layers * DEPTH)
        self.tokenizer, self.longest = AutoTokenizer.from_pretrained(folder, trust_remote_code=False), longest
        self.model, loading_info = AutoModel.from_pretrained(
            folder,
            num_hidden_layers=layers,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        # The library fills these with random values. The pooler is not used.
        random_names = {name for name in loading_info["missing_keys"] if not name.startswith("pooler.")}
        random_names |= {name for name, *_ in loading_info["mismatched_keys"]}
        if random_names:
            raise InputError(
                f"The encoder's weights do not match its config.json: {len(random_names)} are missing or have "
                f"another shape, such as {min(random_names)}. {REMEDY}"
            )
        self.model.to(DEVICE).eval()

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return the mean of each text's token vectors. Shape: (texts, dimensions)."""
        vectors = np.zeros((len(texts), self.model.config.hidden_size), np.float16)
        if not texts:
            return vectors
        tokens = self.tokenizer(list(texts), truncation=True, max_length=self.longest)["input_ids"]
        with Progress(total=len(texts), desc="Encoding", unit=" lines", delay=3) as progress, bfloat16():
            for batch in by_length(np.array([len(each) for each in tokens]), BATCH):
                padded = self.tokenizer.pad({"input_ids": [tokens[at] for at in batch]}, return_tensors="pt")
                states = self.model(**padded.to(DEVICE)).last_hidden_state.float()
                mask = padded["attention_mask"][..., None]
                vectors[batch] = ((states * mask).sum(1) / mask.sum(1)).cpu().numpy()
                progress.update(len(batch))
        return vectors

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """Return the mean of the input embeddings of each word's pieces. Shape: (words, dimensions)."""
        table = self.model.get_input_embeddings().weight.detach().cpu().numpy()
        pieces = self.tokenizer(list(words), add_special_tokens=False)["input_ids"]
        return np.stack([table[each or [0]].mean(0) for each in pieces])

    def known_words(self) -> list[str]:
        """Return the words of the encoder's own vocabulary. They are public, and no one's chat."""
        numbers = range(min(len(self.tokenizer), MOST_PIECES))
        pieces = (piece.strip() for piece in self.tokenizer.batch_decode([[number] for number in numbers]))
        return [piece for piece in pieces if piece.isalpha()]
