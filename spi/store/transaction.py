"""One transaction on the store, with the plain queries that need no join."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Executable, Table, bindparam, delete, func, insert, select, update

from spi.store import tables

# Databases limit the parameters of one statement.
LONGEST_LIST = 10_000

# A row's columns are read by name or by place, and are known only when the query runs.
Row = Any

LISTS = (list, set, frozenset, tuple)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def among(column: Any, name: str = "listed") -> Any:
    """The condition that a column is in the list that a parameter gives."""
    return column.in_(bindparam(name, expanding=True))


class Store:
    """In `where`, a list or set means any of its values. There may be one such list, of any length."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def query(self, statement: Executable, **values: Any) -> list[Row]:
        return [row for part in _sliced(values) for row in self.connection.execute(statement, part).all()]

    def column(self, statement: Executable, **values: Any) -> list[Any]:
        return [row[0] for row in self.query(statement, **values)]

    def run(self, statement: Executable, **values: Any) -> int:
        """Return how many rows were changed."""
        return sum(self.connection.execute(statement, part).rowcount for part in _sliced(values))

    def rows(self, table: Table, **where: Any) -> list[Row]:
        return self.query(_matching(select, table, _shape(where)), **_prefixed(where))

    def row(self, table: Table, **where: Any) -> Row | None:
        return next(iter(self.rows(table, **where)), None)

    def count(self, table: Table, **where: Any) -> int:
        return sum(self.column(_matching(_count, table, _shape(where)), **_prefixed(where)))

    def update(self, table: Table, values: Mapping[str, Any], **where: Any) -> int:
        statement = _matching(update, table, _shape(where))
        return sum(
            self.connection.execute(statement, {**values, **part}).rowcount
            for part in _sliced(_prefixed(where))
        )

    def update_each(self, table: Table, rows: Sequence[Mapping[str, Any]], key: str = "id") -> None:
        """Give each row, found by its `key`, its other values."""
        if rows:
            values = [{f"where_{name}" if name == key else name: row[name] for name in row} for row in rows]
            self.connection.execute(_matching(update, table, ((key, False),)), values)

    def delete(self, table: Table, **where: Any) -> int:
        return self.run(_matching(delete, table, _shape(where)), **_prefixed(where))

    def add(self, table: Table, **values: Any) -> Any:
        """Insert a row, and return its new id if the table has ids."""
        if "id" in table.c and "id" not in values:
            values["id"] = self.new_ids(table.name, 1)[0]
        self.connection.execute(_insert(table), values)
        return values.get("id")

    def add_all(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self.connection.execute(_insert(table), rows)

    def add_tuples(self, table: Table, rows: Iterable[tuple[Any, ...]]) -> None:
        """Insert whole rows in the order of the columns, several times as fast. JSON must be text already."""
        if rows := list(rows):
            self.connection.exec_driver_sql(_positional_insert(table, self.connection.dialect), rows)

    def new_ids(self, counter: str, count: int) -> range:
        if not count:
            return range(0)
        (last,) = self.column(ADVANCE, counter=counter, step=count) or [None]
        if last is None:
            self.add(tables.counters, name=counter, last=(last := count))
        return range(last - count + 1, last + 1)

    def last_id(self, counter: str) -> int:
        found = self.row(tables.counters, name=counter)
        return found.last if found else 0

    def fact(self, name: str) -> str | None:
        found = self.row(tables.facts, name=name)
        return found.value if found else None

    def set_fact(self, name: str, value: str) -> None:
        self.delete(tables.facts, name=name)
        self.add(tables.facts, name=name, value=value)

    def record(self, who: str, action: str, case: int | None = None, person: int | None = None) -> None:
        """Add to the audit log."""
        self.add(tables.audit, at=now(), who=who, action=action, case=case, person=person)


ADVANCE = (
    update(tables.counters)
    .where(tables.counters.c.name == bindparam("counter"))
    .values(last=tables.counters.c.last + bindparam("step"))
    .returning(tables.counters.c.last)
)


def _shape(where: Mapping[str, Any]) -> tuple[tuple[str, bool], ...]:
    return tuple((name, isinstance(value, LISTS)) for name, value in where.items())


def _prefixed(where: Mapping[str, Any]) -> dict[str, Any]:
    return {f"where_{name}": value for name, value in where.items()}


def _sliced(values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    name = next((name for name, value in values.items() if isinstance(value, LISTS)), None)
    if name is None:
        yield values
        return
    listed = list(values[name])
    for start in range(0, len(listed), LONGEST_LIST):
        yield values | {name: listed[start : start + LONGEST_LIST]}


def _count(table: Table) -> Any:
    return select(func.count()).select_from(table)


# Building a statement takes longer than running it, so each is built once.
@lru_cache(None)
def _matching(verb: Any, table: Table, shape: tuple[tuple[str, bool], ...]) -> Any:
    conditions = (
        among(table.c[name], f"where_{name}") if is_list else table.c[name] == bindparam(f"where_{name}")
        for name, is_list in shape
    )
    return verb(table).where(*conditions)


@lru_cache(None)
def _insert(table: Table) -> Any:
    return insert(table)


@lru_cache(64)
def _positional_insert(table: Table, dialect: Any) -> str:
    return str(insert(table).compile(dialect=dialect))
