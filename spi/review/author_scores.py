"""Scoring people on the stored traces of all their conversations, with or without a summary of each.

A pool reads from a snapshot of the store, and keeps what it changes until `save`.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from spi.detectors.protocol import Summariser
from spi.readers.messages import SCHEMA
from spi.scoring.model import Model
from spi.store import messages, scores, tables
from spi.store.people import keys_of
from spi.store.transaction import Store

# A new case has this many of the person's latest conversations, besides their most telling.
LATEST = 30


class CurrentScore(NamedTuple):
    score: float
    flagged: bool


def pool_for(store: Store, model: Model, number: int) -> TracePool:
    """`number` is the model's in the store."""
    if summariser := getattr(model.detector, "summariser", None):
        return SummaryPool(store, model, number, summariser)
    return TracePool(store, model, number)


class TracePool:
    """Pools every trace that a score could rest on, so its cost grows with a person's history.

    In the traces that it takes and gives, conversations and authors are numbers.
    """

    def __init__(self, store: Store, model: Model, number: int) -> None:
        self.store, self.model, self.number = store, model, number
        self._packed: dict[int, bytes] = {}

    def replace(self, conversations: Collection[int], traces: pl.DataFrame) -> set[int]:
        """Take new traces, in order of conversation, in place of the old. Return whom that concerns."""
        removed = self.unpacked(self.packed(conversations))
        self._packed |= dict.fromkeys(conversations, b"") | scores.pack(traces, "conversation")
        return {*removed["author"], *traces["author"]}

    def packed(self, conversations: Collection[int]) -> list[bytes]:
        """Return each conversation's traces as the store keeps them."""
        missing = [number for number in conversations if number not in self._packed]
        self._packed |= dict.fromkeys(missing, b"") | scores.traces_of(self.store, self.number, missing)
        return [self._packed[number] for number in conversations]

    def unpacked(self, packed: Iterable[bytes]) -> pl.DataFrame:
        return scores.unpack(packed, _no_traces(self.model))

    def current_scores(self, people: Collection[int]) -> dict[int, CurrentScore]:
        """Score people on all that they have written. Those with nothing readable are left out."""
        conversations = messages.conversations_of(self.store, self._with_company(people))
        if (traces := self.unpacked(self.packed(sorted(conversations)))).is_empty():
            return {}
        keys = keys_of(self.store, set(traces["author"]))
        named = pl.col("author").replace_strict(keys, default=None, return_dtype=pl.String)
        traces = traces.with_columns(named, pl.col("conversation").cast(pl.String)).drop_nulls("author")
        pooled = self.model.card.authors.apply(self.model.detector.pool(traces)).drop_nulls("score")
        found = {key: CurrentScore(*rest) for key, *rest in pooled.select("author", "score", "flagged").rows()}
        return {person: found[keys[person]] for person in people if keys.get(person) in found}

    def current_scores_around(self, people: Collection[int]) -> dict[int, CurrentScore]:
        """The same for people whose traces have changed, and for others whose flag or case that may change."""
        return self.current_scores(self._with_company(people))

    def telling(self, person: int) -> set[int]:
        """Return the conversations that a new case is to show: those that the person's score rests on."""
        return messages.conversations_of(self.store, [person])

    def watch(self, people: Collection[int]) -> None:
        """Have these people scored again when others change their score, however low it is. They have cases."""

    def save(self, store: Store) -> None:
        """Write whatever is kept besides the traces."""

    def _with_company(self, people: Collection[int]) -> set[int]:
        """A score may also depend on how a person's counterparts behave elsewhere."""
        if getattr(self.model.detector, "pools_alone", False):
            return set(people)
        return {*people, *messages.people_in(self.store, messages.conversations_of(self.store, people))}


