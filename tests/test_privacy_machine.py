"""Any mix of arrivals, reports, examples, verdicts, holds, erasures, expiries and restores keeps the rules."""

import copy
import shutil
import time
from dataclasses import dataclass
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import contents
from team import ROUTES, Team, scam, talk

from spi.backup import back_up, restore
from spi.datasets import examples
from spi.errors import InputError
from spi.privacy.erasure import erase
from spi.privacy.retention import expire
from spi.review.feedback import write_feedback
from spi.review.holds import held, lift_hold, set_hold
from spi.review.user_reports import report
from spi.store import tables
from spi.store.opening import close_store

PEOPLE = st.sampled_from(["ann", "bob", "cat", "dan", "eve"])

# The attributes of the model that a restore takes back to the time of the backup.
BACKED_UP = ("kept", "expired", "named", "sent", "reports", "example_authors")


@dataclass(frozen=True)
class Said:
    marker: str
    author: str
    conversation: str
    from_inbox: bool


class Privacy(RuleBasedStateMachine):
    """`kept`, `erased` and `expired` are what ought to be so, worked out apart from spi's own rules."""

    def __init__(self, team, folder):
        super().__init__()
        self.team, self.folder, self.numbers = team, folder, count()
        self.kept, self.erased, self.expired, self.named = set(), set(), set(), set()
        self.sent, self.backup = [], None
        # Triples of reporter, reported author and reason; and the authors of each example's text.
        self.reports, self.example_authors = set(), {}
        self.erased_texts, self.erased_authors = set(), []

    def holding(self):
        return {author for author, case in self.team.cases().items() if case["status"] != "dismissed"}

    def conversations_of(self, people):
        return {said.conversation for said in self.kept if said.author in people}

    @initialize()
    def start(self):
        self.arrive("inbox", ["ann", "bob"], True, "undated")
        self.arrive("live", ["cat", "dan"], False, "correct")

    @rule(
        route=st.sampled_from(ROUTES),
        pair=st.lists(PEOPLE, min_size=2, max_size=2, unique=True),
        flagged=st.booleans(),
        clock=st.sampled_from(["correct", "slow", "undated"]),
    )
    def arrive(self, route, pair, flagged, clock):
        room = f"room{next(self.numbers)}"
        rows = [
            row | {"text": f"{row['text']} mark{room}{row['author']}x"}
            for row in (scam if flagged else talk)(room, *pair)
        ]
        if clock != "undated":
            lag_seconds = 86_400 if clock == "slow" else 0
            rows = [row | {"time": f"{time.time() - lag_seconds:.6f}"} for row in rows]
        getattr(self.team, route)(rows)
        said = {Said(f"mark{room}{author}x", author, room, route == "inbox") for author in pair}
        self.kept |= said
        self.sent.append((rows, said))

    @rule(route=st.sampled_from(ROUTES), data=st.data())
    def arrive_again(self, route, data):
        rows, said = data.draw(st.sampled_from(self.sent))
        if said <= self.kept | self.erased:
            getattr(self.team, route)(rows)

    @rule(pair=st.lists(PEOPLE, min_size=2, max_size=2, unique=True))
    def send_report(self, pair):
        reason = f"reason{next(self.numbers)}x"
        report(self.team.intake, "chat", pair[1], reporter=pair[0], reason=reason)
        self.reports.add((*pair, reason))

    @rule(authors=st.lists(PEOPLE, min_size=1, max_size=2, unique=True))
    def add_example(self, authors):
        """An example from a file that repeats a stored message of one author, or of two."""
        room = f"room{next(self.numbers)}"
        text = f"example{room}x"
        for author in authors:
            marker = f"mark{room}{author}x"
            self.team.live(talk(room + author, author, author, [(text, marker)]))
            self.kept.add(Said(marker, author, room + author, False))
        self.team.add_examples([text])
        self.example_authors[text] = {
            Said(f"mark{room}{author}x", author, room + author, False) for author in authors
        }

    @precondition(lambda self: self.team.cases())
    @rule(verdict=st.sampled_from(["dismissed", "dismissed", "confirmed", "unsure"]), data=st.data())
    def decide(self, verdict, data):
        self.team.decide(data.draw(st.sampled_from(sorted(self.team.cases()))), verdict)
        write_feedback(self.team.workspace)

    @rule(person=PEOPLE)
    def hold_or_lift(self, person):
        with self.team.database.writing() as store:
            (lift_hold if person in self.named else set_hold)(store, f"chat:{person}", "asked for", "ana")
        self.named ^= {person}

    @rule(person=PEOPLE)
    def erase(self, person):
        theirs, holding = {said for said in self.kept if said.author == person}, self.holding()
        protected = self.named | holding
        on_hold = (
            person in protected
            or self.conversations_of({person}) & self.conversations_of(protected)
            or any(reporter == person and author in holding for reporter, author, _ in self.reports)
        )
        try:
            erase(self.team.workspace, person)
        except InputError as refusal:
            assert on_hold if "on hold" in str(refusal) else not theirs
            return
        assert not on_hold
        self.erased_texts |= {
            text
            for text, messages in self.example_authors.items()
            if {message.author for message in messages & self.kept} == {person}
        }
        self.erased_texts |= {reason for *pair, reason in self.reports if person in pair}
        self.reports = {item for item in self.reports if person not in item}
        self.kept -= theirs
        self.erased |= theirs
        self.erased_authors.append(person)

    @rule()
    def expire(self):
        gone = {
            said
            for said in self.kept
            if said.conversation not in self.conversations_of(self.named | self.holding())
        }
        self.team.set(review={"retention_days": 1e-12})
        expire(self.team.workspace)
        self.team.set(review={"retention_days": None})
        self.kept -= gone
        # A dismissed case's reports lose their reasons, but keep their reporters.
        self.reports = {
            (reporter, author, reason if author in self.named | self.holding() else "")
            for reporter, author, reason in self.reports
        }
        self.expired |= gone

    @rule()
    def back_up(self):
        back_up(self.team.workspace, path := self.folder / f"{next(self.numbers)}.tgz")
        self.backup = (
            path,
            copy.deepcopy({name: getattr(self, name) for name in BACKED_UP}),
            len(self.erased_authors),
        )

    @precondition(lambda self: self.backup)
    @rule()
    def restore(self):
        path, state, erasure_count = self.backup
        restore(path, folder := self.folder / str(next(self.numbers)), self.team.workspace)
        close_store(self.team.workspace)
        self.team = Team(folder, self.team.model)
        vars(self).update(copy.deepcopy(state))
        erased_since = set(self.erased_authors[erasure_count:])
        # The backup may have messages that had expired when their author was erased.
        self.expired |= {said for said in self.kept if said.author in erased_since} - self.erased
        self.kept = {said for said in self.kept if said.author not in erased_since}
        self.named -= erased_since
        self.reports = {item for item in self.reports if erased_since.isdisjoint(item)}
        self.example_authors = {
            text: messages
            for text, messages in self.example_authors.items()
            if erased_since.isdisjoint(message.author for message in messages)
        }
        with self.team.database.reading() as store:
            assert self.named == {key[5:] for key, why in held(store).people.items() if "asked for" in why}

    @invariant()
    def what_is_gone_is_nowhere_and_the_rest_is_there(self):
        everywhere, stored = b"\n".join(contents(self.team.root).values()), " ".join(self.team.texts())
        assert not [said for said in self.erased | self.expired if said.marker.encode() in everywhere]
        assert not [text for text in self.erased_texts if text and text.encode() in everywhere]
        assert not [said for said in self.kept if said.marker not in stored]
        originals = b"\n".join(contents(self.team.workspace.inbox).values())
        assert not [said for said in self.kept if said.from_inbox and said.marker.encode() not in originals]
        assert self.example_authors.keys() - self.erased_texts <= set(
            examples.load(self.team.workspace)["text"]
        )
        with self.team.database.reading() as store:
            stored_reasons = {row.reason for row in store.rows(tables.reports)}
        assert {reason for *_, reason in self.reports if reason} <= stored_reasons

    def teardown(self):
        close_store(self.team.workspace)
        shutil.rmtree(self.folder)


def test_the_promises_hold_after_every_step(new_workspace, scam_model, tmp_path_factory):
    def machine():
        return Privacy(Team(new_workspace(), scam_model), tmp_path_factory.mktemp("restored"))

    run_state_machine_as_test(
        machine, settings=settings(max_examples=12, stateful_step_count=20, phases=[Phase.generate])
    )
