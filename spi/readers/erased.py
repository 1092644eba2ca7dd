"""Keeping erased people's messages and names from coming back in. They are known by a hash of their key."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from spi.files import read_versioned
from spi.readers.cutting import MOMENT
from spi.readers.tombstones import Fingerprint, Tombstone, list_fingerprints, read_key
from spi.workspace import Workspace

FORMAT = 2

# How far a local clock can be behind and ahead of UTC.
BEHIND, AHEAD = timedelta(hours=12), timedelta(hours=14)

# Where an id can start or end inside a longer name: anywhere but between two letters or digits.
EDGE = re.compile(r"(?<![^\W_])|(?![^\W_])")


class Erasure(NamedTuple):
    """When a person was erased, and the time that their last message bore.

    `names` has the length of their id and of each display name, by its digest, so that it is known in a longer
    name. Without a `tombstone`, their old messages can be told from new ones only by date.
    """

    at: str
    last_message: str | None = None
    names: Mapping[str, int] | None = None
    tombstone: Tombstone | None = None

    @classmethod
    def from_receipt(cls, receipt: Mapping[str, Any], key: str | None) -> Erasure:
        tombstone = Tombstone.from_receipt(receipt.get("tombstone"), key)
        return cls(receipt["at"], receipt.get("last_message"), receipt.get("names"), tombstone)

    def to_receipt(self) -> dict[str, Any]:
        tombstone = self.tombstone.to_receipt() if self.tombstone else None
        return {"at": self.at, "last_message": self.last_message, "names": self.names, "tombstone": tombstone}

    def cutoff(self, zoned: bool) -> datetime:
        """Return the time after which a message is new. A local time is judged by the person's own last one."""
        moment = datetime.fromisoformat(self.at).replace(tzinfo=None)
        if zoned:
            return moment
        last = datetime.fromisoformat(self.last_message) if self.last_message else moment - BEHIND
        return min(max(last, moment - BEHIND), moment + AHEAD)


# Every erasure of each person, by the digest of their key.
Erased = Mapping[str, Sequence[Erasure]]


def digest(author: str) -> str:
    return hashlib.sha256(f"erased {author}".encode()).hexdigest()


def group_erasures(erasures: Iterable[tuple[str, Erasure]]) -> Erased:
    """Group pairs of a digest and an erasure. Of two copies of one erasure, the first is kept."""
    by_person: dict[str, dict[str, Erasure]] = {}
    for person_digest, erasure in erasures:
        by_person.setdefault(person_digest, {}).setdefault(erasure.at, erasure)
    return {person_digest: list(by_time.values()) for person_digest, by_time in by_person.items()}


def read_erasures(workspace: Workspace) -> list[tuple[str, Erasure]]:
    """Return the digest and the erasure in each receipt."""
    receipts = (read_versioned(path, FORMAT) for path in sorted(workspace.erasures.glob("[0-9]*.json")))
    key = read_key(workspace)
    return [(receipt["person"], Erasure.from_receipt(receipt, key)) for receipt in receipts]


def erased_in(workspace: Workspace) -> Erased:
    return group_erasures(read_erasures(workspace))


def erased_here() -> Erased:
    """The same for the current folder, which need not be a workspace."""
    return erased_in(workspace) if (workspace := Workspace.find()) else {}


def is_erased(rows: pl.DataFrame, erased: Erased, live: bool = False, column: str = "author") -> pl.Series:
    """Return which rows were erased with the person in `column`.

    Their other rows are read, whatever their dates: being erased must not put anyone beyond review.
    """
    mask = pl.repeat(False, len(rows), eager=True)
    for key in rows[column].drop_nulls().unique():
        for erasure in erased.get(digest(key), ()):
            indices = (rows[column] == key).arg_true()
            mask.scatter(indices.filter(_match_erasure(rows[indices], erasure, erased, live)), True)
    return mask


def _match_erasure(rows: pl.DataFrame, erasure: Erasure, erased: Erased, live: bool) -> pl.Series:
    zoned = pl.col("zoned") if "zoned" in rows else pl.lit(False)
    cutoff = pl.when(zoned).then(erasure.cutoff(True)).otherwise(erasure.cutoff(False))
    # Null for a row without a date.
    ages = rows.select((cutoff - MOMENT) / timedelta(days=1)).to_series()
    if not (tombstone := erasure.tombstone):
        return (ages >= 0).fill_null(not live)

    messages = list_fingerprints(rows)
    channels = {name: _list_renamings(name, erased) for name in {message.channel for message in messages}}

    def is_match(message: Fingerprint, age_days: float | None) -> bool:
        match_loosely = not live and (age_days is None or age_days >= 0)
        return any(
            tombstone.has_message(message._replace(channel=channel), match_loosely)
            for channel in channels[message.channel]
        )

    matches = pl.Series(list(map(is_match, messages, ages, strict=True)), dtype=pl.Boolean)
    if live or tombstone.min_age_days is None:
        return matches
    return matches | (ages >= tombstone.min_age_days).fill_null(False)


def _list_renamings(channel: str, erased: Erased) -> set[str]:
    """Return each key that a channel may have had when it was hashed, since erasures rename channels."""
    source, separator, name = channel.partition(":")
    variants = {name}
    if hide_names(name, source, names_of(erased)) != name:
        for person_digest, erasures in erased.items():
            names = names_of({person_digest: erasures})
            variants |= {hide_names(variant, source, names) for variant in variants}
    return {source + separator + variant for variant in variants}


class Names(NamedTuple):
    digests: frozenset[str]
    lengths: list[int]


def names_of(erased: Erased) -> Names:
    erasures = chain.from_iterable(erased.values())
    every = {hashed: length for erasure in erasures for hashed, length in (erasure.names or {}).items()}
    return Names(frozenset(every), sorted(set(every.values()), reverse=True))


def hide_names(name: str, source: str, names: Names) -> str:
    """Replace erased people's names in that of a channel or file, such as `WhatsApp Chat with Ann`."""
    edges = {found.start() for found in EDGE.finditer(name)}
    for start in sorted(edges):
        for end in (start + length for length in names.lengths if start + length in edges):
            if (
                is_distinctive(name[start:end])
                and (hashed := digest(f"{source}:{name[start:end]}")) in names.digests
            ):
                return f"{name[:start]}erased{hashed[:8]}{hide_names(name[end:], source, names)}"
    return name


def hide_names_in(keys: pl.Series, names: Names) -> pl.Series:
    """The same for conversations' keys."""
    hidden = {}
    for key in keys.drop_nulls().unique() if names.digests else ():
        source, _, name = key.partition(":")
        if (other := hide_names(name, source.partition("~")[0], names)) != name:
            hidden[key] = f"{source}:{other}"
    return keys.replace(hidden) if hidden else keys


def is_distinctive(name: str) -> bool:
    """A short number is a count or a date more often than a person."""
    return len(name) >= 5 or not name.isdecimal()
