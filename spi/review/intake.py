"""From arrival to cases: store what is new, score what changed, and open a case for everyone who is flagged.

Each step is a transaction of its own. After a kill in between, the conversations are still on the backlog.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from spi.readers.spool import Spool
from spi.review import budget
from spi.review.author_scores import CurrentScore, pool_for
from spi.review.findings import add_random_checks, gather
from spi.review.scorebook import Scorebook, as_frame
from spi.review.terms import FLAG, WARNING, is_waiting_check
from spi.review.updating import apply_findings
from spi.review.warnings import new_warnings
from spi.scoring.in_force import with_threshold
from spi.scoring.model import Model
from spi.scoring.scores import Examined, Examiner, examine_here
from spi.store import messages, people, scores, tables
from spi.store.database import Database
from spi.store.ingest import Ingested, ingest_file
from spi.store.messages import Conversations
from spi.store.opening import open_store
from spi.store.thresholds import get_budget
from spi.store.transaction import Store
from spi.workspace import Workspace

# A turn of scoring takes about this many messages, so that live requests can come in between.
TURN = 10_000

# A live request also takes on this many other conversations from the backlog.
EXTRA = 200


class Outcome(NamedTuple):
    """`current_scores` by person, whose case was `opened`, and the channel of each that `warned`."""

    current_scores: dict[int, CurrentScore]
    opened: list[int]
    warned: dict[int, str]


@dataclass(frozen=True)
class Intake:
    """`check_share` is the most that random checks may be of all people.

    A `budget` is in cases a day.
    """

    database: Database
    model: Model
    check_share: float
    budget: float | None = None

    def score_at_once(self, ingested: Ingested) -> Outcome:
        """Score what has just come by the live route, and look for early warnings in it."""
        return self._turn(ingested.changed.union(*ingested.met.values()), ingested=ingested)

    def catch_up(
        self,
        conversations: Collection[int] | None = None,
        examiner: Examiner = examine_here,
        chosen: Collection[str] | None = None,
    ) -> int:
        """Score some conversations, or the whole backlog, and return how many cases that opened.

        All are read before anyone is judged, so that no case rests on a part of them.
        If people are `chosen`, they are put forward in place of those over the threshold.
        """
        number = self._model_number()
        with self.database.reading() as store:
            change = store.last_id("changes")
            due = set(scores.waiting(store, number) if conversations is None else conversations)
            # A budget's threshold rests on everyone's score.
            unread = (
                scores.waiting(store, number)
                if conversations is None or self.budget
                else _around(store, number, due)
            )
            turns = _turns(store, due)
        self._read(unread, change, examiner)
        intake = self._within_budget(judged=False) if chosen is None else self
        opened = sum(len(intake._turn(part, read_up_to=change, chosen=chosen).opened) for part in turns)
        return opened + (intake.apply_threshold() if chosen is None else 0)

    def apply_threshold(self) -> int:
        """Set a budget's threshold if that is due, and open a case for whomever a lower threshold now flags."""
        return self._within_budget(judged=True)._sweep()

    def read_backlog(self) -> None:
        """Score the backlog and judge no one, as a model in shadow does."""
        number = self._model_number()
        with self.database.reading() as store:
            change, unread = store.last_id("changes"), scores.waiting(store, number)
        self._read(unread, change, examine_here)
        with self.database.writing() as store:
            scores.settle(store, number, unread, change)

    def current_scores(self, chosen: Collection[int] | None = None) -> dict[int, CurrentScore]:
        """Score some people, or everyone, on what the model has read."""
        number, found = self._model_number(), dict[int, CurrentScore]()
        with self.database.reading() as store:
            everyone = list(people.all_keys(store)["number"] if chosen is None else chosen)
            for start in range(0, len(everyone), TURN):
                found |= pool_for(store, self.model, number).current_scores(everyone[start : start + TURN])
        return found

    def put_forward(
        self, chosen: Collection[int], origin: str, reported: Collection[int] = (), shadow: str | None = None
    ) -> Outcome:
        """Open a case for some people, whatever their scores, unless they have one.

        It gets the `reported` conversations. `shadow` is the version of a challenger for which it is drawn.
        """
        return self._turn(set(), origins=dict.fromkeys(chosen, origin), reported=reported, shadow=shadow)

    def oldest_waiting(self, count: int) -> set[int]:
        """Return a few conversations from the backlog, if there are any."""
        number = self._model_number()
        with self.database.reading() as store:
            return scores.first_waiting(store, number, count)

    def forget_idle_models(self) -> None:
        with self.database.reading() as store:
            idle = scores.idle_models(store, self.model.identity)
        if idle:
            with self.database.scoring_turn(), self.database.writing() as store:
                scores.forget_models(store, idle)

    def _read(self, conversations: Collection[int], change: int, examiner: Examiner) -> None:
        with self.database.reading() as store:
            parts = _turns(store, conversations)
        for part, examined in zip(
            parts, examiner(self.model, map(self._frame, parts)) if parts else (), strict=True
        ):
            self._keep(part, examined, change)

    def _within_budget(self, judged: bool) -> Intake:
        if not self.budget:
            return self
        with self.database.reading() as store:
            is_due = budget.is_due(store, self.model.identity, self.budget, judged)
        if is_due:
            current_scores = self.current_scores()
            with self.database.reading() as store:
                update = budget.compute_threshold(
                    store, self.model.identity, self.budget, current_scores, judged
                )
            with self.database.writing() as store:
                update.save(store)
        # Another process may have set it since this model was loaded.
        with self.database.reading() as store:
            row = store.row(tables.thresholds, model=self.model.identity)
        return replace(self, model=with_threshold(self.model, row.threshold)) if row else self

    def _sweep(self) -> int:
        """If the threshold has fallen since last time, open a case for everyone over it. Return how many."""
        fact, threshold = f"threshold {self._model_number()}", self.model.card.authors.threshold
        with self.database.reading() as store:
            before = float(store.fact(fact) or (math.inf if self.model.threshold_is_set else threshold))
            if store.fact(fact) == repr(threshold):
                return 0
            with_case = {case.person for case in store.rows(tables.cases) if not is_waiting_check(case)}
        current_scores = self.current_scores() if threshold < before else {}
        flagged = [
            person for person, current in current_scores.items() if current.flagged and person not in with_case
        ]
        opened = sum(
            len(self.put_forward(flagged[at : at + EXTRA], FLAG).opened) for at in range(0, len(flagged), EXTRA)
        )
        with self.database.writing() as store:
            store.set_fact(fact, repr(threshold))
        return opened

    def _turn(
        self,
        conversations: set[int],
        ingested: Ingested | None = None,
        read_up_to: int = -1,
        chosen: Collection[str] | None = None,
        origins: dict[int, str] | None = None,
        reported: Collection[int] = (),
        shadow: str | None = None,
    ) -> Outcome:
        """Judge everyone in some conversations, after reading those that changed later than `read_up_to`."""
        with self.database.scoring_turn():
            with self._scorebook() as book:
                store, change = book.store, book.store.last_id("changes")
                if ingested:
                    conversations = conversations | _also_due(store, book.number, ingested)
                waiting = scores.waiting(store, book.number, conversations)
                if ingested:
                    book.preload(_unchanged_since(ingested, waiting, change))
                unread = [number for number, latest in waiting.items() if latest > read_up_to]
                present = book.replace(unread, book.examine(unread)) if unread else set()
                present |= messages.people_in(store, conversations - set(unread)) | set(origins or ())

                current_scores = book.pool.current_scores_around(present)
                warned = messages.channel_keys(store, new_warnings(book, ingested)) if ingested else {}
                reasons = (
                    _suspects(book, warned, current_scores)
                    | _flagged(store, current_scores, chosen)
                    | (origins or {})
                )
                findings = gather(book, current_scores, reasons, waiting, reported)
                findings = add_random_checks(book, findings, 0 if shadow else self.check_share)
                book.pool.watch([finding.person for finding in findings])
            with self.database.writing() as store:
                book.save(store)
                opened = apply_findings(store, self.model, findings, shadow)
                store.update(tables.conversations, {"warned": True}, id=list(warned))
                scores.settle(store, book.number, waiting, change)
        return Outcome(current_scores, opened, warned)

    def _frame(self, conversations: set[int]) -> pl.DataFrame:
        with self.database.reading() as store:
            return as_frame(messages.load(store, sorted(conversations)))

    def _keep(self, conversations: set[int], examined: Examined, change: int) -> None:
        """Save what was found, but not for a conversation that has changed or been scored in the meantime."""
        with self.database.scoring_turn():
            with self._scorebook() as book:
                current = [
                    number
                    for number, latest in scores.waiting(book.store, book.number, conversations).items()
                    if latest <= change
                ]
                still = pl.col("conversation").is_in(list(map(str, current)))
                book.replace(current, Examined(*(table.filter(still) for table in examined)))
            with self.database.writing() as store:
                book.save(store)

    @contextmanager
    def _scorebook(self) -> Iterator[Scorebook]:
        number = self._model_number()
        with self.database.reading() as store:
            yield Scorebook(store, self.model, number)

    def _model_number(self) -> int:
        with self.database.reading() as store:
            number = scores.model_number(store, self.model.identity)
        if number is None:
            with self.database.writing() as store:
                number = scores.add_model(store, self.model.identity)
        return number


