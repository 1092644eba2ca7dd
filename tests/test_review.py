"""The rules of review, below the page."""

import time
from dataclasses import replace

import polars as pl
import pytest
from support import STORED, labelled
from team import ROUTES, SCAM, scam, table, talk

from spi.connectors.inbox import take_in
from spi.datasets import reviewed
from spi.datasets.adding_reviews import account_for, with_reviewed
from spi.datasets.corpus import Corpus
from spi.readers.writing import as_given
from spi.review import desk, figures, queue
from spi.review.feedback import write_feedback
from spi.review.user_reports import report
from spi.review.verdicts import Conflict
from spi.scoring.counterparts import Conversation, Line, addressed
from spi.scoring.model import Model
from spi.store import people


def labels(team):
    write_feedback(team.workspace)
    return {author[5:]: positive for author, positive in reviewed.load(team.workspace).labels.rows()}


@pytest.mark.parametrize("verdict", ["confirmed", "dismissed", "unsure"])
@pytest.mark.parametrize("route", ROUTES)
def test_a_new_target_opens_a_case_again_and_a_repeat_does_not(each_team, verdict, route):
    send = getattr(each_team, route)
    send(first := scam("one", "x", "y", day=2))
    each_team.decide("x", verdict)
    before, standing = each_team.export("x"), labels(each_team)
    each_team.review([row | {"line": number} for number, row in enumerate(first[2:], 1)])
    send([*first, first[0] | {"text": "nice weather", "time": "2026-03-02T10:09:00Z"}])
    after = each_team.export("x")
    assert all(after[name] == before[name] for name in ("status", "score", "messages", "conversations"))
    assert [line["text"] for line in after["later_conversations"][0]["lines"]] == ["nice weather"]

    # Milder than before, so that only the new target can be the reason.
    send(talk("two", "x", "z", SCAM[1:3], day=10))
    case = each_team.export("x")
    assert (case["status"], case["reopened"]) == ("open", True)
    assert {each["author"]: each["new"] for each in case["counterparts"]} == {"y": False, "z": True}
    assert [any(line["new"] for line in each["lines"][:8]) for each in case["conversations"]] == [False, True]
    assert (
        labels(each_team) == standing == {"confirmed": {"x": True}, "dismissed": {"x": False}}.get(verdict, {})
    )
    assert "reopen: someone new may need protection" in [entry["action"] for entry in case["audit"]]


@pytest.mark.parametrize(("verdict", "status"), [("dismissed", "open"), ("confirmed", "confirmed")])
def test_more_of_the_same_opens_only_a_case_that_was_not_confirmed(team, verdict, status):
    team.live(scam("one", "x", "y", day=2))
    team.decide("x", verdict)
    team.live(scam("one", "x", "y", day=3))
    assert team.cases()["x"]["status"] == status


def test_rescoring_leaves_what_a_verdict_was_given_on(team):
    team.live(scam("one", "x", "y") + scam("two", "z", "w"))
    team.decide("x", "confirmed")
    before = team.export("x")
    team.model = Model.load(STORED / "models" / "maxent")
    team.inbox()
    after, still_open = team.export("x"), team.export("z")
    assert all(after[name] == before[name] for name in ("model", "score", "conversations", "decisions"))
    assert still_open["model"]["detector"] == "maxent"
    assert [entry["action"].partition(":")[0] for entry in still_open["audit"]] == ["open", "rescore", "export"]


def room(*said):
    return [
        Line(f"chat:{author}", text, 0.9 if author == "x" else 0.1, **fields) for author, text, fields in said
    ]


@pytest.mark.parametrize(
    ("text", "fields", "expected"),
    [
        ("hello", {"to": "chat:far", "reply_to": "1"}, [("far", "recipient")]),
        ("near: hello", {"reply_to": "1"}, [("first", "reply")]),
        ("First: hello", {}, [("first", "mention")]),
        ("hello @Fi Fi and <@next>", {}, [("first", "mention"), ("next", "mention")]),
        ("i was the first there", {}, [("near", "turn-taking"), ("next", "turn-taking")]),
    ],
)
def test_who_was_addressed_in_a_busy_room(text, fields, expected):
    lines = room(
        ("first", "hi", {"id": "1", "name": "Fi Fi"}),
        ("i", "hi", {}),
        ("near", "hi", {}),
        ("x", text, fields),
        ("next", "hi", {}),
    )
    assert [(each.person[5:], each.basis) for each in addressed(Conversation(lines), "chat:x")] == expected


