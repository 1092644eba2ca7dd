"""The model card that MLflow shows on a run and on its version."""

from typing import Any

from spi.datasets.enough_labels import UNMEASURED
from spi.scoring.model import Card

DEMO = "**Demo model.** It learnt a scripted gift-card scam and cannot detect grooming.\n\n"


def model_card(card: Card, data: dict[str, Any], test: dict[str, Any]) -> str:
    taught = (
        "The encoder {name} taught it, with the weights {sha256}.".format(**card.encoder)
        if card.encoder
        else "No encoder taught it."
    )
    return f"""{DEMO * card.demo}Ranks chat authors for a person to review. A flag is not a finding.

{_figures(card, data, test) if card.measured else _unmeasured(card, data)}
- {taught}
- Data {card.data_hash}, code {card.code}.
- Five or more authors used each term that it keeps, or it is in the encoder's vocabulary. Keywords are hashed.
"""


def _unmeasured(card: Card, data: dict[str, Any]) -> str:
    return f"""**Unmeasured.** {UNMEASURED}

- Its threshold flags {card.profile["flag_rate"]:.1%} of the training authors.
- Trained on {data["train"]["messages"]:,} messages with {data["train"]["positives"]:,} known positives."""


def _figures(card: Card, data: dict[str, Any], test: dict[str, Any]) -> str:
    rows = {
        card.detector: test["authors"],
        **{f"{name} baseline": row for name, row in test["baselines"].items()},
    }
    table = "\n".join(
        "| {} | {precision:.3f} | {recall:.3f} | {f05:.3f} | {average_precision:.3f} |".format(name, **row)
        for name, row in rows.items()
    )
    rare, span = test["at_prevalence"], test["intervals"]["average_precision"]
    return f"""| Test authors | Precision | Recall | F0.5 | AP |
|---|---|---|---|---|
{table}

- AP lies between {span["low"]:.3f} and {span["high"]:.3f} (95%). The threshold is {card.authors.threshold:.3f}.
- Where {rare["prevalence"]:g} of authors are positive, expect precision {rare["expected_precision"]:.3f}, \
and possibly as low as {rare["cautious_precision"]:.3f}.
- Trained on {data["train"]["messages"]:,} messages with {data["train"]["positives"]:,} positive authors, \
and tested on {data["test"]["messages"]:,} with {data["test"]["positives"]:,}.
  The figures hold only for similar chat."""
