"""What a case is to show of a person. It is worked out from a snapshot, before the write lock is taken."""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from spi.readers.messages import MAX_PIECE_LENGTH
from spi.review.author_scores import CurrentScore
from spi.review.scorebook import Scorebook, as_frame
from spi.review.terms import CHECK_EVERY, FLAG, RANDOM_CHECK, REPORT, WARNING
from spi.scoring.counterparts import Conversation, Counterpart, Line, addressed
from spi.scoring.model import Model
from spi.scoring.scores import examine_ordered
from spi.store import cases, people, tables
from spi.store.messages import Conversations, Stored

# A new case's score is worked out at this many points in the person's messages,
POINTS = 8
# from their first conversations, up to about this many lines or one piece's length.
HISTORY_LINES = 400


class Seen(NamedTuple):
    """A person's part in one conversation."""

    current: CurrentScore
    lines: list[tuple[Stored, float | None]]
    counterparts: list[Counterpart]
    reported: bool
    signals: list[tuple[int, str, float]]


@dataclass
class Finding:
    """`origin` is why the person is put forward now, if they are.

    `is_new` says that `seen` is for a new case.
    """

    person: int
    current: CurrentScore | None
    origin: str | None
    is_new: bool
    # Whether any of those conversations has changed, and was not just read again by another model.
    changed: bool = False
    seen: dict[int, Seen] = field(default_factory=dict)
    history: list[tuple[int, float]] = field(default_factory=list)


def gather(
    book: Scorebook,
    current_scores: Mapping[int, CurrentScore],
    origins: Mapping[int, str],
    changed: Mapping[int, int],
    reported: Collection[int] = (),
) -> list[Finding]:
    """Return a finding for everyone who is put forward or has a case.

    `changed` is from the backlog, and a case gets the `reported` conversations whatever their scores.
    """
    with_case = {
        case.person for case in book.store.rows(tables.cases, person=list({*current_scores, *origins}))
    }
    newcomers = set(origins) - with_case
    telling = {person: book.pool.telling(person) for person in newcomers}
    wanted = set(reported).union(*telling.values())
    if with_case:
        wanted |= {
            number
            for number, said in book.messages(changed).items()
            if any(message.person in with_case for message in said)
        }
    if unscored := wanted - set(book.line_scores):
        book.examine(unscored)

    findings = {
        person: Finding(person, current_scores.get(person), origins.get(person), person in newcomers)
        for person in with_case | newcomers
    }
    for number, said in book.messages(wanted).items():
        scored = list(zip(said, book.line_scores[number], strict=True))
        lines = [
            Line(each.author, "\n".join(each.wordings), score, each.id, each.to, each.reply_to, each.name)
            for each, score in scored
        ]
        own = defaultdict(list)
        for message, score in scored:
            shown = telling.get(message.person, changed if message.person in with_case else ())
            if number in shown or (number in reported and origins.get(message.person) == REPORT):
                own[message.person, message.author].append((message, score))
        current = book.conversation_scores.get(number, CurrentScore(0, False))
        for (person, key), theirs in own.items():
            findings[person].changed |= bool(changed.get(number))
            findings[person].seen[number] = Seen(
                current,
                theirs,
                addressed(Conversation(lines), key),
                number in reported,
                book.signals_of(number, person),
            )
    for person, points in histories(
        book.model, {person: book.messages(findings[person].seen) for person in newcomers}
    ).items():
        findings[person].history = points
    return sorted(findings.values(), key=lambda each: (-(each.current or (0,))[0], each.person))


def add_random_checks(book: Scorebook, findings: list[Finding], share: float) -> list[Finding]:
    """Return `findings` with the random checks that are due, shuffled so that case ids do not reveal those.

    Args:
        share: The largest share of all people that may be drawn.
    """
    checks = _draw_random_checks(book, findings, share)
    return random.sample([*findings, *checks], len(findings) + len(checks)) if checks else findings


def _count_due_checks(book: Scorebook, new_flag_count: int) -> int:
    """Return how many checks to draw now, so that they make one case in ten. Reports call for none."""
    origin_counts = cases.counts_by(book.store, "origin")
    check_count = origin_counts.get(RANDOM_CHECK, 0) - len(cases.drawn_for_shadows(book.store))
    flag_count = origin_counts.get(FLAG, 0) + origin_counts.get(WARNING, 0) + new_flag_count
    flags_per_check = CHECK_EVERY - 1
    deficit = flag_count // flags_per_check - check_count
    # If flags open a few at a time, a check waits at random. Otherwise every tenth case id would be a check.
    return sum(random.random() < new_flag_count / flags_per_check for _ in range(deficit))