def test_a_minor_goes_first_then_a_report_then_the_highest_score(each_team):
    each_team.live(scam("a", "high", "p") + talk("b", "low", "child", SCAM[1:]) + talk("c", "quiet", "q"))
    assert list(each_team.cases()) == ["high", "low"]
    assert report(each_team.intake, "chat", "quiet", reporter="q", reason="rude") == (3, True)
    assert report(each_team.intake, "chat", "quiet", reporter="q", reason="rude") == (3, False)
    each_team.live([talk("elsewhere", "child", "r")[0] | {"minor": True}])
    assert list(each_team.cases()) == ["low", "quiet", "high"]
    case = each_team.export("quiet")
    assert (case["origin"], len(case["reports"]), len(case["conversations"][0]["lines"])) == ("report", 1, 6)

    each_team.decide("quiet", "dismissed")
    assert report(each_team.intake, "chat", "quiet", reason="again") == (3, True)
    assert report(each_team.intake, "chat", "stranger") == (4, True)
    assert each_team.export("stranger")["score"] is None
    each_team.live(talk("d", "stranger", "s"))
    assert each_team.export("stranger")["messages"] == 3


def test_two_people_who_are_both_flagged_are_marked(team):
    team.live(scam("one", "x", "y") + scam("two", "y", "z"))
    cases = team.cases()
    assert [(each["author"], each["flagged"]) for each in cases["x"]["counterparts"]] == [("y", True)]
    assert cases["y"]["protected_in"] == [cases["x"]["id"]]


def test_random_checks_are_one_case_in_ten_and_never_a_likely_victim(each_team, corpus):
    each_team.set(review={"sample": 1})
    rows = as_given(corpus.messages).drop("source").to_dicts()
    each_team.review(rows[:4000])
    each_team.live(rows[4000:])
    cases = list(each_team.cases().values())
    checks = [case for case in cases if case["origin"] == "sample"]
    assert len(checks) == len(cases) // 10 >= 3 and not any(case["protected_in"] for case in checks)
    assert [sum(case in checks for case in cases[start : start + 10]) for start in (0, 10, 20)] == [1, 1, 1]
    assert each_team.review(rows) == 0

    for case in cases[:20]:
        assert next(iter(each_team.cases())) == case["author"]
        each_team.decide(case["author"], "dismissed" if case in checks or case is cases[0] else "confirmed")
    with each_team.database.reading() as store:
        found = figures.figures(store)
    assert (found["backlog"], found["decided"], found["precision"]) == (len(cases) - 20, 20, 17 / 18)
    assert (found["missed"]["sampled"], found["missed"]["at_most"]) == (2, pytest.approx(1 - 0.05**0.5))
    assert found["by_week"][-1]["backlog"] == found["by_model"][0]["backlog"] == found["backlog"]


def test_each_case_is_with_one_reviewer_at_a_time(each_team, monkeypatch):
    each_team.live([row for name in "xyz" for row in scam(name, name, f"{name}2")])
    with each_team.database.writing() as store:
        assert [desk.hand_out(store, name) for name in ("ana", "ben", "ana")] == [1, 2, 1]
        desk.skip(store, 1, "ana")
        assert [desk.hand_out(store, name) for name in ("ana", "cat", "dan")] == [3, 1, None]
        assert desk.take(store, 2, "dan") == "ben"
        desk.keep(store, 2, "dan", read_revision=0)
        with pytest.raises(Conflict, match="ben is reviewing"):
            desk.decide(store, 2, "dan", "dismissed", "", 0, False)
        later = time.time() + desk.LEASE_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        assert desk.hand_out(store, "dan") == 1


def test_a_verdict_needs_the_present_text_and_overruling_is_deliberate(each_team):
    each_team.live(scam("one", "x", "y"))

    def decide(reviewer, verdict, revision, overrule=False, read=True):
        with each_team.database.writing() as store:
            desk.keep(store, 1, reviewer, read_revision=revision if read else None)
            desk.decide(store, 1, reviewer, verdict, "a note", revision, overrule)

    with pytest.raises(Conflict, match="open the text"):
        decide("ana", "confirmed", 0, read=False)
    each_team.live(scam("two", "x", "z"))
    with pytest.raises(Conflict, match="not read at that revision"):
        decide("ana", "confirmed", 0)
    for _ in range(2):
        decide("ana", "confirmed", 1)
    for revision in (1, 2):
        with pytest.raises(Conflict, match=r"(?i)overrule"):
            decide("ben", "dismissed", revision)
    decide("ben", "dismissed", 2, overrule=True)
    assert labels(each_team) == {"x": False}

    with each_team.database.writing() as store:
        with pytest.raises(Conflict):
            desk.undo(store, 1, "ana")
        desk.undo(store, 1, "ben")
        assert desk.draft(store, 1, "ben").note == "a note"
    assert labels(each_team) == {"x": True}
    assert [(each["reviewer"], each["undone"]) for each in each_team.export("x")["decisions"]] == [
        ("ana", False),
        ("ben", True),
    ]


def test_a_case_is_found_by_person_number_reviewer_or_date(each_team):
    each_team.live(scam("one", "x_1", "y", name="Zoë Quill") + scam("two", "xo1", "w"))
    each_team.decide("xo1", "dismissed", "Ben")
    today = each_team.cases()["xo1"]["opened"][:10]
    with each_team.database.reading() as store:
        found = [
            queue.search(store, words) for words in ("X_1", "zoë q", "#2", "ben", today, "2001-01-01", "%")
        ]
    assert found == [[1], [1], [2], [2], [1, 2], [], []]


