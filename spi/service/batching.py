"""Serving the requests that are waiting in one call, which costs little more than serving one."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
from pydantic import BaseModel

from spi.errors import StoreError, TransientError
from spi.readers.cleaning import as_messages
from spi.readers.formats.base import frame
from spi.scoring.model import Model
from spi.scoring.scores import score, signal_scores
from spi.service.schemas import MAX_MESSAGES, Author, Conversation, Line, Message, Messages

TABLES: dict[str, type[BaseModel]] = {"authors": Author, "conversations": Conversation, "lines": Line}

# The longest wait for more requests, as a share of the time that the last batch took.
PATIENCE = 0.4

Answer = dict[str, Any]


class Batcher[Body: Messages]:
    def __init__(self, serve: Callable[[Sequence[Body]], list[Answer]]) -> None:
        self.serve = serve
        self._waiting: list[tuple[Body, asyncio.Future[Answer]]] = []
        self._expected, self._all_here = 0, asyncio.Event()
        self._worker: asyncio.Task[None] | None = None

    async def answer(self, body: Body) -> Answer:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((body, answer))
        if len(self._waiting) >= self._expected:
            self._all_here.set()
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(answer)

    async def _work(self) -> None:
        while self._waiting:
            batch, size = [], 0
            while self._waiting and (size := size + len(self._waiting[0][0].messages)) <= MAX_MESSAGES:
                batch.append(self._waiting.pop(0))
            start = time.monotonic()
            await self._serve(batch)
            # Under load, those just answered will be back at once. Without a short wait for them, the callers
            # would settle into two groups that take turns, and pay a batch's fixed cost twice.
            self._expected = len(self._waiting) + len(batch)
            if self._expected > 1 and size <= MAX_MESSAGES:
                self._all_here.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._all_here.wait(), PATIENCE * (time.monotonic() - start))

    async def _serve(self, batch: list[Any]) -> None:
        bodies, answers = zip(*batch, strict=True)
        try:
            results = await asyncio.to_thread(self.serve, bodies)
        except BaseException as error:  # A panic in Polars is not an Exception.
            if len(batch) == 1 or isinstance(error, TransientError | StoreError | asyncio.CancelledError):
                for answer in answers:
                    answer.set_exception(error)
            else:
                # One request's fault must not fail the others.
                for alone in batch:
                    await self._serve([alone])
        else:
            for answer, result in zip(answers, results, strict=True):
                answer.set_result(result)


def score_together(model: Model, requests: Sequence[Messages], silence: float) -> list[Answer]:
    """Each request is its own source, so that equal ids in two of them are never one person."""
    sources = [str(number) for number, request in enumerate(requests) for _ in request.messages]
    scores = score(model, as_messages(as_rows(requests), pl.Series(sources, dtype=pl.String), silence))
    answers: list[Answer] = [
        {"model": model.version, **model.caveats} | {name: [] for name in TABLES} for _ in requests
    ]
    for name, shape in TABLES.items():
        table = getattr(scores, name)
        if (by_signal := signal_scores(table)).width:
            table = table.with_columns(signals=by_signal.to_struct())
        for row in table[[field for field in shape.model_fields if field in table]].iter_rows(named=True):
            for field in row.keys() & {"conversation", "author"}:
                source, _, row[field] = row[field].partition(":")
            answers[int(source)][name].append(row)
    return answers


def as_rows(requests: Sequence[Messages]) -> pl.DataFrame:
    """Return the requests' messages end to end, with the fields that any of them gives."""
    messages = [message for request in requests for message in request.messages]
    given = {"author", "text"}.union(*(message.model_fields_set for message in messages))
    return frame(
        {
            name: [getattr(message, name) for message in messages]
            for name in Message.model_fields
            if name in given
        }
    )
