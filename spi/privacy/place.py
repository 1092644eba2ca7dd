"""What every place that holds chat text can do: say what it has of a person, remove that, and expire."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple, Protocol

import polars as pl

from spi.readers.erased import Erased, Erasure, digest, hide_names, hide_names_in, names_of
from spi.readers.tombstones import Fingerprint, Tombstone, list_fingerprints
from spi.review.holds import Held, held
from spi.store.opening import open_store
from spi.workspace import Workspace

SHORTEST_DISPLAY_NAME = 6

# Says of an author's key whether they are being looked for.
Wanted = Callable[[str], bool]


@dataclass(frozen=True)
class Person:
    """Someone who is being erased. `display_names` are those that the store had."""

    key: str
    erasure: Erasure
    display_names: tuple[str, ...] = ()

    @classmethod
    def now(
        cls, key: str, last_message: str | None, display_names: Iterable[str], tombstone: Tombstone
    ) -> Person:
        """A short display name is too many other people's as well to be taken out of every name."""
        source, _, name = key.partition(":")
        spellings = (name, *(each for each in display_names if len(each) >= SHORTEST_DISPLAY_NAME))
        names = {digest(f"{source}:{each}"): len(each) for each in spellings}
        return cls(
            key,
            Erasure(datetime.now(UTC).isoformat(timespec="microseconds"), last_message, names, tombstone),
            spellings[1:],
        )

    @property
    def spellings(self) -> list[str]:
        return [self.key.partition(":")[2], *self.display_names]

    @property
    def erased(self) -> Erased:
        return {digest(self.key): [self.erasure]}

    def hidden_in(self, name: str) -> str:
        """Return the name of a file or channel without theirs in it."""
        return hide_names(name, self.key.partition(":")[0], names_of(self.erased))

    def hidden_in_keys(self, keys: pl.Series) -> pl.Series:
        naming = keys.filter(keys.str.contains_any(self.spellings)).unique()
        return keys.replace(naming, hide_names_in(naming, names_of(self.erased))) if len(naming) else keys

    def is_named_in(self, table: pl.LazyFrame) -> bool:
        """Whether the key of some `conversation` has their name in it."""
        likely = table.select("conversation").filter(pl.col("conversation").str.contains_any(self.spellings))
        keys = likely.unique().collect().to_series()
        return not self.hidden_in_keys(keys).equals(keys)


class Copy(NamedTuple):
    """Some of a place. `rows` counts by key, since one id may be in several sources."""

    place: str
    rows: dict[str, int]
    remove: Callable[[Person], object]
    effect: str = "their rows are removed"
    # What the removal will leave, for the receipt.
    out_of_reach: tuple[str, ...] = ()
    # Whether the keys are only what the ids could stand for.
    unsure: bool = False
    # By key: the messages that they wrote or received. None for the store, and for derived data.
    messages: Mapping[str, list[Fingerprint]] | None = None
    # By key: how many of their messages were scored, which spi may have no copy of.
    scored_counts: Mapping[str, int] | None = None
    # Keys of those who share a conversation with them here.
    contacts: frozenset[str] = frozenset()
    # By key: the signals' examples that only they wrote.
    examples: Mapping[str, list[str]] | None = None


@dataclass
class Expiry:
    """One pass of retention. Each place adds to `counts`, and the store says whose messages went."""

    workspace: Workspace
    cutoff: float
    counts: Counter[str] = field(default_factory=Counter)
    authors: set[str] = field(default_factory=set)

    @cached_property
    def held(self) -> Held:
        with open_store(self.workspace).reading() as store:
            return held(store)


class Place(Protocol):
    def find(self, wanted: Wanted) -> Iterator[Copy]: ...

    def hide_name(self, person: Person) -> None:
        """Rename what is named after someone, even where they wrote nothing."""

    def expire(self, expiry: Expiry) -> None: ...

    def out_of_reach(self, key: str) -> Iterator[str]:
        """Name what may hold the person's text, and is beyond `find`. It is called after that."""


def rows_by_key(table: pl.LazyFrame, wanted: Wanted) -> dict[str, int]:
    """Count the rows that someone wrote, and those that were sent to them."""
    found = Counter[str]()
    for column in {"author", "to"} & set(table.collect_schema()):
        counts = table.group_by(column).len().collect(engine="streaming")
        found.update({key: count for key, count in counts.rows() if key and wanted(key)})
    return dict(found)


def collect_fingerprints(table: pl.LazyFrame, keys: Collection[str]) -> dict[str, list[Fingerprint]]:
    """Return, for each key, the messages that they wrote or received."""
    return {key: list_fingerprints(table.filter(_build_filter(table, [key])).collect()) for key in keys}


def find_contacts(table: pl.LazyFrame, keys: Collection[str]) -> frozenset[str]:
    """Return everyone in the conversations in which any of `keys` wrote or received a message."""
    if not keys:
        return frozenset()
    shared = table.join(table.filter(_build_filter(table, keys)), on="conversation", how="semi")
    return frozenset(rows_by_key(shared, lambda key: True))


def _build_filter(table: pl.LazyFrame, keys: Collection[str]) -> pl.Expr:
    columns = {"author", "to"} & set(table.collect_schema())
    return pl.any_horizontal(pl.col(*columns).is_in(list(keys)))
