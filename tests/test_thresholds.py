"""The threshold as the workspace's setting, and the budget that sets it."""

import subprocess
from collections import Counter

import pytest
from simulation import day_of_chat, skilled
from support import serving, set_params, spi_json, until
from team import SCAM, SMALL_TALK, Team, scam, talk

from spi.review.user_reports import report
from spi.scoring.in_force import in_force


def test_no_route_opens_a_case_under_a_set_threshold_and_lowering_it_opens_them(team):
    team.set(thresholds={"fixed": 1.0})
    for route in (team.live, team.review, team.inbox):
        name = route.__name__
        route(talk(name, name, f"friend of {name}", [*SMALL_TALK, *SCAM, *SCAM], day=2))
    assert not team.cases()
    team.set(thresholds={"fixed": 0.5})
    assert team.intake.apply_threshold() == 3 and set(team.cases()) == {"live", "review", "inbox"}


def test_the_service_follows_params_yaml(copied):
    set_params(copied, {"thresholds": {"fixed": 1.0}, "review": {"sample": 0}})
    with serving(copied) as (client, _):
        assert client.post("/v1/messages", json={"messages": scam("c", "pat", "lee", 2)}).json()["opened"] == 0
        set_params(copied, {"thresholds": {"fixed": 0.3}})
        until(lambda: client.get("/v1/events").json()["events"], 30, 0.2)
    assert [case["author"] for case in spi_json(copied, "cases", "list")["cases"]] == ["pat"]


@pytest.mark.parametrize("route", ["review", "live"])
def test_a_budget_holds_over_a_month_with_a_new_model_each_week(team, scam_model, route):
    team.set(review={"budget": 8, "sample": 1})
    opened = Counter()
    for day in range(28):
        week, before = day // 7, len(team.cases())
        # Each model's scores are on another scale.
        team.model = skilled(scam_model, week + 1, 2 + week / 4, shift=(-1) ** week)
        if route == "live":
            team.intake.catch_up()
        getattr(team, route)(day_of_chat(day))
        team.intake.apply_threshold()
        opened[week] += len(team.cases()) - before
    assert all(0.75 * 56 <= count <= 1.25 * 56 for count in opened.values()), opened

    before = len(team.cases())
    getattr(team, route)(day_of_chat(28, people=300, positives=120))
    threshold = in_force(team.workspace, team.model).card.authors.threshold
    over = team.scores().authors.filter(team.scores().authors["score"] >= threshold)["author"].str.slice(5)
    assert set(over) <= set(team.cases()) and len(team.cases()) - before > 8


@pytest.mark.parametrize("trial", [1, 15])
def test_a_trial_file_does_not_set_the_threshold_for_the_flood_after_it(team, scam_model, trial):
    team.set(review={"budget": 8})
    team.model = skilled(scam_model, 1, 3)
    team.review(day_of_chat(0, people=trial, positives=0))
    team.review(day_of_chat(1, people=1500, positives=60))
    assert 8 <= len(team.cases()) <= 30


def get_threshold(team, model):
    return in_force(team.workspace, model).card.authors.threshold


def test_each_model_has_its_own_budget_threshold(team, scam_model):
    team.set(review={"budget": 8})
    champion = skilled(scam_model, 1, 3)
    team.model = champion
    team.review(day_of_chat(0))
    champion_threshold = get_threshold(team, champion)

    team.model = skilled(scam_model, 2, 3, shift=3)
    assert get_threshold(team, team.model) == 0.5 != champion_threshold
    team.review(day_of_chat(0))
    assert get_threshold(team, team.model) > 0.9
    assert get_threshold(team, champion) == champion_threshold


@pytest.mark.parametrize("second_budget", [8, None])
def test_workspaces_on_one_store_share_the_budget(
    team, scam_model, postgres, tmp_path, monkeypatch, second_budget
):
    monkeypatch.setenv("SPI_DATABASE_URL", postgres)
    team.set(review={"budget": 8})
    team.model = skilled(scam_model, 1, 3, shift=3)
    team.review(day_of_chat(0))
    subprocess.run(["git", "clone", "--quiet", team.root, tmp_path / "clone"], check=True)
    second_team = Team(tmp_path / "clone", team.model)
    second_team.set(review={"budget": second_budget})
    case_count = len(team.cases())
    second_team.live(day_of_chat(0, people=160))
    assert len(team.cases()) <= case_count + 3

    team.set(review={"budget": None})
    assert get_threshold(team, team.model) == get_threshold(second_team, team.model) == 0.5


@pytest.mark.parametrize("year", [2099, 1971])
def test_one_wrong_clock_does_not_move_the_budget(team, scam_model, year):
    team.set(review={"budget": 10})
    team.model = skilled(scam_model, 1, 3)
    for day in range(6):
        skewed_rows = [
            {
                "conversation": "skewed",
                "author": "skewed",
                "text": f"no {index}",
                "time": f"{year + day}-01-01T00:00:00Z",
            }
            for index in range(60)
        ]
        for rows in (day_of_chat(day), skewed_rows):
            team.live(rows)
            team.intake.apply_threshold()
    assert 50 <= len(team.cases()) <= 80


@pytest.mark.parametrize("reporter", ["flooder", None])
def test_report_flood_does_not_use_up_the_budget(team, scam_model, reporter):
    team.set(review={"budget": 10})
    team.model = skilled(scam_model, 1, 3)
    team.review(day_of_chat(0))
    for index in range(60):
        report(team.intake, "chat", f"nobody{index}", reporter=reporter)
    for day in range(1, 5):
        team.review(day_of_chat(day))
    assert sum(case["origin"] == "flag" for case in team.cases().values()) >= 45
