"""From an author's contributions to the few numbers that their score adds up."""

from collections.abc import Container, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from spi.models.counting import ABSENT, TOP, count_odds, logistic, top_lines
from spi.text.terms import numbered, ranks

# The parts that score each line. A model may lack the last two, whose scores are in standard deviations.
BY_LINE = ("lines", "signals", "meaning")

# Past this many passages, more of them no longer discount weak evidence.
MANY = 20

# What each e-fold of lines past the usual costs the best contribution's voice.
VOICE_DILUTION = 0.4


class Pooling(NamedTuple):
    """`steps` are as `count_odds` takes them.

    Each e-fold of lines past the `usual_lines` costs a line `dilution`.
    """

    steps: np.ndarray
    usual_lines: float
    dilution: float


@cache
def contribution_record(by_line: tuple[str, ...]) -> np.dtype:
    """A trace as a record.

    It has its top lines' scores for each part in `by_line`, and `len` counts all its lines.
    In a summary, one record can stand for several `contributions`.
    """
    fields = [
        *((name, "<i8") for name in ("conversation", "author")),
        *((name, "<i4") for name in ("part", "len", "contributions")),
        *((name, "<f8") for name in ("topic", "role", "voice")),
        *((name, "<f8", TOP) for name in by_line),
    ]
    return np.dtype(fields, align=True)


def line_parts(names: Container[str] | None) -> tuple[str, ...]:
    """Return the parts that score each line, among some columns or fields."""
    return tuple(part for part in BY_LINE if part in (names or ()))


def contribution_traces(
    contributions: pl.DataFrame, contribution_of_line: np.ndarray, scores: Mapping[str, np.ndarray]
) -> pl.DataFrame:
    """Give each contribution its top lines' `scores` by part. One with no readable line is dropped."""
    readable = ~np.isnan(scores["lines"])
    kept, groups, counts = np.unique(contribution_of_line[readable], return_inverse=True, return_counts=True)
    tops = (
        pl.Series(part, top_scores(scores[part][readable], groups), pl.Array(pl.Float64, TOP))
        for part in scores
    )
    return contributions[kept].hstack([*tops, pl.Series("len", counts)])


def as_records(traces: pl.DataFrame, conversations: np.ndarray, authors: np.ndarray) -> np.ndarray:
    """Return traces as `contribution_record`s, given a number for each row's conversation and author."""
    by_line = line_parts(traces.columns)
    records = np.zeros(len(traces), contribution_record(by_line))
    records["conversation"], records["author"], records["contributions"] = conversations, authors, 1
    for name in ("part", "topic", "role", "voice", "len", *by_line):
        records[name] = traces[name].to_numpy()
    return records


