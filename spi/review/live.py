"""Messages as they happen: stored, scored and answered for, several requests at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from spi.errors import SpiError, TransientError, scrubbed
from spi.readers.cleaning import clean_rows
from spi.readers.formats.base import Reading
from spi.review.author_scores import CurrentScore
from spi.review.intake import Intake, Outcome
from spi.store import people
from spi.store.ingest import Ingested, ingest


@dataclass(frozen=True)
class Received:
    """What became of one request. `authors` is everyone in its conversations, highest score first."""

    new: int
    repeated: int
    erased: int
    opened: int
    warned: list[str]
    authors: list[tuple[str, CurrentScore]]


def receive(
    intake: Intake, raw: pl.DataFrame, sources: Sequence[str], sizes: Sequence[int], silence: float
) -> list[Received]:
    """`raw` has some requests' rows end to end, and each request has a source and a size."""
    request = pl.Series([number for number, size in enumerate(sizes) for _ in range(size)], dtype=pl.Int64)
    with intake.database.writing() as store:
        # Under the write lock, so that nothing of an erased person's can slip in behind the erasure.
        reading = Reading(erased=people.erased(store), live=True)
        rows = clean_rows(raw, pl.Series(sources, dtype=pl.String).gather(request), reading, exports=request)
        ingested = ingest(store, rows, silence)
    try:
        with scrubbed():
            outcome = intake.score_at_once(ingested)
    except SpiError as error:
        # The batcher retries other errors, and would then count these committed messages as repeats.
        raise TransientError(f"The messages are stored, but not yet scored. Send them again. {error}") from None
    kept = Counter(rows["export"].to_list())

    # A case or a warning is told to the first request that it concerns, or else to the last of all.
    answers, untold_cases, untold_warnings = [], set(outcome.opened), dict(outcome.warned)
    for number, size in enumerate(sizes):
        authors, new = _authors(ingested, number, outcome), len(ingested.new[number])
        opened = set(untold_cases) if number == len(sizes) - 1 else untold_cases & set(authors)
        untold_cases -= opened
        warned = sorted(untold_warnings.pop(each) for each in ingested.met[number] & set(untold_warnings))
        ranked = sorted(authors.values(), key=lambda author: (-author[1].score, author[0]))
        answers.append(Received(new, kept[number] - new, size - kept[number], len(opened), warned, ranked))
    return answers


def _authors(ingested: Ingested, request: int, outcome: Outcome) -> dict[int, tuple[str, CurrentScore]]:
    said = (message for number in ingested.met[request] for message in ingested.conversations[number])
    return {
        each.person: (each.author, outcome.current_scores[each.person])
        for each in said
        if each.person in outcome.current_scores
    }
