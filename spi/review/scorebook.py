"""One model's scores of the stored messages, during one turn at bringing them up to date.

A scorebook reads from a snapshot of the store and changes only its own copy. `save` then writes all at once,
so nothing is scored while the write lock is held.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from spi.detectors.signals.student import SHOWN
from spi.readers.messages import SCHEMA
from spi.review.author_scores import CurrentScore, pool_for
from spi.scoring.model import Model
from spi.scoring.scores import IS_SEGMENTED, Examined, examine_ordered, signal_scores, tallied
from spi.store import messages, scores, tables
from spi.store.messages import Conversations
from spi.store.transaction import Store


def as_frame(conversations: Conversations) -> pl.DataFrame:
    """Lay out conversations for a detector. Each is keyed by its number, and each line has its `person`."""
    said = [message for each in conversations.values() for message in each]
    columns: dict[str, Any] = {
        "conversation": [key for number, each in conversations.items() for key in [str(number)] * len(each)],
        "line": [message.position for message in said],
        "author": [message.author for message in said],
        "time": [message.time for message in said],
        "text": [message.text for message in said],
        "person": [message.person for message in said],
    }
    frame = pl.DataFrame(columns, {**SCHEMA, "person": pl.Int64}).with_columns(pl.lit(True).alias(IS_SEGMENTED))
    if any(message.edits for message in said):
        return frame.with_columns(
            edits=pl.Series([message.edits for message in said], dtype=pl.List(pl.String))
        )
    return frame


class Scorebook:
    def __init__(self, store: Store, model: Model, number: int) -> None:
        """`number` is the model's in the store."""
        self.store, self.model, self.number = store, model, number
        self.pool = pool_for(store, model, number)
        self.line_scores: dict[int, list[float | None]] = {}
        self._signal_scores: dict[int, np.ndarray] = {}
        self.conversation_scores: dict[int, CurrentScore] = {}
        self._loaded: Conversations = {}
        self._unsaved: dict[int, tuple[Any, ...]] = {}

    def preload(self, conversations: Conversations) -> None:
        """Take conversations that the caller has already read, as they stand in the snapshot."""
        self._loaded |= conversations

    def messages(self, conversations: Collection[int]) -> Conversations:
        self._loaded |= messages.load(
            self.store, [number for number in conversations if number not in self._loaded]
        )
        return {number: self._loaded[number] for number in sorted(conversations)}

    def examine(self, conversations: Collection[int]) -> Examined:
        """Score some conversations, and keep their `line_scores` and `conversation_scores` at hand."""
        loaded = self.messages(conversations)
        examined = examine_ordered(self.model, as_frame(loaded))
        line_scores, start = examined.lines["score"].to_list(), 0
        by_signal = signal_scores(examined.lines).to_numpy()
        for number, said in loaded.items():
            self._signal_scores[number] = by_signal[start : start + len(said)]
            self.line_scores[number], start = line_scores[start : start + len(said)], start + len(said)
        decision, (keys, odds) = (
            self.model.card.conversations,
            examined.conversations.select("conversation", "score"),
        )
        for key, score in zip(keys.to_list(), decision.probability(odds.to_numpy()).tolist(), strict=True):
            self.conversation_scores[int(key)] = CurrentScore(score, score >= decision.threshold)
        return examined

    def signals_of(self, conversation: int, person: int) -> list[tuple[int, str, float]]:
        """Return the message, name and score of each signal that someone shows in an examined conversation."""
        if not self.model.signals:
            return []
        scores, said = self._signal_scores[conversation], self._loaded[conversation]
        return [
            (said[line].key, self.model.signals.names[signal], float(scores[line, signal]))
            for line, signal in np.argwhere(scores >= SHOWN)
            if said[line].person == person
        ]

    def replace(self, conversations: Collection[int], examined: Examined) -> set[int]:
        """Take what was found in some conversations in place of what was before. Return whom that concerns."""
        numbers = dict(zip(examined.lines["author"].to_list(), examined.lines["person"].to_list(), strict=True))
        traces, tallies = (_numbered(table, numbers) for table in (examined.traces, tallied(examined.lines)))
        people = self.pool.replace(conversations, traces)
        odds, counts = (
            dict(examined.conversations.select("conversation", "score").rows()),
            scores.pack_tallies(tallies),
        )
        for number, packed in zip(conversations, self.pool.packed(conversations), strict=True):
            self._unsaved[number] = (odds.get(str(number)), packed, counts.get(number))
        return people

    def save(self, store: Store) -> None:
        store.delete(tables.scores, model=self.number, conversation=list(self._unsaved))
        rows = ((self.number, number, *found) for number, found in self._unsaved.items() if found[-1])
        store.add_tuples(tables.scores, rows)
        self.pool.save(store)


def _numbered(table: pl.DataFrame, people: dict[str, int]) -> pl.DataFrame:
    """Give a table numbers for its conversations and authors, and put it in order of conversation."""
    authors = pl.Series("author", [people[key] for key in table["author"].to_list()], pl.Int64)
    conversations = table["conversation"].cast(pl.Int64)
    return table.with_columns(conversations, authors)[conversations.arg_sort()]
