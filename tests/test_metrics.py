import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, fbeta_score

from spi.evaluation.bootstrap import intervals, paired_gains
from spi.evaluation.calibration import Calibration
from spi.evaluation.metrics import average_precision, summary
from spi.evaluation.prevalence import at_prevalence
from spi.evaluation.thresholds import threshold_for_budget, threshold_for_f05, threshold_for_precision

rankings = (
    st.lists(st.tuples(st.booleans(), st.sampled_from([0.1, 0.2, 0.5, 0.7, 0.9])), min_size=1, max_size=30)
    .filter(lambda rows: any(positive for positive, _ in rows))
    .map(lambda rows: pl.DataFrame(rows, ["positive", "score"], orient="row"))
)


def outcome(hits, flagged, positives):
    rows = [(True, True)] * hits + [(False, True)] * (flagged - hits) + [(True, False)] * (positives - hits)
    return summary(pl.DataFrame(rows, ["positive", "flagged"], orient="row").with_columns(score=0.5))


def test_the_papers_own_arithmetic():
    assert outcome(206, 206, 254)["f05"] == pytest.approx(0.9555, abs=5e-5)
    assert outcome(223, 265, 250)["precision"] == pytest.approx(0.8415, abs=5e-5)
    assert outcome(223, 265, 250)["recall"] == pytest.approx(0.892)


@given(rankings)
def test_average_precision_agrees_with_scikit_learn(judged):
    assert average_precision(judged) == pytest.approx(average_precision_score(*judged.get_columns()))


@given(rankings)
def test_no_threshold_beats_the_chosen_one(judged):
    def f05(threshold):
        return fbeta_score(judged["positive"], judged["score"] >= threshold, beta=0.5, zero_division=0)

    assert f05(threshold_for_f05(judged)) == pytest.approx(max(map(f05, judged["score"].unique())))


def test_an_unreadable_positive_is_counted_as_missed():
    judged = pl.DataFrame({"positive": [True, False, True], "score": [0.9, 0.1, None]})
    figures = summary(judged.with_columns(flagged=pl.Series([True, False, False])))
    assert figures["recall"] == 0.5
    assert figures["average_precision"] == pytest.approx((1 + 2 / 3) / 2)


@given(rankings, st.integers(0, 40))
def test_a_budget_is_kept_and_used(judged, cases):
    scores = judged["score"]
    threshold = threshold_for_budget(scores, cases)
    below = scores.filter(scores < threshold)
    assert (scores >= threshold).sum() <= cases
    assert below.is_empty() or (scores >= below.max()).sum() > cases


def test_a_precision_floor():
    judged = pl.DataFrame({"positive": [False, True, True, True, False, False], "score": [6.0, 5, 4, 3, 2, 1]})
    assert threshold_for_precision(judged, 0.6) == 3
    assert threshold_for_precision(judged, 0.8) is None


def test_precision_at_a_lower_prevalence():
    figures = {"recall": 0.81, "hits": 206, "flagged": 210, "positives": 254, "total": 218_702}
    projected = at_prevalence(figures, 1e-5)
    assert projected["expected_precision"] == pytest.approx(0.307, abs=0.001)
    assert at_prevalence(figures | {"flagged": 206}, 1e-5)["cautious_precision"] < 0.5


def simulated(count=4000):
    random = np.random.default_rng(1)
    odds = random.normal(-3, 2, count)
    return pl.DataFrame({"positive": random.random(count) < 1 / (1 + np.exp(-odds)), "score": odds})


def test_calibration_undoes_a_distortion():
    assert Calibration.fit(simulated().with_columns(pl.col("score") * 2 + 4)) == pytest.approx(
        (0.5, -2), abs=0.15
    )


def test_intervals_surround_the_figures_and_narrow_with_more_data():
    widths = []
    for count in (1000, 9000):
        judged = simulated(count).with_columns(flagged=pl.col("score") > 0)
        spans = intervals(judged)
        assert all(span["low"] < summary(judged)[name] < span["high"] for name, span in spans.items())
        widths.append(spans["average_precision"]["high"] - spans["average_precision"]["low"])
    assert widths[0] > 2 * widths[1]


def test_a_paired_difference():
    positive, scores = simulated().get_columns()
    tested = pl.DataFrame(
        {"positive": positive, "score": scores, "flagged": positive, "champion_flagged": positive}
    )
    assert not paired_gains(tested.with_columns(champion=scores * 2)).any()
    assert (
        paired_gains(tested.with_columns(champion=scores.shuffle(0), champion_flagged=True)).min(1) > 0.1
    ).all()
