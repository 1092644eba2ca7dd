"""What reviewers teach the signals. It is kept in the store, and copied among the data when training starts."""

import polars as pl

from spi.datasets import examples
from spi.errors import InputError
from spi.review.cases import find
from spi.store import cases, messages, tables
from spi.store.opening import has_store, open_store
from spi.store.transaction import Store, now
from spi.workspace import Workspace


def answer(store: Store, reviewer: str, signal: str, text: str, author: str, positive: bool | None) -> None:
    """Keep whether a line of the training data shows a signal. With None, take the answer back."""
    store.delete(tables.examples, signal=signal, text=text)
    if positive is not None:
        _add(store, reviewer, signal, text, author, positive, None)
    store.record(reviewer, f"teach: {signal}")


def mark(store: Store, reviewer: str, signal: str, case: int, message: int, positive: bool | None) -> None:
    """Likewise for a line in a case's conversations. That example goes when its message does."""
    row = store.row(tables.messages, id=message)
    if not row or row.conversation not in {
        each.conversation for each in cases.conversations_in(store, [find(store, case).id])
    }:
        raise InputError("That line is no longer in this case. It may have expired or been erased.")
    line = next(
        each for each in messages.load(store, [row.conversation])[row.conversation] if each.key == message
    )
    if not line.text.strip():
        raise InputError("That line has no text to learn from.")
    store.delete(tables.examples, signal=signal, message=message)
    if positive is not None:
        _add(store, reviewer, signal, "\n".join(line.wordings), line.author, positive, message)
    store.record(reviewer, f"teach: {signal}", case)


def answers_in(store: Store) -> pl.DataFrame:
    rows = [
        (row.signal, row.text, False, row.positive, "marked" if row.message else "asked", row.author)
        for row in sorted(store.rows(tables.examples))
    ]
    return pl.DataFrame(rows, examples.EXAMPLES, orient="row")


def current_examples(workspace: Workspace) -> pl.DataFrame:
    """Return what defines each signal, with the answers that no training has used yet."""
    if not has_store(workspace):
        return examples.load(workspace)
    with open_store(workspace).reading() as store:
        return examples.load(workspace, answers_in(store))


def write_answers(workspace: Workspace) -> None:
    """Without a store, as in a colleague's clone, the copy stays as it is.

    The caller holds the workspace lock.
    """
    if has_store(workspace):
        with open_store(workspace).reading() as store:
            examples.write(workspace, examples.ANSWERS, answers_in(store))


def _add(
    store: Store, reviewer: str, signal: str, text: str, author: str, positive: bool, message: int | None
) -> None:
    facts = {"signal": signal, "text": text, "author": author, "positive": positive, "message": message}
    store.add(tables.examples, **facts, reviewer=reviewer, at=now())
