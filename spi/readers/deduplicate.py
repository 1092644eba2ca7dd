"""What "the same message" means, for files, imports and the store alike.

Within one channel, two rows by one author are the same message if the first of these that applies says so:

1. They have the same platform id.
2. They have the same line number, and the numbering has not started again in between.
3. They have the same full date and text. Equal rows are counted, so a real repeat survives.
4. With none of those, they lie in a run of rows that lines up with the start or end of what is known.

The same message with other text is an edit. It is kept once, with each of its wordings.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from difflib import SequenceMatcher

import numpy as np

# Texts that are at least this alike are taken for one text with a typo mended.
ALIKE = 0.8

# Equal rows with different line numbers are a real repeat if the numbers are at most this far apart.
NEARBY_LINES = 20


@dataclass(slots=True, eq=False)
class Message:
    """The fields are those of `messages.ROW`. `key` is for the caller to know a stored message by."""

    line: int | None
    author: str
    time: str | None
    text: str
    id: str | None = None
    to: str | None = None
    reply_to: str | None = None
    name: str | None = None
    minor: bool | None = None
    deleted: bool | None = None
    edited: bool | None = None
    attachment: str | None = None
    zoned: bool | None = None
    edits: list[str] | None = None
    numbered: bool = True
    numbering: int = 0
    key: int | None = None

    @property
    def dated(self) -> bool:
        return self.zoned is not None

    @property
    def wordings(self) -> list[str]:
        return [self.text, *(self.edits or ())]

    def absorb(self, repeat: Message) -> bool:
        """Take in what another copy of this message adds. Return whether it added anything."""
        added: dict[str, object] = {
            field: getattr(repeat, field)
            for field in ("id", "to", "reply_to", "name", "minor", "attachment")
            if getattr(self, field) is None and getattr(repeat, field) is not None
        }
        added |= {
            mark: True for mark in ("deleted", "edited") if getattr(repeat, mark) and not getattr(self, mark)
        }
        if wordings := [text for text in repeat.wordings if text and text not in self.wordings]:
            first, *later = filter(None, [*self.wordings, *wordings])
            added |= {"text": first, "edits": later or None}
        # An edit may be stamped anew, and may arrive before the message itself.
        if self.dated and repeat.dated and str(repeat.time) < str(self.time):
            added |= {"time": repeat.time}
        for field, value in added.items():
            setattr(self, field, value)
        return bool(added)


class Transcript:
    """One channel's messages. `known` need hold only those that new rows could repeat, in order.

    A channel's `numbering` counts how often its line numbers have started again without dates to tell by.
    """

    def __init__(
        self, known: Iterable[Message], silence: float, numbering: int = 0, last_line: int = 0
    ) -> None:
        self.silence, self.numbering, self.last_line = silence, numbering, last_line
        self.messages: list[Message] = []
        self.changed: set[Message] = set()
        self.met: set[Message] = set()
        self._by_id: dict[str | None, list[Message]] = defaultdict(list)
        self._by_line: dict[int | None, list[Message]] = defaultdict(list)
        self._by_time: dict[tuple[str, str | None], list[Message]] = defaultdict(list)
        for message in known:
            self._remember(message)

    def add(self, rows: Sequence[Message]) -> list[Message]:
        """Take the rows of one export or request, and return those that are new. Each then has a line.

        `met` is then the messages that the rows stand for, and `changed` has any known ones that they added to.
        """
        for row in rows:
            row.numbered = row.line is not None
        ids_hold, renumbered = self._ids_hold(rows), self._is_renumbered(rows)
        numbering = self._numbering_of([row for row in rows if row.numbered and not row.dated])
        lined_up = self._line_up([row for row in rows if not (row.numbered or row.dated)], ids_hold)
        new, self.met = [], set()
        for row in rows:
            row.numbering = numbering
            same = (
                self._with_same_id(row, ids_hold)
                or self._on_same_line(row, ids_hold, renumbered)
                or self._at_same_time(row, ids_hold, renumbered)
                or lined_up.get(row)
            )
            if same is None:
                row.line = self.last_line + 1 if row.line is None else row.line
                self._remember(row)
                new.append(row)
            elif same.absorb(row):
                self.changed.add(same)
            self.met.add(same or row)
        return new

    def _remember(self, message: Message) -> None:
        self.messages.append(message)
        if message.numbering > self.numbering:
            self.numbering, self.last_line = message.numbering, 0
        if message.numbering == self.numbering:
            self.last_line = max(self.last_line, message.line or 0)
        if message.id:
            self._by_id[message.id].append(message)
        if message.dated:
            self._by_time[message.author, message.time].append(message)
        if message.numbered or not message.dated:
            self._by_line[message.line].append(message)

    def _ids_hold(self, rows: Sequence[Message]) -> bool:
        """Some exports number their own rows in `id`.

        Those were others' before, or start again with other text.
        """
        clashes = [(row, self._by_id[row.id]) for row in rows if row.id in self._by_id and not row.deleted]
        if any(known.author != row.author for row, taken in clashes for known in taken):
            return False
        unlike = [
            row for row, taken in clashes if not row.edited and not any(_alike(known, row) for known in taken)
        ]
        from_the_top = len(unlike) > 1 and any(row.id in ("0", "1") for row, _ in clashes)
        return not (from_the_top and 2 * len(unlike) > len(clashes))

    def _is_renumbered(self, rows: Sequence[Message]) -> bool:
        """Whether dated rows put other messages on lines that are taken."""
        return any(
            not any(
                known.author == row.author and (known.time == row.time or _alike(known, row)) for known in taken
            )
            for row in rows
            if row.dated and (taken := self._by_line.get(row.line))
        )

    def _numbering_of(self, rows: Sequence[Message]) -> int:
        """Return the numbering that undated rows agree with or carry on, or else the next."""
        overlaps: dict[int, list[tuple[Message, Message]]] = defaultdict(list)
        for row in rows:
            for known in self._by_line.get(row.line, ()):
                overlaps[known.numbering].append((known, row))
        for numbering, pairs in sorted(overlaps.items(), reverse=True):
            agreeing = sum(known.author == row.author and _alike(known, row) for known, row in pairs)
            if 2 * agreeing >= len(pairs) and (agreeing > 1 or numbering == self.numbering):
                return numbering
        clashes = overlaps[self.numbering]
        other_authors = any(known.author != row.author for known, row in clashes)
        from_the_top = len(clashes) > 1 and any(row.line in (0, 1) for _, row in clashes)
        return self.numbering + (other_authors or from_the_top)

    def _with_same_id(self, row: Message, ids_hold: bool) -> Message | None:
        theirs = [known for known in self._by_id.get(row.id, ()) if known.author == row.author]
        equal = [known for known in theirs if known.time == row.time and row.text in known.wordings]
        return next(iter(equal or (theirs if ids_hold else ())), None)

    def _on_same_line(self, row: Message, ids_hold: bool, renumbered: bool) -> Message | None:
        for known in self._by_line.get(row.line, ()) if row.numbered else ():
            if known.author != row.author or (ids_hold and _ids_differ(known, row)):
                continue
            if not (known.dated and row.dated):
                if known.numbering == row.numbering:
                    return known
            elif known.time == row.time:
                if not renumbered or row.text in known.wordings:
                    return known
            # A sender that tries again, or mends a typo, may stamp the time anew.
            elif not renumbered and _minutes_apart(known, row) <= self.silence and _alike(known, row):
                return known
        return None

    def _at_same_time(self, row: Message, ids_hold: bool, renumbered: bool) -> Message | None:
        equal = [known for known in self._by_time.get((row.author, row.time), ()) if row.text in known.wordings]
        if row.line is not None and not renumbered:
            gaps = (abs(row.line - known.line) for known in equal if known.numbered and known.line is not None)
            if any(gap <= NEARBY_LINES for gap in gaps):
                return None
        free = (
            known for known in equal if known not in self.met and not (ids_hold and _ids_differ(known, row))
        )
        return next(free, None)

    def _line_up(self, rows: Sequence[Message], ids_hold: bool) -> dict[Message, Message]:
        """Pair rows with the known messages that they overlap. Rows that come before those get their lines."""
        if not rows:
            return {}
        # Where both sides have ids, those have already told.
        by_id = ids_hold and any(row.id for row in rows)
        known = [message for message in self.messages if not (by_id and message.id)]
        if not known:
            return {}
        known.sort(key=lambda message: (message.numbering, message.line))
        start_in_known, later = _continuation(known, rows)
        start_in_rows, earlier = _continuation(rows, known)
        if later >= earlier:
            return dict(zip(rows[:later], known[start_in_known:], strict=False))
        for line, row in enumerate(rows[:start_in_rows], (known[0].line or 0) - start_in_rows):
            row.line = line
        return dict(zip(rows[start_in_rows:], known[:earlier], strict=False))


def _ids_differ(one: Message, other: Message) -> bool:
    return bool(one.id and other.id and one.id != other.id)


def _alike(known: Message, row: Message) -> bool:
    if row.text in known.wordings or row.deleted:
        return True
    return SequenceMatcher(None, known.text[:500], row.text[:500]).ratio() >= ALIKE


def _minutes_apart(one: Message, other: Message) -> float:
    first, second = (datetime.fromisoformat(str(message.time)) for message in (one, other))
    return abs((first - second).total_seconds()) / 60


def _continuation(first: Sequence[Message], second: Sequence[Message]) -> tuple[int, int]:
    """Find where in `first` `second` starts, agreeing until either ends. Return that place and the length."""
    ours, theirs = (
        np.array([hash((each.author, each.time, each.text)) for each in part], np.int64).tobytes()
        for part in (first, second)
    )
    at, view = ours.find(theirs[:8]), memoryview(theirs)
    while at >= 0:
        length = min(len(ours) - at, len(theirs))
        if at % 8 == 0 and ours.startswith(view[:length], at):
            return at // 8, length // 8
        at = ours.find(theirs[:8], at + 1)
    return 0, 0
