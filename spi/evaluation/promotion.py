"""The rule that guards the champion. A challenger passes, fails, or waits for more evidence."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from spi.datasets.enough_labels import FEWEST_TESTED
from spi.evaluation.bootstrap import intervals, paired_gains
from spi.evaluation.metrics import average_precision
from spi.evaluation.shadow import Comparison
from spi.settings import PromotionSettings


class Verdict(NamedTuple):
    outcome: Literal["pass", "fail", "wait"]
    reason: str
    figures: dict[str, float]


def judge_first(judged: pl.DataFrame) -> Verdict:
    """A first model must clearly beat chance, whose average precision is the share of positives."""
    chance = len(judged.filter("positive")) / max(1, len(judged))
    bar = chance + min(chance, (1 - chance) / 10)
    low = intervals(judged)["average_precision"]["low"]
    figures = {"average_precision": average_precision(judged), "low": low, "chance": chance}
    found = f"on {judged['positive'].sum()} test positives its AP is {figures['average_precision']:.3f}"
    if low > bar:
        return Verdict("pass", f"{found}, clearly above the {chance:.3f} of chance", figures)
    return Verdict("fail", f"{found}, not clearly above the {chance:.3f} of chance", figures)


def judge_challenger(tested: pl.DataFrame, traffic: Comparison, settings: PromotionSettings) -> Verdict:
    """Weigh the test split and the verdicts on traffic, each by its positives.

    Neither model was trained on them.
    `tested` has `positive`, the challenger's `score` and `flagged`, and the `champion`'s and
    `champion_flagged`.
    """
    in_test = positives if (positives := int(tested["positive"].sum())) >= FEWEST_TESTED else 0
    figures: dict[str, float] = {"test_positives": in_test, "confirmed": traffic.confirmed}
    if not (count := in_test + traffic.confirmed):
        return Verdict("wait", "no known positive is new to both models", figures)
    found, ranks_well, f05_gains = [], True, traffic.f05_gains() * traffic.confirmed / count
    if in_test:
        ours, theirs = average_precision(tested), average_precision(tested.select("positive", score="champion"))
        ap_gains, test_gains = paired_gains(tested)
        low, high = np.quantile(ap_gains, [0.025, 0.975]).tolist()
        figures |= {
            "average_precision": ours,
            "champion": theirs,
            "difference_low": low,
            "authors": len(tested),
        }
        if ours < min(settings.floor, theirs):
            return Verdict("fail", f"its AP of {ours:.3f} is under the floor of {settings.floor}", figures)
        if high < -settings.margin:
            return Verdict(
                "fail", f"its AP of {ours:.3f} is clearly under the champion's {theirs:.3f}", figures
            )
        found.append(f"AP {ours:.3f} against {theirs:.3f}, at worst {low:+.3f}")
        ranks_well, f05_gains = low > -settings.margin, f05_gains + test_gains * in_test / count

    low, gain, high = np.quantile(f05_gains, [0.05, 0.5, 0.95]).tolist()
    figures |= {"f05_gain": gain, "f05_gain_low": low, "f05_gain_high": high}
    found.append(
        f"F0.5 {gain:+.3f} ({low:+.3f} to {high:+.3f}) "
        f"on {in_test} test positives and {traffic.confirmed} confirmed"
    )
    reason = "; ".join(found)
    if high < 0 and gain < -settings.margin:
        return Verdict("fail", f"it flags worse: {reason}", figures)
    if count < settings.min_positives:
        return Verdict("wait", f"{count} positives are too few to tell: {reason}", figures)
    flags_well = gain > -settings.margin and low > -settings.flag_margin
    # A small test split cannot settle the ranking, and must not outweigh the traffic for ever.
    if flags_well and (ranks_well or low > 0 or traffic.confirmed >= max(in_test, settings.min_positives)):
        return Verdict("pass", reason, figures)
    return Verdict("wait", f"it may be worse: {reason}", figures)
