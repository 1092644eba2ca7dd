import numpy as np
import polars as pl
import pytest

from spi.evaluation.promotion import judge_challenger, judge_first
from spi.evaluation.shadow import Comparison, Group
from spi.settings import Settings

POSITIVE = np.arange(3000) < 150


def ranking(skill, seed):
    return POSITIVE * skill + np.random.default_rng(seed).normal(size=len(POSITIVE))


def judged(ours, theirs, cuts=(2.2, 2.2), traffic=None, rows=slice(None)):
    columns = {
        "score": ours,
        "flagged": ours > cuts[0],
        "champion": theirs,
        "champion_flagged": theirs > cuts[1],
    }
    tested = pl.DataFrame({"positive": POSITIVE, **columns})[rows]
    return judge_challenger(tested, traffic or Comparison(), Settings.model_validate({}).promotion)


@pytest.mark.parametrize(("skill", "outcome"), [(0, "fail"), (0.2, "fail"), (1.5, "pass")])
def test_a_first_model_must_beat_chance(skill, outcome):
    assert (
        judge_first(pl.DataFrame({"positive": POSITIVE, "score": ranking(skill, 0), "flagged": False})).outcome
        == outcome
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome", "cause"),
    [
        (ranking(3, 0), ranking(3, 0), "pass", "at worst"),
        (ranking(4, 0), ranking(3, 1), "pass", "at worst"),
        (ranking(2.2, 0), ranking(3.5, 1), "fail", "clearly under"),
        (ranking(1, 0), ranking(3, 1), "fail", "floor"),
    ],
)
def test_a_challenger_must_clear_the_floor_and_be_no_worse(ours, theirs, outcome, cause):
    verdict = judged(ours, theirs)
    assert verdict.outcome == outcome and cause in verdict.reason


def test_an_equal_ranking_with_a_worse_threshold_fails():
    assert "flags worse" in judged(ranking(4, 0), ranking(4, 0), cuts=(1, 2.5)).reason


def test_nine_test_positives_settle_nothing_until_verdicts_do():
    def outcome(traffic):
        return judged(ranking(9, 0), ranking(9, 1), (5, 5), traffic, slice(141, None)).outcome

    assert outcome(None) == "wait"
    assert outcome(Comparison(Group(30, 25, 5), Group(20, 2, 18), Group(30, 5, 1))) == "pass"
    assert outcome(Comparison(Group(30, 25, 5), Group(20, 17, 3), Group(60, 0, 12))) == "fail"


def test_flags_that_no_one_has_decided_cannot_promote():
    traffic = Comparison(Group(40, 36, 4), Group(), Group(200))
    assert judged(ranking(3, 0), ranking(3, 0), traffic=traffic, rows=slice(0)).outcome == "wait"