class SummaryPool(TracePool):
    """Pools from a bounded summary of each person."""

    def __init__(self, store: Store, model: Model, number: int, summariser: Summariser) -> None:
        super().__init__(store, model, number)
        self.summariser = summariser
        self._summaries: dict[int, bytes] = {}
        self._unsaved: set[int] = set()
        # By person: their influence on others, their decisive conversation, and that again if it is watched.
        self._influence: dict[int, float | None] = {}
        self._decisive: dict[int, int] = {}
        self._watched: dict[int, int | None] = {}

    def replace(self, conversations: Collection[int], traces: pl.DataFrame) -> set[int]:
        removed, added = self._records(self.packed(conversations)), self.summariser.records(traces)
        people = {*removed["author"].tolist(), *added["author"].tolist()}
        after = self.summariser.summarise(self._summaries_of(people), removed, added)
        self._packed |= dict.fromkeys(conversations, b"") | scores.split(added, "conversation")
        self._summaries |= dict.fromkeys(people, b"") | scores.split(after, "author")
        self._unsaved |= people
        self._summarise_afresh(set(self.summariser.incomplete(after).tolist()))
        return people

    def unpacked(self, packed: Iterable[bytes]) -> pl.DataFrame:
        return self.summariser.traces(self._records(packed))

    def current_scores(self, people: Collection[int]) -> dict[int, CurrentScore]:
        if not len(own := self._summaries_of(people)):
            return {}
        decisive = self.summariser.decisive(own)
        beside = self.summariser.beside(
            decisive, self._records(self.packed(set(decisive["conversation"].tolist())))
        )
        outlook = self.summariser.pool(self._summaries_of({*people, *beside["author"].tolist()}), beside)
        decision, found = self.model.card.authors, {}
        calibrated = outlook._replace(
            score=decision.probability(outlook.score), ceiling=decision.probability(outlook.ceiling)
        )
        wanted = np.isin(outlook.author, list(people))
        for person, score, conversation, influence, ceiling in zip(
            *(each[wanted].tolist() for each in calibrated), strict=True
        ):
            found[person], self._decisive[person] = (
                CurrentScore(score, score >= decision.threshold),
                conversation,
            )
            self._note(person, influence, conversation if ceiling >= decision.threshold else None)
        return found

    def current_scores_around(self, people: Collection[int]) -> dict[int, CurrentScore]:
        self._summaries_of(people)
        before, found = dict(self._influence), self.current_scores(people)
        influential = [
            each for each in people if each not in found or before.get(each) != self._influence[each]
        ]
        return found | self.current_scores(scores.watching(self.store, self.number, influential) - set(people))

    def telling(self, person: int) -> set[int]:
        """Of a long history, those in the summary and the latest."""
        every = super().telling(person)
        in_summary = every & set(self._summaries_of([person])["conversation"].tolist())
        return in_summary | set(sorted(every)[-LATEST:])

    def watch(self, people: Collection[int]) -> None:
        for person in set(people) & set(self._decisive):
            self._note(person, self._influence[person], self._decisive[person])

    def save(self, store: Store) -> None:
        store.delete(tables.summaries, model=self.number, person=self._unsaved)
        rows = (
            (
                self.number,
                person,
                self._summaries[person],
                self._influence.get(person),
                self._watched.get(person),
            )
            for person in sorted(self._unsaved)
            if self._summaries[person]
        )
        store.add_tuples(tables.summaries, rows)

    def _note(self, person: int, influence: float | None, watched: int | None) -> None:
        if (influence, watched) != (self._influence.get(person), self._watched.get(person)):
            self._influence[person], self._watched[person] = influence, watched
            self._unsaved.add(person)

    def _summaries_of(self, people: Collection[int]) -> np.ndarray:
        """Someone without a summary is new, or lost it to an erasure. Theirs is made from their traces."""
        if missing := {person for person in people if person not in self._summaries}:
            for _, person, summary, influence, watched in self.store.rows(
                tables.summaries, model=self.number, person=missing
            ):
                self._summaries[person], self._influence[person], self._watched[person] = (
                    summary,
                    influence,
                    watched,
                )
            self._summarise_afresh({person for person in missing if person not in self._summaries})
        return self._records(self._summaries[person] for person in people)

    def _summarise_afresh(self, people: set[int]) -> None:
        conversations = sorted(messages.conversations_of(self.store, people))
        summaries = nothing = self._records([])
        for start in range(0, len(conversations), 5000):
            traces = self._records(self.packed(conversations[start : start + 5000]))
            if len(theirs := traces[np.isin(traces["author"], list(people))]):
                summaries = self.summariser.summarise(summaries, nothing, theirs)
        self._summaries |= dict.fromkeys(people, b"") | scores.split(summaries, "author")
        self._unsaved |= people

    def _records(self, packed: Iterable[bytes]) -> np.ndarray:
        return np.frombuffer(b"".join(packed), self.summariser.record)


_columns: dict[str, pl.DataFrame] = {}


def _no_traces(model: Model) -> pl.DataFrame:
    """A detector declares its traces' columns only by its results, so it is shown one line, once."""
    if model.identity not in _columns:
        line = pl.DataFrame([("0", 0, "chat:a", None, "hello")], SCHEMA, orient="row")
        traces = model.detector.score(line).traces.clear()
        _columns[model.identity] = traces.cast({"conversation": pl.Int64, "author": pl.Int64})
    return _columns[model.identity]
