"""Which of a channel's stored conversations new rows could repeat, join or move. Only those are read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, select

from spi.readers.deduplicate import Message
from spi.readers.messages import LONGEST_PIECE
from spi.store import tables
from spi.store.messages import microseconds
from spi.store.transaction import Row, Store, among

conversations, messages = tables.conversations.c, tables.messages.c

ENDING_AFTER = select(tables.conversations).where(
    among(conversations.channel), conversations.last >= bindparam("start")
)
WITH_IDS = select(messages.conversation, messages.platform_id, messages.time, messages.zoned).where(
    messages.channel == bindparam("channel"), among(messages.platform_id)
)

ALWAYS = -(2**62)

# A channel with more lines than this is long enough to be worth a query of its own.
LONG = 4 * LONGEST_PIECE


def windows(
    store: Store,
    channels: Mapping[int, Any],
    rows: Mapping[int, Sequence[Message]],
    same_ids: Mapping[int, list[Row]],
    silence: float,
) -> dict[int, list[Row]]:
    """Return, by channel and in order, the conversations that have to be arranged again with the new rows."""
    quiet = int(silence * 60e6)
    spans = {
        number: span for number in channels if (span := _span(channels[number], rows[number], same_ids[number]))
    }
    starts = defaultdict(list)
    for number, (first, _) in spans.items():
        channel = channels[number]
        if channel.dated:
            # Channels that are asked for much the same hour share a query.
            start = (first - quiet) // 3_600_000_000 * 3_600_000_000
        else:
            start = min(first, channel.last_line) - 1 if channel.last_line > LONG else ALWAYS
        starts[start].append(number)
    found = defaultdict(list)
    for start, numbers in starts.items():
        for conversation in store.query(ENDING_AFTER, listed=numbers, start=start):
            found[conversation.channel].append(conversation)
    return {
        number: _reached(
            channels[number], sorted(found[number], key=_order), rows[number], *spans[number], quiet
        )
        for number in spans
    }


def with_same_ids(store: Store, channel: int, rows: Sequence[Message]) -> list[Row]:
    """Return the stored messages that have the platform's ids of some rows. An edit can come at any time."""
    return store.query(WITH_IDS, channel=channel, listed={row.id for row in rows if row.id})


def _span(channel: Any, rows: Sequence[Message], same_ids: list[Row]) -> tuple[int, int] | None:
    """Return the first and last place of some rows on the channel's own scale, which is time or line."""
    known = {each.platform_id: each for each in same_ids}
    if channel.dated:
        # An edit or a deletion needs no date to find its message.
        rows = [row for row in rows if row.dated or row.id not in known]
    if not rows:
        return None
    if any(row.dated != channel.dated or not (row.dated or row.id or row.line is not None) for row in rows):
        return ALWAYS, -ALWAYS
    if channel.dated:
        # A message that arrives after its own edit takes the edit back to its time.
        edits = [known[row.id] for row in rows if row.id in known]
        times = [*(str(row.time) for row in rows), *(edit.time for edit in edits if edit.zoned is not None)]
        return microseconds(min(str(row.time) for row in rows)), microseconds(max(times))
    lines = [channel.last_line + 1 if row.line is None else row.line for row in rows]
    return min(lines), max(lines)


def _order(conversation: Row) -> tuple[int, ...]:
    return conversation.numbering, conversation.first, conversation.last, conversation.id


def _reached(
    channel: Any, pieces: list[Row], rows: Sequence[Message], first: int, last: int, quiet: int
) -> list[Row]:
    """A new row moves all that follows it, up to the next silence. Before it, only the last piece can grow."""
    if not channel.dated:
        earlier = [piece for piece in pieces if piece.numbering == channel.numbering and piece.last < first]
        growing = [piece for piece in earlier[-1:] if piece.size < LONGEST_PIECE]
        return sorted([*growing, *(piece for piece in pieces if piece.last >= first)], key=_order)

    lines = [row.line for row in rows if row.line is not None]
    lowest, highest = min(lines, default=1), max(lines, default=0)
    near = [piece for piece in pieces if piece.last >= first - quiet]
    reached: list[Row] = []
    for piece in near:
        if piece.first > max([last, *(each.last for each in reached[-1:])]) + quiet:
            break
        shares_lines = piece.first_line <= highest and lowest <= piece.last_line
        can_grow = piece.size < LONGEST_PIECE and not any(piece.last < other.last < first for other in near)
        if reached or piece.last >= first or shares_lines or can_grow:
            reached.append(piece)
    return reached
