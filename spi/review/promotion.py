"""The last step of training: register what the stages made, and put challengers to the promotion rule."""

import time
from collections.abc import Sequence
from typing import Any

import polars as pl

from spi.datasets.corpus import Corpus
from spi.datasets.enough_labels import FEWEST_TESTED, has_labels
from spi.errors import InputError
from spi.evaluation.promotion import Verdict, judge_challenger, judge_first
from spi.evaluation.shadow import Comparison
from spi.files import read_json
from spi.review.shadow_runs import IN_SHADOW, WAITING, compare_on_traffic, shadowed
from spi.review.terms import CONFIRMED
from spi.scoring.in_force import in_force
from spi.scoring.model import Model
from spi.scoring.scores import score
from spi.store import tables
from spi.store.opening import has_store, open_store
from spi.tracking.champions import move
from spi.tracking.lineage import unseen_by
from spi.tracking.registry import CHALLENGER, CHAMPION, Registry
from spi.tracking.runs import register
from spi.workspace import Workspace

PROMOTED, REFUSED, SUPERSEDED = "promoted", "not promoted", "superseded"

# A challenger that has had verdicts keeps its place this long, or nightly training would never let them add up.
SHADOW_DAYS = 14

FIRST_UNMEASURED = (
    "there is no other. It is unmeasured, so its scores only rank people, and it flags by a budget"
)
HOW_IT_GOES_ON = (
    "\nReviewers' verdicts will decide it: see `spi models compare`. To use it now: spi models promote {}"
)


def release(workspace: Workspace, detectors: Sequence[str]) -> dict[str, Any]:
    """Judge the waiting challenger again, then the best new version.

    A decision stands, so no rollback is undone.
    """
    registry = Registry(workspace)
    versions = {detector: register(registry, detector) for detector in detectors}
    best = versions[max(reversed(detectors), key=lambda name: _assured_quality(workspace, name))]
    outcomes, current = [], shadowed(registry)
    if current:
        outcomes.append(_decide(registry, current))
    decision = registry.find(str(best)).tags.get("decision")
    if best not in (current, registry.aliases().get(CHAMPION)) and decision in (None, IN_SHADOW):
        outcomes.append(_decide(registry, best))
    return {"versions": versions, "outcome": "\n".join(outcomes) or "Nothing new to put forward."}


def _decide(registry: Registry, version: int) -> str:
    workspace, champion = registry.workspace, registry.aliases().get(CHAMPION)
    verdict = _contest(registry, version, champion)
    registry.tag(version, {f"decision_{name}": value for name, value in verdict.figures.items()})
    registry.tag(version, {"decision_reason": verdict.reason, "decision_against": champion or "chance"})
    with workspace.lock("champion"):
        if verdict.outcome != "pass":
            decision = REFUSED if verdict.outcome == "fail" else IN_SHADOW
        elif workspace.settings().promotion.wait_for_person or registry.aliases().get(CHAMPION) != champion:
            decision = WAITING
        else:
            decision = PROMOTED
            move(registry, "promote", version, verdict.reason, "the promotion rule")
        behind = _make_challenger(registry, version, decision)
    registry.tag(version, {"decision": decision})
    if behind and decision == IN_SHADOW:
        return f"Version {version} waits its turn behind version {behind}: {verdict.reason}."
    return f"Version {version} is {decision}: {verdict.reason}." + HOW_IT_GOES_ON.format(version) * (
        decision == IN_SHADOW
    )


def _make_challenger(registry: Registry, version: int, decision: str) -> int | None:
    """Make a version the challenger, unless another has the better claim. Return that other."""
    if (other := shadowed(registry)) and other != version:
        found = registry.find(str(other))
        since = float(found.tags.get("shadow_since", 0))
        has_verdicts = (
            float(found.tags.get("decision_confirmed", 0)) > 0 and time.time() - since < SHADOW_DAYS * 86_400
        )
        if decision == REFUSED or (decision == IN_SHADOW and has_verdicts):
            return other
        registry.tag(other, {"decision": SUPERSEDED})
        registry.drop_alias(CHALLENGER)
    if decision != PROMOTED and registry.aliases().get(CHALLENGER) != version:
        registry.set_alias(CHALLENGER, version)
        registry.tag(version, {"shadow_since": time.time()})
    return None


def _contest(registry: Registry, challenger: int, champion: int | None) -> Verdict:
    """Score both now, at the thresholds in force, on what neither was trained on."""
    workspace, ours = registry.workspace, registry.load(str(challenger))
    whole, settings = Corpus.load(workspace.artifacts / "corpus" / "test"), workspace.settings().promotion
    if not champion:
        return (
            judge_first(_scored(ours, whole)) if ours.card.measured else Verdict("pass", FIRST_UNMEASURED, {})
        )
    try:
        theirs = registry.load(str(champion))
    except InputError as error:
        return Verdict("wait", f"the champion cannot be compared. {str(error).rstrip('.')}", {})
    test = unseen_by(registry, challenger, unseen_by(registry, champion, whole))
    if not (theirs.card.measured or has_labels(test, FEWEST_TESTED)):
        if ours.card.measured and has_labels(whole, FEWEST_TESTED):
            return judge_first(_scored(ours, whole))
        if _confirmed(workspace) < settings.min_positives:
            return Verdict(
                "pass", "it has the latest examples and labels, and there are too few to compare on", {}
            )

    tested, other = (_scored(in_force(workspace, model), test) for model in (ours, theirs))
    tested = tested.with_columns(champion=other["score"], champion_flagged=other["flagged"])
    wanted = [model.card.params["thresholds"]["min_precision"] for model in (ours, theirs)]
    if workspace.settings().review.budget or wanted[0] != wanted[1]:
        # The operating point is then not the model's doing, so the two are given as many flags.
        rank = pl.col("score").rank("ordinal", descending=True)
        tested = tested.with_columns(flagged=(rank <= pl.col("champion_flagged").sum()).fill_null(False))
    if ours.card.detector == theirs.card.detector and _same_scores(tested):
        return Verdict("pass", "it scores the test split as the champion does", {"difference_low": 0.0})
    is_shadowed = challenger == shadowed(registry)
    return judge_challenger(
        tested, compare_on_traffic(registry, challenger) if is_shadowed else Comparison(), settings
    )


def _scored(model: Model, test: Corpus) -> pl.DataFrame:
    authors = score(model, test.messages).authors.select("author", "score", "flagged")
    return test.labels.join(authors, on="author", maintain_order="left")


def _same_scores(tested: pl.DataFrame) -> bool:
    same = ((pl.col("score") - pl.col("champion")).abs() < 1e-9) & (
        pl.col("flagged") == pl.col("champion_flagged")
    )
    return len(tested) > 0 and tested.select(same.all()).item()


def _confirmed(workspace: Workspace) -> int:
    if not has_store(workspace):
        return 0
    with open_store(workspace).reading() as store:
        return store.count(tables.cases, status=CONFIRMED)


def _assured_quality(workspace: Workspace, detector: str) -> float:
    """The low end of validation AP, because a detector validated on one fold can be high by luck."""
    figures = read_json(workspace.artifacts / detector / "metrics" / "validation.json")
    return figures["intervals"]["average_precision"]["low"] if figures else 0.0