def intake_for(workspace: Workspace, model: Model) -> Intake:
    settings = workspace.settings().review
    return Intake(open_store(workspace), model, settings.sample, get_budget(workspace, settings.budget))


def store_file(database: Database, spool: Spool) -> tuple[int, set[int]]:
    """Store what has been read. Return how many messages were new, and the conversations that it has."""

    def known_near(rows: pl.DataFrame) -> pl.DataFrame:
        with database.reading() as store:
            return messages.known_near(store, rows)

    count, met = 0, set[int]()
    for rows in spool.channels(known_near):
        new, conversations = ingest_file(database, rows, spool.reading.silence)
        count, met = count + new, met | conversations
    return count, met


def _turns(store: Store, conversations: Collection[int]) -> list[set[int]]:
    sizes = {row.id: row.size for row in store.rows(tables.conversations, id=list(conversations))}
    turns, load = list[set[int]](), TURN
    for number in sorted(conversations):
        if load >= TURN:
            turns.append(set())
            load = 0
        turns[-1].add(number)
        load += sizes.get(number, 1)
    return turns


def _around(store: Store, model: int, conversations: set[int]) -> set[int]:
    """Return what is on the backlog of these conversations, and of all that their people's scores rest on."""
    waiting = set(scores.waiting(store, model))
    reach = conversations
    for _ in range(0 if waiting <= conversations else 2):
        reach = reach | messages.conversations_of(store, messages.people_in(store, reach))
    return waiting & reach