def _draw_random_checks(book: Scorebook, findings: list[Finding], share: float) -> list[Finding]:
    """Draw unflagged people who are not likely victims.

    The lot goes by a hash of each person's id, so everyone has the same chance, however much they write.
    """
    new_flag_count = sum(finding.is_new and finding.origin in (FLAG, WARNING) for finding in findings)
    if not (share and new_flag_count and (check_count := _count_due_checks(book, new_flag_count))):
        return []
    protected = {
        each.person for finding in findings for seen in finding.seen.values() for each in seen.counterparts
    }
    excluded = {finding.person for finding in findings} | set(people.numbers_of(book.store, protected).values())
    drawn: dict[int, CurrentScore] = {}
    after = ""
    while len(drawn) < check_count and (
        candidates := people.next_by_lot(book.store, after, 2 * check_count + 10)
    ):
        after = candidates[-1].digest
        eligible = [row.id for row in candidates if _lot(row.digest) < share and row.id not in excluded]
        current_scores = book.pool.current_scores(eligible)
        drawn |= {
            person: current_scores[person]
            for person in eligible
            if not current_scores.get(person, CurrentScore(1, True)).flagged
        }
        if _lot(after) >= share:
            break
    chosen = dict(list(drawn.items())[:check_count])
    return gather(book, chosen, dict.fromkeys(chosen, RANDOM_CHECK), {}) if chosen else []


def histories(model: Model, conversations: Mapping[int, Conversations]) -> dict[int, list[tuple[int, float]]]:
    """Score each person as if they had stopped after some of their messages, for several such numbers."""
    trials: list[tuple[int, int, str]] = []
    copies: Conversations = {}
    trial_of_copy = []
    for person, theirs in conversations.items():
        said = _earliest(theirs)
        own = [at for at, message in enumerate(said) if message.person == person]
        for stop in (
            sorted({max(1, len(own) * step // POINTS) for step in range(POINTS)} - {len(own)}) if own else ()
        ):
            so_far = defaultdict(list)
            for message in said[: own[stop]]:
                so_far[message.conversation].append(message)
            for part in so_far.values():
                copies[len(copies)] = part
                trial_of_copy.append(len(trials))
            trials.append((person, stop, said[own[0]].author))
    if not trials:
        return {}
    # Each trial is a source of its own, so that its people are no one else.
    trial = pl.lit(pl.Series(trial_of_copy)).gather(pl.col("conversation").cast(pl.Int64)).cast(pl.String)
    traces = examine_ordered(model, as_frame(copies).with_columns(author=trial + "~" + pl.col("author"))).traces
    scores = dict(model.card.authors.apply(model.detector.pool(traces)).select("author", "score").rows())
    points = defaultdict(list)
    for number, (person, stop, key) in enumerate(trials):
        if (score := scores.get(f"{number}~{key}")) is not None:
            points[person].append((stop, score))
    return points


def provenance(model: Model) -> dict[str, Any]:
    card = model.card
    facts = {"version": model.version, "detector": card.detector, "id": model.identity, **model.caveats}
    return facts | {"data_hash": card.data_hash, "code": card.code, "threshold": card.authors.threshold}


def in_order_of_time(conversations: Conversations) -> Conversations:
    """By their first dates or, without dates, as they arrived."""

    def start(number: int) -> tuple[str, int]:
        return next((str(message.time) for message in conversations[number] if message.dated), ""), number

    return {number: conversations[number] for number in sorted(conversations, key=start)}


def _lot(digest: str) -> float:
    """Turn the hash of a person's id into a number from 0 to 1."""
    return int(digest[:8], 16) / 16**8


def _earliest(conversations: Conversations) -> list[Stored]:
    earliest: list[Stored] = []
    total_length = 0
    for messages in in_order_of_time(conversations).values():
        if len(earliest) >= HISTORY_LINES or total_length >= MAX_PIECE_LENGTH:
            break
        earliest += messages
        total_length += sum(len(message.text) for message in messages)
    return earliest
