"""Writing reviewers' verdicts among the DVC-tracked data, for the next training run."""

from collections import Counter

import polars as pl

from spi.datasets import reviewed
from spi.datasets.corpus import LABELS, Corpus
from spi.datasets.imports import imports
from spi.files import read_json
from spi.readers.messages import SCHEMA
from spi.review.cases import near_own
from spi.review.labels import current_labels
from spi.review.terms import CONFIRMED, DISMISSED, UNSURE
from spi.store import cases, messages, tables
from spi.store.opening import has_store, open_store
from spi.store.transaction import Store
from spi.workspace import Workspace

UNUSED = {
    "in_test": "on people who are in the test split, or spoke with its positives",
    "no_text": "whose text has expired or never came",
    "labelled_positive": "dismissed, but positive in an import",
    "demo": "on a demo model's cases",
    UNSURE: "unsure",
}


def write_feedback(workspace: Workspace) -> dict[str, int]:
    """Return how many labels were written, and how many cases gave none: `unsure`, `demo`.

    Everyone else stays unknown. Without a store, as in a colleague's clone, the labels stay as they are.
    The caller holds the workspace lock.
    """
    counts = Counter(dict.fromkeys((CONFIRMED, DISMISSED, UNSURE, "demo"), 0))
    if not has_store(workspace):
        return dict(counts)
    # What was decided of the demo's scam teaches only the demo.
    demo = any(entry.demo for entry in imports(workspace))
    with open_store(workspace).reading() as store:
        labels = current_labels(store)
        used = {
            number: verdict for number, verdict in sorted(labels.items()) if demo or not verdict.model["demo"]
        }
        counts.update(verdict.verdict for verdict in used.values())
        counts["demo"] = len(labels) - len(used)
        counts[UNSURE] = sum(case.id not in labels for case in store.rows(tables.cases, status=UNSURE))
        corpus, store_id = _as_corpus(store, used, workspace.settings().inbox.silence), store.fact("id")
    reviewed.save(workspace, corpus, store_id)
    return dict(counts)


def feedback_report(workspace: Workspace, written: dict[str, int]) -> str:
    """Say which verdicts the last training run used, and why it left the others.

    `written` is from `write_feedback`.
    """
    counts = written | read_json(workspace.artifacts / "corpus" / "metrics" / "validate.json")["verdicts"]
    if not any(counts.values()):
        return ""
    unused = "".join(f"\n  Not used: {counts[name]:,} {why}." for name, why in UNUSED.items() if counts[name])
    kept = (
        ""
        if has_store(workspace)
        else "\n  There is no store here, so these are the labels in data/chats, as they were."
    )
    return (
        "\nFrom review, training used {confirmed:,} confirmed and {dismissed:,} dismissed.".format(**counts)
        + unused
        + kept
    )


def _as_corpus(store: Store, verdicts: dict, silence: float) -> Corpus:
    """Each label comes with the lines that it was given on, as far as they have not expired."""
    people = cases.with_person(store, verdicts)
    conversations = sorted(cases.conversations_in(store, verdicts))
    loaded = messages.load(store, {row.conversation for row in conversations})
    keys = messages.conversation_keys(store, silence, loaded).rows_by_key("number", unique=True)
    rows: dict[int, tuple] = {}
    for case, number in conversations:
        key, offset = keys[number]
        seen = [message for message in loaded[number] if message.key <= verdicts[case].last_message]
        for message in near_own(seen, people[case].person):
            row = (
                reviewed.own_conversation(key, case),
                offset + message.position + 1,
                message.author,
                message.time,
            )
            rows.setdefault(message.key, (*row, "\n".join(message.wordings)))
    labels = [
        (f"{people[case].source}:{people[case].author}", each.verdict == CONFIRMED)
        for case, each in verdicts.items()
    ]
    lines = pl.DataFrame(list(rows.values()), SCHEMA, orient="row").sort("conversation", "line")
    return Corpus(lines, pl.DataFrame(labels, LABELS, orient="row"))
