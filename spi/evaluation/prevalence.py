"""What measured rates would mean where positives are rarer than in the test data."""


def highest_likely_rate(hits: float, trials: float) -> float:
    """Clopper and Pearson's upper 95% bound on a binomial rate."""
    from scipy.special import betaincinv

    return float(betaincinv(hits + 1, trials - hits, 0.95)) if hits < trials else 1.0


def at_prevalence(figures: dict[str, float], prevalence: float) -> dict[str, float]:
    """Project a `summary`. The cautious figures use the 95% upper bound of the false-alarm rate,
    which matters because a test with no false alarm does not show that there are none."""
    alarms, negatives = figures["flagged"] - figures["hits"], figures["total"] - figures["positives"]
    rates = {
        "expected": alarms / max(1, negatives),
        "cautious": highest_likely_rate(alarms, negatives),
    }
    found = figures["recall"] * prevalence
    projection = {"prevalence": prevalence, "found_per_million": found * 1e6}
    for name, rate in rates.items():
        false = rate * (1 - prevalence)
        projection[f"{name}_precision"] = found / (found + false) if found else 0.0
        projection[f"{name}_false_alarms_per_million"] = false * 1e6
    return projection
