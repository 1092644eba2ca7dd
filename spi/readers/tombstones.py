"""Keyed hashes of erased messages, by which they are recognized if they arrive again.

A row matches an erased message if it has the same author and text, and one of these holds:

- It has the same date and minute.
- It has the same channel, and the same message id or, without a date, the same line number.
- It is in a file, has the same channel, and no id, date or line number can tell the two apart.
"""

import base64
import hmac
import json
import secrets
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import polars as pl

from spi.files import fingerprint, kept_secret
from spi.readers.cutting import CHANNEL, MOMENT
from spi.workspace import Workspace

HASH_BYTES = 8

IDENTIFIER_KINDS = ("id", "line", "minute")


class Fingerprint(NamedTuple):
    """The fields of a message that are hashed. The last three are its identifiers, and may be None."""

    author: str
    channel: str
    text: str
    id: str | None
    line: int | None
    minute: str | None

    @property
    def identifier_kinds(self) -> list[str]:
        return [kind for kind in IDENTIFIER_KINDS if getattr(self, kind) is not None]


class Tombstone(NamedTuple):
    """The hashes of one erasure.

    Attributes:
        key: The HMAC key.
        hashes: The concatenated hashes, in base64.
        min_age_days: Set if spi had seen messages that it could no longer hash. A file's row then also counts
            as erased if it is dated at least this long before the erasure.
    """

    key: str
    hashes: str
    min_age_days: float | None = None

    @classmethod
    def from_messages(
        cls, key: str, messages: Iterable[Fingerprint], examples: Collection[str], min_age_days: float | None
    ) -> Tombstone:
        """Hash every copy of a person's messages, and the signals' `examples` that only they wrote."""
        copies = set(messages)
        identified = {(copy.author, copy.channel, copy.text) for copy in copies if copy.identifier_kinds}
        entries: list[list[Any]] = [["example", text] for text in examples]
        for copy in copies:
            # A copy without identifiers would match every later repeat of its text in the channel.
            if copy.identifier_kinds or (copy.author, copy.channel, copy.text) not in identified:
                entries += [*_list_exact_entries(copy), _build_loose_entry(copy, copy.identifier_kinds)]
        hashes = b"".join(sorted({_compute_hash(key, entry) for entry in entries}))
        return cls(key, base64.b64encode(hashes).decode(), min_age_days)

    @classmethod
    def from_receipt(cls, stored: dict[str, Any] | None, key: str | None) -> Tombstone | None:
        """Return None for a receipt that has no hashes, or whose key is lost."""
        if not (stored and key and stored["key_id"] == fingerprint(key)):
            return None
        return cls(key, stored["hashes"], stored["min_age_days"])

    def to_receipt(self) -> dict[str, Any]:
        return {"key_id": fingerprint(self.key), "hashes": self.hashes, "min_age_days": self.min_age_days}

    def has_message(self, message: Fingerprint, match_loosely: bool) -> bool:
        """With `match_loosely`, also match an erased message that shares no kind of identifier with it."""
        entries = list(_list_exact_entries(message))
        if match_loosely:
            other_kinds = [kind for kind in IDENTIFIER_KINDS if kind not in message.identifier_kinds]
            for size in range(len(other_kinds) + 1):
                entries += [_build_loose_entry(message, kinds) for kinds in combinations(other_kinds, size)]
        return any(map(self._has_entry, entries))

    def has_example(self, text: str) -> bool:
        return self._has_entry(["example", text])

    def _has_entry(self, entry: list[Any]) -> bool:
        return _compute_hash(self.key, entry) in _decode_hashes(self.hashes)


def list_fingerprints(messages: pl.DataFrame) -> list[Fingerprint]:
    """`messages` needs `author`, `conversation` and `text`. It may have `id`, `time` and a given `line`."""
    absent = {name: pl.lit(None, pl.String) for name in ("id", "time", "line") if name not in messages}
    table = messages.with_columns(**absent).select(
        "author",
        CHANNEL.fill_null(""),
        pl.col("text").str.strip_chars(),
        "id",
        pl.when(MOMENT.is_null()).then("line"),
        MOMENT.dt.to_string("%Y-%m-%dT%H:%M"),
    )
    return [Fingerprint(*row) for row in table.iter_rows()]


def get_or_create_key(workspace: Workspace) -> str:
    return kept_secret(workspace.erasure_key, secrets.token_hex(32))


def read_key(workspace: Workspace) -> str | None:
    return workspace.erasure_key.read_text().strip() if workspace.erasure_key.exists() else None


def _list_exact_entries(message: Fingerprint) -> Iterator[list[Any]]:
    for kind in message.identifier_kinds:
        # Some channels are named after their file, which may be renamed.
        channel = None if kind == "minute" else message.channel
        yield [kind, getattr(message, kind), message.author, channel, message.text]


def _build_loose_entry(message: Fingerprint, identifier_kinds: Iterable[str]) -> list[Any]:
    return ["loose", list(identifier_kinds), message.author, message.channel, message.text]


def _compute_hash(key: str, entry: list[Any]) -> bytes:
    return hmac.digest(key.encode(), json.dumps(entry).encode(), "sha256")[:HASH_BYTES]


@lru_cache(256)
def _decode_hashes(encoded: str) -> frozenset[bytes]:
    hashes = base64.b64decode(encoded)
    return frozenset(hashes[start : start + HASH_BYTES] for start in range(0, len(hashes), HASH_BYTES))