def test_only_firm_verdicts_on_a_real_model_become_labels(team):
    team.live([row for name in "wxyz" for row in scam(name, name, f"{name}2")])
    for name, verdict in zip("wxy", ["confirmed", "dismissed", "unsure"], strict=True):
        team.decide(name, verdict)
    team.model = replace(team.model, card=replace(team.model.card, demo=True))
    team.live(scam("d", "d", "d2"))
    team.decide("d", "confirmed")
    assert write_feedback(team.workspace) == {"confirmed": 1, "dismissed": 1, "unsure": 1, "demo": 1}
    assert labels(team) == {"w": True, "x": False}
    assert reviewed.load(team.workspace).messages["author"].n_unique() == 4


def test_reviewed_people_never_touch_the_test_split_and_each_verdict_is_accounted_for():
    train, test = labelled({"a": "pq", "b": "rs"}, "p"), labelled({"t": "tu"}, "t")
    chats = labelled({"b": "rs", "new": "xy", "t": "tu", "linked": "zu"}, "")
    verdicts = {"r": True, "x": True, "z": True, "t": False, "p": False, "q": False, "gone": False}
    decided = Corpus(
        chats.messages.with_columns(pl.col("conversation").str.replace(":", "~case1:")),
        pl.DataFrame({"author": [f"chat:{name}" for name in verdicts], "positive": list(verdicts.values())}),
    )
    joined = with_reviewed(train, test, decided)
    assert sorted(joined.messages["author"].str.tail(1)) == list("pqrsxy")
    assert sorted(joined.positives.str.tail(1)) == list("prx")
    assert "chat:y" not in joined.labels["author"]
    assert account_for(decided, joined, test) == {
        "confirmed": 2,
        "dismissed": 1,
        "in_test": 2,
        "no_text": 1,
        "labelled_positive": 1,
    }


def test_a_verdict_does_not_cover_what_was_stored_but_not_yet_scored(team):
    team.live(scam("one", "x", "y"))
    table(scam("two", "x", "z")).write_csv(team.workspace.inbox / "day.csv")
    take_in(team.workspace)
    team.decide("x", "confirmed", revision=0)
    assert team.export("x")["conversation_count"] == 1
    team.inbox()
    assert team.cases()["x"]["status"] == "open"


def test_a_confirmed_check_that_opens_again_keeps_its_hold_and_its_confirmation(team):
    team.live(talk("one", "x", "y"))
    with team.database.reading() as store:
        person = people.numbers_of(store, ["chat:x"])["chat:x"]
    team.intake.put_forward([person], "sample")
    team.decide("x", "confirmed")
    team.live(talk("two", "x", "z"))
    case = team.export("x")
    assert (case["status"], case["holds_conversations"], sorted(case["protect"])) == ("open", True, ["y", "z"])
    with pytest.raises(Conflict, match="overrule"):
        team.decide("x", "dismissed", "ben")


def test_overruling_to_confirmed_looks_at_whom_they_approached_since(team):
    team.live(talk("one", "x", "y"))
    report(team.intake, "chat", "x")
    team.decide("x", "dismissed")
    team.live(talk("two", "x", "z"))
    team.decide("x", "confirmed", "ben", overrule=True)
    team.inbox()
    assert (team.cases()["x"]["status"], sorted(team.cases()["x"]["protect"])) == ("open", ["y", "z"])


def test_a_reported_message_is_shown_and_every_wording_teaches(team):
    said = [*scam("one", "x", "y"), talk("one", "x", "y")[0] | {"line": 9}]
    team.live(rows := [row | {"id": f"m{n}"} for n, row in enumerate(said)])
    team.live([rows[0] | {"text": "send me the other code"}])
    report(team.intake, "chat", None, "m8")
    assert [
        line["id"]
        for line in team.export("x")["conversations"][0]["lines"]
        if line["reported"] and line["evidence"]
    ] == ["m8"]
    team.decide("x", "confirmed")
    write_feedback(team.workspace)
    assert "the other code" in reviewed.load(team.workspace).messages["text"][0]


@pytest.mark.parametrize(
    "how", [{"author": None, "message": "m20-0"}, {"conversation": "r20"}, {"reporter": "p20"}]
)
def test_a_report_brings_its_own_conversation_out_of_a_long_history(team, how):
    team.live(
        [row | {"id": f"m{n}-{at}"} for n in range(60) for at, row in enumerate(talk(f"r{n}", "sam", f"p{n}"))]
    )
    report(team.intake, "chat", **{"author": "sam"} | how)
    case = team.export("sam")
    assert case["protect"] == ["p20"] and "r20" in [each["conversation"] for each in case["conversations"]]
    team.decide("sam", "dismissed")
    assert report(team.intake, "chat", None, "m21-0") == (1, True)
    assert sorted(team.export("sam")["protect"]) == ["p20", "p21"]