def worst_first(contributions: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Return the order that groups contributions by person, each person's most suspicious passage first."""
    return np.lexsort(
        (
            -contributions["part"],
            -contributions["conversation"],
            -contributions["role"],
            -contributions["topic"],
            people,
        )
    )


class Contributions:
    """`contribution_record`s in the order of `worst_first`.

    `person`, `passage` and `topic` have one value a contribution. The other arrays have one a person.
    """

    def __init__(self, records: np.ndarray, people: np.ndarray) -> None:
        self.order = worst_first(records, people)
        self.rows = records.take(self.order)
        _, self.worst, self.person = np.unique(people[self.order], return_index=True, return_inverse=True)
        parts_in_each = self.rows["part"].max(initial=0) + 1
        self.passage = np.unique(
            self.rows["conversation"] * parts_in_each + self.rows["part"], return_inverse=True
        )[1]
        self.topic = logistic(self.rows["topic"])
        self.worst_topic = self.topic[self.worst]

    def lead(self) -> np.ndarray:
        """How far each person leads their worst few passages: sum(topic * role) / worst topic."""
        among_worst = np.arange(len(self.person)) - self.worst[self.person] < TOP
        return np.bincount(self.person, self.topic * self.rows["role"] * among_worst) / self.worst_topic

    def context(self) -> np.ndarray:
        lead = self.lead()
        return context_odds(self.worst_topic, lead, mean_of_others(lead[self.person], self.passage)[self.worst])

    def best_voice(self) -> np.ndarray:
        """max(voice): the contribution that sounds most like a positive author."""
        return np.maximum.reduceat(self.rows["voice"], self.worst)

    def volume_discount(self) -> np.ndarray:
        """-log(passages) * (1 - worst topic).

        The worst of many innocent passages looks worse than the worst of a few. The discount fades to nothing
        as the worst passage becomes suspicious.
        """
        passages = np.bincount(self.person, self.rows["contributions"]).clip(1, MANY)
        return -np.log(passages) * (1 - self.worst_topic)


def context_odds(worst_topic: np.ndarray, lead: np.ndarray, others_lead: np.ndarray) -> np.ndarray:
    """The log-odds that a person's worst passage is suspicious and that they lead it.

    Where one leads the other follows: chance = worst topic * logistic(lead - the others' mean lead / 2).
    """
    return log_odds(worst_topic * logistic(lead - others_lead / 2))


def mean_of_others(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Give each value the mean of the other values in its group, or 0 if it is alone."""
    others = (np.bincount(groups) - 1).clip(1)[groups]
    return (np.bincount(groups, values)[groups] - values) / others


def pool_parts(traces: pl.DataFrame, pooling: Pooling, by: list[str]) -> pl.DataFrame:
    """Pool the contributions that share `by`: the author, and perhaps the conversation.

    Only the top few lines and passages count, so history hides nothing.
    """
    contributions = _contributions(traces, by)
    return pl.DataFrame(
        {name: traces[name][contributions.order[contributions.worst]] for name in by}
        | part_odds(contributions, pooling)
    )


def pool_apart(traces: pl.DataFrame, pooling: Pooling) -> pl.DataFrame:
    """Give each contribution its author's lead and parts. `context` still lacks the others' lead."""
    contributions = _contributions(traces, ["author"])
    by_author = {
        "worst_topic": contributions.worst_topic,
        "lead": contributions.lead(),
        **part_odds(contributions, pooling),
    }
    return traces.select("conversation", "part", "author")[contributions.order].with_columns(
        decisive=pl.col("author").is_first_distinct(),
        **{name: pl.Series(values[contributions.person]) for name, values in by_author.items()},
    )


def pool_together(rows: pl.DataFrame) -> pl.DataFrame:
    """Finish `context` for whole conversations' rows from `pool_apart`, and return each `author`'s parts."""
    # In the order that `Contributions` adds them up in, so that the last digit is the same.
    rows = rows.sort("author")
    lead, passages = (
        rows["lead"].to_numpy(),
        numbered(rows.select(pl.struct("conversation", "part")).to_series()),
    )
    context = context_odds(rows["worst_topic"].to_numpy(), lead, mean_of_others(lead, passages))
    finished = rows.with_columns(context=pl.Series(context)).filter("decisive")
    return finished.drop("conversation", "part", "decisive", "worst_topic", "lead")


def _contributions(traces: pl.DataFrame, by: list[str]) -> Contributions:
    conversations, authors = ranks(traces["conversation"]), ranks(traces["author"])
    people = authors + conversations * (len(traces) + 1) * ("conversation" in by)
    return Contributions(as_records(traces, conversations, authors), people)


def part_odds(contributions: Contributions, pooling: Pooling) -> dict[str, np.ndarray]:
    """Return each person's log-odds by part. Shape of each: (people,)."""
    excess = excess_lines(np.bincount(contributions.person, contributions.rows["len"]), pooling.usual_lines)
    person_of_line = contributions.person.repeat(TOP)
    tops = {
        part: top_scores(contributions.rows[part].ravel(), person_of_line) - excess[:, None] * pooling.dilution
        for part in line_parts(contributions.rows.dtype.names)
    }
    return {
        "lines": count_odds(tops.pop("lines"), pooling.steps),
        "context": contributions.context(),
        "voice": contributions.best_voice() - excess * VOICE_DILUTION,
        "volume": contributions.volume_discount(),
        **{part: strength(top) for part, top in tops.items()},
    }


def excess_lines(line_counts: np.ndarray, usual_lines: float) -> np.ndarray:
    """max(0, log(lines / usual lines)).

    Among enough lines some look bad by chance, and training says nothing of authors with more than the usual
    most. So past that number, each line and contribution needs to be a little stronger.
    """
    return np.log(line_counts.clip(1) / usual_lines).clip(0)


def strength(top: np.ndarray) -> np.ndarray:
    """The sum of log(1 + softplus(z - 1)) over top lines, so that several good lines beat one extreme one.

    Shape of `top`: (people, TOP).
    """
    return np.log1p(np.logaddexp(0, top - 1)).sum(1)


def wordiness(word_counts: np.ndarray, usual_words: float | None) -> np.ndarray:
    """What a long line loses, since among many words one looks bad by chance: max(0, log(words / usual))."""
    return np.log(word_counts.clip(1) / usual_words).clip(0) if usual_words else np.zeros(len(word_counts))


def any_signal(deviations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Join each line's scores by signal into one: log(sum(weight * exp(z))), for weights that add up to 1.

    Shape of `deviations`: (lines, signals).
    """
    return np.log(np.exp(deviations.clip(-30, 30)) @ weights)


def log_odds(chance: np.ndarray) -> np.ndarray:
    return np.log((chance + 1e-12) / (1 - chance + 1e-12))


def top_scores(odds: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Shape: (groups, TOP)."""
    return np.append(odds, ABSENT)[top_lines(odds, groups)]
