"""Giving new messages their conversations, and moving the stored ones that they push along."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import polars as pl

from spi.readers.assembling import as_table
from spi.readers.cutting import arrange
from spi.store import tables
from spi.store.messages import Conversations, Stored
from spi.store.transaction import Row, Store


class Piece(NamedTuple):
    """A conversation as it is to be. `moments` are its messages' in microseconds, or None without dates."""

    channel: int
    said: list[Stored]
    moments: list[int | None]


def recut(
    store: Store,
    by_channel: Mapping[int, list[Stored]],
    stored: Mapping[int, Row],
    loaded: Conversations,
    silence: float,
) -> Conversations:
    """Arrange each channel's messages, and return the conversations that changed. One that has gone has none.

    `stored` are the rows of the conversations that the messages were in. New messages are in conversation 0.
    """
    spare = {number for number, row in stored.items() if row.channel in by_channel}
    kept, added = {}, []
    for piece in _pieces(by_channel, silence):
        # A conversation keeps its number as far as it keeps its messages.
        number = next((message.conversation for message in piece.said if message.conversation in spare), None)
        if number is None:
            added.append(piece)
            continue
        spare.remove(number)
        if piece.said != loaded[number]:
            kept[number] = piece
    changed = kept | dict(zip(store.new_ids("conversations", len(added)), added, strict=True))

    store.delete(tables.conversations, id={*spare, *kept})
    rows = (
        _as_row(number, piece, number in kept and stored[number].warned) for number, piece in changed.items()
    )
    store.add_tuples(tables.conversations, rows)
    moved = []
    for number, piece in changed.items():
        for position, message in enumerate(piece.said):
            if message.conversation and (message.conversation, message.position) != (number, position):
                moved.append({"id": message.key, "conversation": number, "position": position})
            message.conversation, message.position = number, position
    store.update_each(tables.messages, moved)
    return {number: [] for number in spare} | {number: piece.said for number, piece in changed.items()}


def _pieces(by_channel: Mapping[int, list[Stored]], silence: float) -> Iterator[Piece]:
    if not (messages := [message for said in by_channel.values() for message in said]):
        return
    columns = ["line", "numbered", "numbering", "time", "id", "text"]
    if any(message.edits for message in messages):
        columns.append("edits")
    table = as_table(messages, columns).with_row_index("row")
    channels = pl.Series("conversation", [channel for channel, said in by_channel.items() for _ in said])
    table = arrange(table.with_columns(channels), silence)
    places = table.select("piece", "conversation", "row", pl.col("moment").dt.epoch("us")).rows()
    for (_, channel), group in groupby(places, itemgetter(0, 1)):
        *_, rows, moments = zip(*group, strict=True)
        yield Piece(channel, [messages[row] for row in rows], list(moments))


def _as_row(number: int, piece: Piece, warned: bool) -> tuple:
    lines = [message.line or 0 for message in piece.said]
    moments = [moment for moment in piece.moments if moment is not None]
    numbering, places = (0, moments) if moments else (piece.said[0].numbering, lines)
    first_arrival = min(message.arrived for message in piece.said)
    span = (min(places), max(places), min(lines), max(lines))
    return number, piece.channel, numbering, *span, len(piece.said), first_arrival, warned
