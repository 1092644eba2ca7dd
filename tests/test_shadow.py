"""Challengers in the champion's shadow, and taking back a withdrawn model's cases."""

import polars as pl
import pytest
from simulation import day_of_chat, skilled
from support import set_params, spi, spi_json
from team import Team, scam, talk

from spi.evaluation.promotion import judge_challenger
from spi.review import figures, withdrawal
from spi.review.shadow import Shadow, compare
from spi.review.user_reports import report
from spi.service.presenting import blinded
from spi.tracking.registry import Registry
from spi.workspace import Workspace

NO_TEST = pl.DataFrame(schema={"positive": pl.Boolean})


@pytest.mark.parametrize(("skill", "outcome"), [(3.6, "pass"), (1.8, "fail")])
def test_a_better_model_is_promoted_within_a_few_rounds_and_a_worse_one_is_not(
    team, scam_model, skill, outcome
):
    team.model = skilled(scam_model, 1, 2.7)
    shadow, outcomes = Shadow(team.intake, skilled(scam_model, 2, skill)), []
    for day in range(5):
        team.review(day_of_chat(day, 500, 25))
        shadow.open_blind_cases(flags := shadow.flags(), 0.2)
        for author, case in team.cases().items():
            if case["status"] == "open":
                team.decide(author, "confirmed" if author.startswith("bad") else "dismissed")
        with team.database.reading() as store:
            outcomes.append(
                judge_challenger(
                    NO_TEST, compare(store, flags, list), team.workspace.settings().promotion
                ).outcome
            )
    assert set(outcomes) - {"wait"} == {outcome}, outcomes
    drawn = [case for case in team.cases().values() if case["shadow"]]
    assert len(drawn) <= max(5, 0.2 * len(flags.filter(champion=False)) + 1)
    assert not blinded(drawn[0] | {"status": "open"}, True)["shadow"]
    with team.database.reading() as store:
        assert figures.figures(store)["missed"] is None


def test_only_untouched_cases_that_the_champion_would_not_flag_are_withdrawn(team, scam_model):
    team.model = skilled(scam_model, 2, 4, shift=1.5)
    team.review(day_of_chat(0))
    team.model, before = skilled(scam_model, 1, 4), team.cases()
    innocents = [author for author in before if not author.startswith("bad")]
    team.export(innocents[0])
    report(team.intake, "chat", innocents[1])
    team.decide(innocents[2], "unsure")
    assert withdrawal.withdraw(team.intake, "2", withdrawal.withdrawable(team.intake, "2"), "ops") > 10
    flagged = set(team.scores().authors.filter("flagged")["author"].str.slice(5))
    assert set(team.cases()) == flagged | set(innocents[:3])


def test_a_version_waits_in_shadow_until_verdicts_decide_and_a_rollback_offers_to_withdraw(copied):
    set_params(copied, {"evidence": {"voice_c": 5.0}})
    assert "Version 4 is in shadow" in spi(copied, "train", "--detector", "evidence").stderr
    registry = Registry(Workspace(copied))
    team = Team(copied, registry.load("champion"))
    team.live(
        [row for n in range(25) for row in scam(f"c{n}", f"s{n}", f"v{n}") + talk(f"d{n}", f"a{n}", f"b{n}")]
    )
    for author in team.cases():
        team.decide(author, "confirmed")
    assert spi_json(copied, "models", "compare")["both"] == {"people": 25, "confirmed": 25, "dismissed": 0}
    assert registry.client.get_run(registry.find("4").run_id).data.metrics["shadow_both_confirmed"] == 25
    assert "Version 4 is promoted" in spi(copied, "train", "--detector", "evidence").stderr

    spi(copied, "models", "promote", "lstm")
    team.model = skilled(registry.load("champion"), 1, 0, shift=9)
    team.live(talk("e", "kim", "ash"))
    assert "spi cases withdraw 1 --yes" in spi(copied, "models", "rollback").stdout
    spi(copied, "cases", "withdraw", 1, "--yes")
    assert "kim" not in team.cases()
