"""Who a flagged author was talking to, and so may need protection."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from spi.scoring.scores import Scores

# How a counterpart is known, surest first. The last is only a guess.
RECIPIENT, ALONE, REPLY, MENTION, GUESS = BASES = ("recipient", "only other", "reply", "mention", "turn-taking")

# An author's telling lines are their top few, and any that score at least half as high as their worst.
TOP_LINES = 3

# At most this many people are guessed at in one conversation.
GUESSES = 3


class Line(NamedTuple):
    author: str
    text: str
    score: float | None
    id: str | None = None
    to: str | None = None
    reply_to: str | None = None
    name: str | None = None


class Counterpart(NamedTuple):
    """`weight` adds up the scores of the lines that point to them."""

    person: str
    basis: str
    weight: float

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the likeliest first: by weight, but guesses last."""
        return self.basis == GUESS, -self.weight


class Conversation:
    """A conversation's lines, indexed once for all of its flagged authors."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines, self.mentions = lines, _Mentions(lines)
        self.authors_by_id = {line.id: line.author for line in lines if line.id}
        self.places_of: dict[str, list[int]] = {}
        for at, line in enumerate(lines):
            self.places_of.setdefault(line.author, []).append(at)


def addressed(conversation: Conversation, author: str) -> list[Counterpart]:
    """Return whom an author's telling lines in one conversation were meant for, likeliest first."""
    lines, authors_by_id = conversation.lines, conversation.authors_by_id
    if not (own := sorted(conversation.places_of.get(author, ()), key=lambda at: -(lines[at].score or 0))):
        return []
    bar = (lines[own[0]].score or 0) / 2
    telling = [at for rank, at in enumerate(own) if rank < TOP_LINES or (lines[at].score or 0) >= bar]
    others = conversation.places_of.keys() - {author}

    weights, bases, unclear = Counter[str](), defaultdict(set), []
    for at in telling:
        line = lines[at]
        if line.to:
            found, basis = {line.to}, RECIPIENT
        elif len(others) == 1:
            found, basis = others, ALONE
        elif authors_by_id.get(line.reply_to or "") in others:
            found, basis = {authors_by_id[line.reply_to or ""]}, REPLY
        else:
            found, basis = conversation.mentions.by(line.text) - {author}, MENTION
        for person in found - {author}:
            weights[person] += line.score or 0  # type: ignore[assignment]
            bases[person].add(basis)
        unclear += [] if found else [at]
    known = [Counterpart(person, min(bases[person], key=BASES.index), weights[person]) for person in weights]
    # Guess only if most of the weight points to no one.
    if sum(lines[at].score or 0 for at in unclear) >= sum(weights.values()):
        known += [guess for guess in _neighbours(lines, unclear) if guess.person not in weights]
    return sorted(known, key=lambda each: (each.rank, each.person))


def counterparts(scores: Scores) -> pl.DataFrame:
    """Return the `COUNTERPARTS`, each author's likeliest first.

    Only flagged conversations count, and each author's worst.
    """
    flagged = scores.authors.filter("flagged").select("author")
    participants = (
        scores.lines.join(flagged, on="author", how="semi")
        .select("conversation", "author")
        .unique()
        .join(scores.conversations, on="conversation")
        .filter(pl.col("flagged") | (pl.col("score") == pl.col("score").max().over("author")))
    )
    lines = by_conversation(
        scores.lines.join(participants, on="conversation", how="semi", maintain_order="left")
    )
    found: dict[str, list[Counterpart]] = defaultdict(list)
    for conversation, author in participants.select("conversation", "author").rows():
        found[author] += addressed(lines[conversation], author)
    rows = [(author, each.person, each.basis) for author in sorted(found) for each in merged(found[author])]
    table = pl.DataFrame(rows, dict.fromkeys(("author", "counterpart", "basis"), pl.String), orient="row")
    theirs = scores.authors.select(counterpart="author", theirs="score", flagged_too="flagged")
    return table.join(theirs, on="counterpart", how="left", maintain_order="left")


def merged(found: Sequence[Counterpart]) -> list[Counterpart]:
    """Name each person once, with their surest basis and all of their weight."""
    by_person = defaultdict(list)
    for each in found:
        by_person[each.person].append(each)
    once = (
        Counterpart(
            person, min((each.basis for each in all_), key=BASES.index), sum(each.weight for each in all_)
        )
        for person, all_ in by_person.items()
    )
    return sorted(once, key=lambda each: (each.rank, each.person))


def by_conversation(lines: pl.DataFrame) -> dict[str, Conversation]:
    columns = (lines[name].to_list() if name in lines else [None] * len(lines) for name in Line._fields)
    as_lines, grouped = map(Line, *columns, strict=True), defaultdict(list)
    for conversation, line in zip(lines["conversation"].to_list(), as_lines, strict=True):
        grouped[conversation].append(line)
    return {name: Conversation(its_lines) for name, its_lines in grouped.items()}


def with_protection(scores: Scores) -> pl.DataFrame:
    """Return the authors with a `protect` column."""
    return scores.authors.with_columns(to_protect(counterparts(scores), scores.authors))


def to_protect(pairs: pl.DataFrame, authors: pl.DataFrame) -> pl.Expr:
    """Whether an author is among the `counterparts`. No one is marked for a person whom they outscore."""
    pairs = pairs.join(authors.select("author", "score"), on="author")
    protected = pairs.filter(pl.col("theirs").fill_null(0) < pl.col("score"))["counterpart"].implode()
    return pl.col("author").is_in(protected).alias("protect")


class _Mentions:
    """Finds `@name` anywhere in a line, and a name that opens it, as in `name: hello`."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.people: dict[str, set[str]] = defaultdict(set)
        for author, display_name in {(line.author, line.name) for line in lines}:
            for name in (author.partition(":")[2], display_name):
                self.people[(name or "").casefold()].add(author)
        self.people.pop("", None)

    def by(self, text: str) -> set[str]:
        text = text.casefold().lstrip()
        return {
            person
            for name, people in self.people.items()
            if name in text and self._is_addressed(name, text)
            for person in people
        }

    @staticmethod
    def _is_addressed(name: str, text: str) -> bool:
        # A short name alone could be an ordinary word.
        after_opening = r"(?!\w)" if len(name) > 2 else "[:,]"
        return bool(re.search(rf"(?m)^{re.escape(name)}{after_opening}|@!?{re.escape(name)}(?!\w)", text))


def _neighbours(lines: Sequence[Line], places: Sequence[int]) -> Iterator[Counterpart]:
    """Yield those who most often spoke just before or after some of an author's lines."""
    weights = Counter[str]()
    for at in places:
        for side in (range(at - 1, -1, -1), range(at + 1, len(lines))):
            if other := next(
                (lines[near].author for near in side if lines[near].author != lines[at].author), None
            ):
                weights[other] += (lines[at].score or 0) / 2  # type: ignore[assignment]
    ranked = sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:GUESSES]
    return (Counterpart(person, GUESS, weight) for person, weight in ranked if weight >= ranked[0][1] / 2)
