"""The paper's section 5: a person's profile is the set of features found in any of their conversations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack, vstack

from spi.detectors.maxent.conversational import PARTICIPANT, conversational_terms
from spi.text.terms import binary, grouping, incidence, numbered, uses

LEXICAL = ("SLEX", "OLEX", "CLEX")

# Profiles are built this many at a time: in a large conversation, each holds nearly every word.
BLOCK = 500


def participant_terms(messages: pl.DataFrame, lexical: pl.DataFrame) -> pl.DataFrame:
    """Return `conversation`, `author` and `term` for both kinds of term."""
    spoken = messages.select(PARTICIPANT)[lexical["row"]].with_columns(lexical["term"])
    return pl.concat([spoken, conversational_terms(messages)])


@dataclass(frozen=True)
class Features:
    """The terms a model knows, and the feature sets that it makes of them."""

    terms: pl.Series
    sets: Sequence[str]

    def participants(self, found: pl.DataFrame, readable: pl.DataFrame) -> pl.DataFrame:
        """Return each participant's known `terms` as numbers, and whether they are `readable`."""
        known = found.join(self.terms.to_frame("term").with_row_index("terms"), on="term")
        participants = known.group_by(PARTICIPANT).agg(pl.col("terms").unique())
        flags = readable.select(*PARTICIPANT, readable=True).unique()
        return participants.join(flags, on=PARTICIPANT, how="full", coalesce=True).sort(PARTICIPANT)

    def columns(self, name: str) -> np.ndarray:
        """Return which terms a feature set is made of. No word has capitals, so none is taken for a set."""
        kind = self.terms.str.extract("^(CTYPE|LTYPE|TTAKE) ")
        return (kind.is_null() if name in LEXICAL else kind.eq_missing(name)).arg_true().to_numpy()

    def with_others(self, participants: pl.DataFrame) -> pl.DataFrame:
        """Give each participant the terms of the `others` in their conversation, so that a row stands alone."""
        own, conversations = self._incidence(participants["terms"]), numbered(participants["conversation"])
        others = (grouping(conversations) @ own)[conversations] - own
        rows, terms = others.nonzero()
        found = pl.DataFrame({"row": rows.astype(np.uint32), "others": terms}).group_by("row").agg("others")
        return participants.with_row_index("row").join(found, on="row", how="left").drop("row")

    def profiles(self, participants: pl.DataFrame, people: np.ndarray) -> Iterator[csr_array]:
        """Yield, a block at a time, the profiles of the people that the participants are numbered for."""
        own, by_person = self._incidence(participants["terms"]), grouping(people)
        if "others" in participants:
            by_conversation, in_conversation = (
                grouping(np.arange(len(participants))),
                own + self._incidence(participants["others"]),
            )
        else:
            by_conversation = grouping(numbered(participants["conversation"]))
            in_conversation = by_conversation @ own
        columns = {name: self.columns(name) for name in self.sets}
        for start in range(0, by_person.shape[0], BLOCK):
            theirs = by_person[start : start + BLOCK]
            said, heard = theirs @ own, (theirs @ by_conversation.T) @ in_conversation
            sources = {"OLEX": heard - said, "CLEX": heard}
            yield binary(
                hstack([sources.get(name, said)[:, columns[name]] for name in self.sets], format="csr")
            )

    def matrix(self, participants: pl.DataFrame, people: np.ndarray) -> csr_array:
        return vstack(list(self.profiles(participants, people)), format="csr")

    def _incidence(self, terms: pl.Series) -> csr_array:
        used = uses(terms)
        return incidence(used["row"].to_numpy(), used["term"].to_numpy(), (len(terms), len(self.terms)))
