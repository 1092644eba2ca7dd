"""People, who are known to the store by number and to everything else by their key, `source:id`."""

from collections.abc import Collection

import polars as pl
from sqlalchemy import bindparam, exists, func, or_, select

from spi.readers.erased import Erased, Erasure, digest, group_erasures
from spi.readers.tombstones import Tombstone
from spi.store import tables
from spi.store.transaction import Row, Store, among

people = tables.people.c
KEY = people.source + ":" + people.author

BY_DIGEST = select(people.digest, people.id).where(among(people.digest))
BY_NUMBER = select(people.id, KEY).where(among(people.id))
ERASURE_KEYS = select(tables.erasures.c.person, tables.erasures.c.at)

# Every live request needs the erasures, whose rows are large and never change.
_erasure_cache: dict[tuple[str, str], Erasure] = {}


def numbers_of(store: Store, keys: Collection[str]) -> dict[str, int]:
    """Return the numbers of those who are in the store."""
    by_digest = {digest(key): key for key in keys}
    return {by_digest[hashed]: number for hashed, number in store.query(BY_DIGEST, listed=list(by_digest))}


def keys_of(store: Store, numbers: Collection[int]) -> dict[int, str]:
    return dict(store.query(BY_NUMBER, listed=list(numbers)))


def enrol(store: Store, keys: Collection[str]) -> dict[str, int]:
    """Return everyone's number, adding those who are new."""
    numbers = numbers_of(store, keys)
    new = sorted(set(keys) - set(numbers))
    numbers |= zip(new, store.new_ids("people", len(new)), strict=True)
    store.add_tuples(
        tables.people, ((numbers[key], digest(key), *key.split(":", 1), None, None) for key in new)
    )
    return numbers


def all_keys(store: Store) -> pl.DataFrame:
    rows = store.query(select(people.id, KEY))
    return pl.DataFrame(list(map(tuple, rows)), {"number": pl.Int64, "key": pl.String}, orient="row")


def search(store: Store, words: str) -> list[int]:
    """Return those with a case whose id or display name holds some words, in any case."""
    found = (
        func.lower(column).contains(words.lower(), autoescape=True) for column in (people.author, people.name)
    )
    exact = (column.contains(words, autoescape=True) for column in (people.author, people.name))
    return store.column(
        select(people.id).join(tables.cases, tables.cases.c.person == people.id).where(or_(*found, *exact))
    )


def next_by_lot(store: Store, after: str, count: int) -> list[Row]:
    """Return people in the order of the lot who have no case, and who are in no case as someone to protect."""
    return store.query(BY_LOT, after=after, count=count)


BY_LOT = (
    select(people.id, people.digest)
    .where(
        people.digest > bindparam("after"),
        ~exists().where(tables.cases.c.person == people.id),
        ~exists().where(tables.counterparts.c.person == people.id),
    )
    .order_by(people.digest)
    .limit(bindparam("count"))
)


def list_erasure_keys(store: Store) -> list[tuple[str, str]]:
    """Return the person's digest and the time of each erasure, without loading its tombstone."""
    return [(row.person, row.at) for row in store.query(ERASURE_KEYS)]


def list_erasures(store: Store) -> list[tuple[str, Erasure]]:
    """Return the digest of the person, and the erasure, for each that the store has had."""
    keys = list_erasure_keys(store)
    for person_digest, at in set(keys) - _erasure_cache.keys():
        (row,) = store.rows(tables.erasures, person=person_digest, at=at)
        tombstone = Tombstone(**row.tombstone) if row.tombstone else None
        _erasure_cache[person_digest, at] = Erasure(at, row.last_message, row.names, tombstone)
    return [(person_digest, _erasure_cache[person_digest, at]) for person_digest, at in keys]


def erased(store: Store) -> Erased:
    return group_erasures(list_erasures(store))


def add_erasure(store: Store, person_digest: str, erasure: Erasure) -> bool:
    """Return whether the erasure is new to the store."""
    if store.count(tables.erasures, person=person_digest, at=erasure.at):
        return False
    store.add(
        tables.erasures,
        person=person_digest,
        at=erasure.at,
        last_message=erasure.last_message,
        names=erasure.names,
        tombstone=erasure.tombstone._asdict() if erasure.tombstone else None,
    )
    return True