def _also_due(store: Store, model: int, ingested: Ingested) -> set[int]:
    """Return a short backlog whole. Of a long one, as under a new champion, return these authors' part."""
    limit = len(ingested.changed) + EXTRA
    if len(waiting := scores.first_waiting(store, model, limit)) < limit:
        return waiting
    present = {message.person for said in ingested.conversations.values() for message in said}
    return set(sorted(scores.waiting(store, model, messages.conversations_of(store, present)))[-EXTRA:])


def _flagged(
    store: Store, current_scores: Mapping[int, CurrentScore], chosen: Collection[str] | None
) -> dict[int, str]:
    if chosen is None:
        return {person: FLAG for person, current in current_scores.items() if current.flagged}
    return {person: FLAG for person in people.numbers_of(store, chosen).values() if person in current_scores}


def _suspects(
    book: Scorebook, warned: Collection[int], current_scores: Mapping[int, CurrentScore]
) -> dict[int, str]:
    """An early warning puts forward the conversation's top author, whatever their score.

    But no one goes under a threshold that was set, or that stands for a budget.
    """
    if book.model.threshold_is_set or not book.model.card.measured:
        return {}
    suspects = {}
    for said in book.messages(warned).values():
        if present := sorted({message.person for message in said} & set(current_scores)):
            suspects[max(present, key=lambda person: current_scores[person].score)] = WARNING
    return suspects


def _unchanged_since(ingested: Ingested, waiting: Mapping[int, int], change: int) -> Conversations:
    """Return the conversations that ingest has read and that need not be read again."""
    loaded = ingested.conversations
    return {number: loaded[number] for number in loaded if ingested.change in (change, waiting.get(number))}
