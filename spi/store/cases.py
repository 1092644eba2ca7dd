"""The queries on cases that need a join."""

from collections.abc import Collection

from sqlalchemy import and_, bindparam, exists, func, select
from sqlalchemy import case as choice

from spi.store import tables
from spi.store.transaction import Row, Store, among

cases, lines, people = tables.cases.c, tables.case_lines.c, tables.people.c
counterparts, verdicts, messages = tables.counterparts.c, tables.verdicts.c, tables.messages.c

_reporters, _others = tables.people.alias("reporters"), tables.people.alias("others")
reports = tables.reports.c
HAS_PRIORITIZED_REPORT = exists().where(reports.case == cases.id, reports.prioritized)

# A reporter who reopens a case over their quota does not get back the priority of their earlier report.
_later_reports = tables.reports.alias("later_reports").c
_IS_LATEST_BY_REPORTER = ~exists().where(
    _later_reports.case == reports.case,
    _later_reports.reporter == reports.reporter,
    _later_reports.id > reports.id,
)
REPORTED_BY_MINOR = HAS_PRIORITIZED_REPORT.where(
    _reporters.c.id == reports.reporter, _reporters.c.minor, cases.prioritized | _IS_LATEST_BY_REPORTER
)
MINOR_INVOLVED = REPORTED_BY_MINOR | exists().where(
    counterparts.case == cases.id, _others.c.id == counterparts.person, _others.c.minor
)

# All that the queue's order depends on.
PLACES = select(
    *(
        cases.id,
        cases.status,
        cases.origin,
        cases.score,
        cases.prioritized,
        cases.reopened,
        cases.leased_to,
        cases.leased_until,
    ),
    MINOR_INVOLVED.label("minor"),
).where(among(cases.status))

WITH_PERSON = (
    select(tables.cases, people.source, people.author, people.name, people.minor)
    .join(tables.people, people.id == cases.person)
    .where(among(cases.id))
)

COUNTERPARTS = (
    select(tables.counterparts, people.source, people.author, people.name, people.minor)
    .join(tables.people, people.id == counterparts.person)
    .where(among(counterparts.case))
)

TOP_LINES = (
    select(lines.score)
    .where(lines.case == bindparam("case"), lines.score.is_not(None))
    .order_by(lines.score.desc())
    .limit(bindparam("count"))
)
LINE_SINCE = (
    select(lines.score)
    .where(
        lines.case == bindparam("case"), lines.score >= bindparam("bar"), lines.since > bindparam("revision")
    )
    .limit(1)
)

_lines_in_place = tables.case_lines.join(tables.messages, messages.id == lines.message)
LINES = (
    select(lines.message, lines.score, lines.since, messages.conversation)
    .select_from(_lines_in_place)
    .where(lines.case == bindparam("case"))
)
CONVERSATIONS = (
    select(lines.case, messages.conversation)
    .select_from(_lines_in_place)
    .where(among(lines.case), messages.id <= bindparam("last"))
    .distinct()
)
WITH_LINES_IN = select(lines.case).select_from(_lines_in_place).where(among(messages.conversation)).distinct()

_signals, _conversations = tables.case_signals.c, tables.conversations.c
SIGNALS = (
    select(_signals.message, _signals.signal, _signals.score)
    .join(tables.messages, messages.id == _signals.message)
    .join(tables.conversations, _conversations.id == messages.conversation)
    .join(tables.channels, tables.channels.c.id == messages.channel)
    .where(_signals.case == bindparam("case"))
    .order_by(
        choice((tables.channels.c.dated, _conversations.first), else_=0),
        *(messages.conversation, messages.position, _signals.score.desc()),
    )
)
WITH_SIGNALS = (
    select(_signals.signal, _signals.case)
    .join(tables.cases, cases.id == _signals.case)
    .where(among(cases.status))
    .distinct()
)

NAMED_SINCE = select(counterparts.person).where(
    counterparts.case == bindparam("case"),
    exists().where(messages.conversation == counterparts.conversation, messages.id > bindparam("last")),
)

# A dismissed case, or a random check, says of no one that they are at risk.
PROTECTED_IN = (
    select(counterparts.person, counterparts.case)
    .join(tables.cases, cases.id == counterparts.case)
    .where(
        among(counterparts.person),
        cases.status != "dismissed",
        (cases.origin != "sample") | (cases.status == "confirmed") | cases.reopened,
    )
    .distinct()
    .order_by(counterparts.case)
)

# A verdict without its lines, which can be many.
VERDICTS = select(*(column for column in tables.verdicts.c if column.name != "lines")).order_by(verdicts.id)
VERDICTS_ON = VERDICTS.where(among(verdicts.case))


def places(store: Store, statuses: Collection[str]) -> list[Row]:
    return store.query(PLACES, listed=list(statuses))


def with_person(store: Store, numbers: Collection[int]) -> dict[int, Row]:
    return {row.id: row for row in store.query(WITH_PERSON, listed=list(numbers))}


def counterparts_in(store: Store, numbers: Collection[int]) -> list[Row]:
    return store.query(COUNTERPARTS, listed=list(numbers))


def top_scores(store: Store, case: int, count: int) -> list[float]:
    return store.column(TOP_LINES, case=case, count=count)


def has_line_since(store: Store, case: int, revision: int, bar: float) -> bool:
    """Whether a line that scores at least `bar` came after a revision."""
    return bool(store.query(LINE_SINCE, case=case, revision=revision, bar=bar))


