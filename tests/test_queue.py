"""The order of the queue: reporters' quotas, and what it reveals of random checks."""

import random
from datetime import timedelta

import pytest
from team import SCAM, scam, talk

from spi.review import user_reports
from spi.review.user_reports import report
from spi.store import people


@pytest.mark.parametrize("reporter", ["adult", "minor", None])
def test_one_reporter_prioritizes_three_cases_a_day(each_team, reporter):
    each_team.live(
        scam("a", "suspect", "friend") + talk("b", "adult", "quiet") + talk("c", "minor", "peer", minor=True)
    )
    for index in range(10):
        report(each_team.intake, "chat", f"nobody{index}", reporter=reporter)
    assert list(each_team.cases())[:4] == ["nobody0", "nobody1", "nobody2", "suspect"]
    assert len(each_team.cases()) == 11

    for index in range(3):
        each_team.decide(f"nobody{index}", "dismissed")
    report(each_team.intake, "chat", "nobody0", reporter=reporter, reason="again")
    assert next(iter(each_team.cases())) == "suspect"
    report(each_team.intake, "chat", "quiet", reporter=None if reporter else "friend")
    assert next(iter(each_team.cases())) == "quiet"


def test_quota_ignores_repeats_on_one_case_and_renews(team, monkeypatch):
    team.live(scam("a", "suspect", "friend"))
    for index, name in enumerate(["one"] * 5 + ["two", "three"]):
        report(team.intake, "chat", name, reporter="lee", reason=f"reason {index}")
    monkeypatch.setattr(user_reports, "QUOTA_PERIOD", timedelta(0))
    report(team.intake, "chat", "four", reporter="lee")
    assert list(team.cases()) == ["one", "two", "three", "four", "suspect"]


def list_check_ids(team):
    return sorted(case["id"] for case in team.cases().values() if case["origin"] == "sample")


@pytest.mark.parametrize("batch_size", [1, 72])
def test_case_ids_do_not_reveal_random_checks(team, batch_size):
    random.seed(0)
    team.set(review={"sample": 1})
    team.live([row for index in range(20) for row in talk(f"t{index}", f"p{index}", f"q{index}")])
    for start in range(0, 72, batch_size):
        indices = range(start, start + batch_size)
        team.live([row for index in indices for row in scam(f"s{index}", f"x{index}", f"y{index}")])
    check_ids = list_check_ids(team)
    assert 5 <= len(check_ids) <= 8
    assert len({case_id % 10 for case_id in check_ids}) > 2 and check_ids[0] < 50


def test_random_check_with_a_minor_sorts_among_the_flags_with_one(team):
    team.live([{"conversation": "profile", "author": "child", "text": "hi", "line": 1, "minor": True}])
    team.live(scam("a", "high", "adult"))
    team.live([row for index in range(4) for row in talk(f"f{index}", f"flag{index}", "child", SCAM[1:])])
    team.live([row for index in range(3) for row in talk(f"c{index}", f"check{index}", "child")])
    with team.database.reading() as store:
        person_ids = people.numbers_of(store, [f"chat:check{index}" for index in range(3)]).values()
    team.intake.put_forward(list(person_ids), "sample")
    *with_minor, last = team.cases().values()
    assert last["author"] == "high"
    assert [case["origin"] for case in with_minor] != ["flag"] * 4 + ["sample"] * 3
