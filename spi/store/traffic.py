"""When conversations took place, in days since 1970: by their own dates, or else by their arrival."""

from sqlalchemy import bindparam, case, func, select

from spi.store import tables
from spi.store.transaction import Store

conversations, channels, messages = tables.conversations.c, tables.channels.c, tables.messages.c

# A conversation that is dated further than this after its arrival has a wrong clock, and is ignored.
MAX_DAYS_AHEAD = 365

# The traffic's day is this quantile of the latest days of at least `MIN_AUTHOR_COUNT` recent authors.
LATEST_DAY_QUANTILE = 0.9
MIN_AUTHOR_COUNT = 20

ARRIVAL_DAY = conversations.first_arrival / 86_400.0
DAY = case((channels.dated, conversations.last / 86_400e6), else_=ARRIVAL_DAY)

BY_AUTHOR = (
    select(messages.person)
    .join(tables.conversations, conversations.id == messages.conversation)
    .join(tables.channels, channels.id == conversations.channel)
    .where(DAY <= ARRIVAL_DAY + MAX_DAYS_AHEAD)
    .group_by(messages.person)
)
NEWEST_MESSAGE_IDS = select(messages.id).order_by(messages.id.desc()).limit(bindparam("message_count"))
LAST_DAYS = BY_AUTHOR.add_columns(func.max(DAY)).where(messages.id.in_(NEWEST_MESSAGE_IDS))
FIRST_DAYS = BY_AUTHOR.add_columns(func.min(DAY)).where(bindparam("day") < DAY)


def latest_day(store: Store) -> float:
    """Return the day that the traffic has reached. Each author counts once, so no single clock can move it."""
    message_count = 2000
    while True:
        days = sorted(day for _, day in store.query(LAST_DAYS, message_count=message_count))
        if len(days) >= MIN_AUTHOR_COUNT or message_count >= store.last_id("messages"):
            return float(days[int((len(days) - 1) * LATEST_DAY_QUANTILE)]) if days else 0.0
        message_count *= 10


def active_since(store: Store, day: float) -> tuple[set[int], float]:
    """Return the people who wrote after a day, and the first day on which any of them did."""
    rows = store.query(FIRST_DAYS, day=day)
    return {person for person, _ in rows}, float(min((first for _, first in rows), default=day))