def lines_in(store: Store, case: int) -> list[Row]:
    return store.query(LINES, case=case)


def signals_in(store: Store, case: int) -> list[Row]:
    """Return each `message` with each `signal` that it shows, and the `score`, in order of time."""
    return store.query(SIGNALS, case=case)


def by_signal(store: Store, statuses: Collection[str]) -> dict[str, set[int]]:
    """Return, in order of name, the cases of some statuses that show each signal."""
    found: dict[str, set[int]] = {}
    for signal, case in sorted(store.query(WITH_SIGNALS, listed=list(statuses))):
        found.setdefault(signal, set()).add(case)
    return found


def conversations_in(store: Store, numbers: Collection[int], last_message: int | None = None) -> list[Row]:
    """Return each `case` with each `conversation` that has one of its lines."""
    return store.query(
        CONVERSATIONS, listed=list(numbers), last=2**62 if last_message is None else last_message
    )


def with_lines_in(store: Store, conversations: Collection[int]) -> set[int]:
    return set(store.column(WITH_LINES_IN, listed=list(conversations)))


def seen_up_to(store: Store, case: int, person: int) -> int:
    """Return the last message that a case has been brought up to.

    Later ones may be stored and not yet scored.
    """
    seen = store.column(select(func.max(lines.message)).where(lines.case == case))[0] or 0
    later = store.column(select(func.min(messages.id)).where(messages.person == person, messages.id > seen))[0]
    return later - 1 if later else store.last_id("messages")


def named_since(store: Store, case: int, last_message: int) -> set[int]:
    """Return a case's counterparts in the conversations that have a later message."""
    return set(store.column(NAMED_SINCE, case=case, last=last_message))


def protected_in(store: Store, people: Collection[int]) -> dict[int, list[int]]:
    """Return the cases that name each of some people as someone who may need protection."""
    found: dict[int, list[int]] = {}
    for person, case in store.query(PROTECTED_IN, listed=list(people)):
        found.setdefault(person, []).append(case)
    return found


def verdicts_on(store: Store, numbers: Collection[int] | None = None) -> list[Row]:
    """Return the verdicts on some cases, or on all. Each case's come oldest first."""
    return store.query(VERDICTS) if numbers is None else store.query(VERDICTS_ON, listed=list(numbers))


def drawn_for_shadows(store: Store) -> set[int]:
    return set(store.column(select(cases.id).where(cases.origin == "sample", cases.shadow.is_not(None))))


def has_waiting_checks(store: Store) -> bool:
    """Whether any random check, or any draw for a challenger, has yet to get its first verdict."""
    query = select(cases.id).where(cases.origin == "sample", cases.status == "open", ~cases.reopened)
    return bool(store.query(query.limit(1)))


def list_budgeted_case_ids(store: Store) -> list[int]:
    """Return the sorted ids of all cases but those opened by reports over their reporter's quota."""
    return store.column(
        select(cases.id).where((cases.origin != "report") | HAS_PRIORITIZED_REPORT).order_by(cases.id)
    )


def list_prioritized_case_ids(store: Store, reporter_id: int | None, since: str) -> list[int]:
    """Return the case id of each prioritized report that a reporter sent after the ISO time `since`.

    With `reporter_id=None`, these are the anonymous reports on cases that have no lines.
    """
    query = select(reports.case).where(reports.reporter == reporter_id, reports.prioritized, reports.at > since)
    if reporter_id is None:
        query = query.where(~exists().where(lines.case == reports.case))
    return store.column(query)


def list_reports_since(store: Store, case_id: int, revision: int) -> list[Row]:
    """Return the reports that a case did not yet have at `revision`."""
    return store.query(select(tables.reports).where(reports.case == case_id, reports.since >= revision))


def count_lines_since(store: Store, case_id: int, revision: int) -> int:
    return store.column(select(func.count()).where(lines.case == case_id, lines.since > revision))[0]


def touched(store: Store, numbers: Collection[int]) -> set[int]:
    """Return the cases with a report, or with any entry in the audit log by someone other than spi."""
    audit = tables.audit.c
    by_people = select(audit.case).where(among(audit.case), audit.who != "spi")
    return {
        *store.column(by_people, listed=list(numbers)),
        *(row.case for row in store.rows(tables.reports, case=list(numbers))),
    }


def counts_by(store: Store, column: str) -> dict[str, int]:
    return dict(store.query(select(cases[column], func.count()).group_by(cases[column])))


def active_on(store: Store, day: str) -> set[int]:
    """Return the cases that were opened, reopened or decided on a day, or in a month, given as ISO's start."""
    waiting = select(cases.id).where(cases.opened.startswith(day) | cases.waiting_since.startswith(day))
    return set(store.column(waiting.union(select(verdicts.case).where(verdicts.at.startswith(day)))))


def decided_by(store: Store, reviewer: str) -> set[int]:
    return set(
        store.column(
            select(verdicts.case).where(
                and_(func.lower(verdicts.reviewer) == reviewer.lower(), ~verdicts.undone)
            )
        )
    )


def audit_log(store: Store, case: int | None = None) -> list[Row]:
    """Return entries with the `author` and `source` that they are about, if that person is still known."""
    audit = tables.audit.c
    query = select(audit.at, audit.who, audit.action, audit.case, audit.person, people.author, people.source)
    query = query.outerjoin(tables.people, people.id == audit.person).order_by(audit.id)
    return store.query(query if case is None else query.where(audit.case == case))
