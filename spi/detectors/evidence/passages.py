"""How the `evidence` detector groups lines, and weighs their terms.

A conversation is cut into passages. A contribution is all the lines of one author in one passage.
"""

from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack

from spi.text.terms import binary, grouping, numbered

# The power of its norm that a row of terms is divided by. A half keeps some of the weight of length.
HALF, FULL = 0.5, 1.0

# A passage's lines are counted by powers of two, and its people as one, two or more.
LENGTH_CLASSES, GROUP_CLASSES = 8, 3


class Layout:
    """Conversations cut into passages of about equal length, none over `passage_size` lines.

    contributions: `conversation`, `author`, and `part`, the passage's number within its conversation.
    contribution_of_line, passage_of_contribution: row numbers. Shapes: (lines,) and (contributions,).
    by_contribution, by_passage: these add rows up. Shapes: (contributions, lines), (passages, contributions).
    """

    def __init__(self, messages: pl.DataFrame, passage_size: int) -> None:
        conversation = messages["conversation"].rle_id().to_numpy().astype(np.int64)
        position = np.arange(len(conversation)) - np.searchsorted(conversation, conversation)
        length = np.bincount(conversation)[conversation]
        passage_count = np.ceil(length / passage_size).astype(np.int64)
        part = position * passage_count // length
        starts_passage = (position == 0) | (part != np.roll(part, 1))
        passage = starts_passage.cumsum() - 1

        passage_and_author = passage * len(messages) + numbered(messages["author"])
        _, first_line, self.contribution_of_line = np.unique(passage_and_author, True, True)
        self.contributions = messages.select("conversation", "author", part=part)[first_line]
        self.passage_of_contribution = passage[first_line]
        self.by_contribution = grouping(self.contribution_of_line)
        self.by_passage = grouping(self.passage_of_contribution)
        self.opens_and_closes = self.by_contribution @ np.stack([position == 0, position == length - 1], axis=1)

    def passage_shape(self) -> np.ndarray:
        """One-hot classes of each passage's length and of its number of people. Shape: (passages, classes)."""
        people = np.bincount(self.passage_of_contribution)
        lines = self.by_passage @ np.bincount(self.contribution_of_line)
        length_class = np.log2(lines).clip(max=LENGTH_CLASSES - 1).astype(int)
        group_class = LENGTH_CLASSES + people.clip(max=GROUP_CLASSES) - 1
        one_hot = np.eye(LENGTH_CLASSES + GROUP_CLASSES, dtype=np.float32)
        return one_hot[length_class] + one_hot[group_class]

    def contribution_shape(self) -> np.ndarray:
        """Whether each opens its conversation, whether it closes it, and its share of the passage less a half.

        Shape: (contributions, 3).
        """
        lines = np.bincount(self.contribution_of_line)
        share = lines / (self.by_passage @ lines)[self.passage_of_contribution]
        return np.column_stack([self.opens_and_closes, share - 0.5]).astype(np.float32)

    def of_others(self, values: Any) -> Any:
        """Give each contribution the mean of the others' rows in its passage. Shape: (contributions, any)."""
        passage = self.passage_of_contribution
        others = (np.bincount(passage) - 1).clip(1)[passage]
        others_total = (self.by_passage @ values)[passage] - values
        return others_total * (1 / others[:, None]).astype(np.float32)


def weighted(terms: csr_array, idf: np.ndarray, power: float) -> csr_array:
    """Binary TF-IDF: x = idf / sqrt(1 + sum(idf**2))**power, over a row's terms. Shape: (rows, terms)."""
    present = binary(terms)
    norms = (present @ idf**2 + 1) ** (power / 2)
    present.data *= idf[present.indices] / np.repeat(norms, np.diff(present.indptr))
    return present


def beside(*blocks: csr_array | np.ndarray) -> csr_array:
    return hstack([csr_array(block) for block in blocks], format="csr")
