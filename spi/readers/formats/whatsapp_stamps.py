"""The stamps that start WhatsApp's messages, in any locale, and which of them people only typed."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from spi.errors import InputError
from spi.readers.formats import DATE_ORDERS

MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff"
GAP = rf"[\s{MARKS}]*"
DATE = rf"(\d{{1,4}}){GAP}([./-]){GAP}(\d\d?){GAP}[./-]{GAP}(\d{{1,4}})\.?{GAP}([,،]?)"
CLOCK = r"([^\d\[\]]{1,14}?)(\d\d?)([:.])(\d\d)(?:[:.](\d\d))?([^\d\[\]<>:]{0,16}?)"
WHOLE_CLOCK = re.compile(f"{CLOCK}$")
STAMP = re.compile(
    rf"{GAP}(?P<bracket>\[)?{GAP}(?P<date>{DATE})(?P<clock>{CLOCK})(?P<end>(?(bracket)\]|(?:\s[-–]|:)))[ \xa0]"
)

# The words for the halves of a day, without their dots and spaces.
MORNING = re.compile(
    "am|vorm|fm|ap|de|dop|sa|öö|πμ|ص|上午|早上|清晨|凌晨|午前|오전|damanhã|damadrugada|morgens|pg|дп"
)
EVENING = re.compile(
    "pm|nachm|em|ip|du|odp|ch|ös|μμ|م|下午|中午|傍晚|晚上|午後|오후|datarde|danoite|abends|mittags|ptg|пп"
)
NEITHER = ("", "à", "às", "um", "kl", "klo", "uhr", "h", "г", "น")

TWELVE_HOURS = " AM"

# No change of clock or zone moves a time further than this.
LONGEST_SHIFT = timedelta(hours=26)

# A run of up to this many stamps that are further out of line with those around them was typed or pasted.
LONGEST_PASTE = 30


class Stamp(NamedTuple):
    """One export writes every stamp in one `style`.

    `clock` is None if it cannot be read. The text starts at `end`.
    """

    style: tuple[str, str, str]
    date: tuple[str, str, str]
    clock: timedelta | None
    end: int


def stamp_of(line: str) -> Stamp | None:
    if not (found := STAMP.match(line)):
        return None
    date_text, clock_text, closing = found.group("date", "clock", "end")
    (date, date_style), (clock, clock_style) = _date(date_text), _clock(clock_text)
    return Stamp((closing, date_style, clock_style), date, clock, found.end())


def is_ios(stamp: Stamp) -> bool:
    return stamp.style[0] == "]"


def read_times(stamps: Sequence[Stamp], order: str | None) -> tuple[list[datetime | None], str | None]:
    """Return each stamp's time, or None if it was typed. And the order of the dates, if another would fit too.

    Of the orders that fit the most stamps, that in which time moves least is taken.
    """
    if not stamps:
        return [], None
    clocks, dates = [stamp.clock for stamp in stamps], [stamp.date for stamp in stamps]
    if clocks[0] is None or clocks.count(None) > max(1, len(clocks) / 10):
        raise InputError(
            "Its words for AM and PM are not known. Set the phone to a 24-hour clock and export again."
        )
    uses = Counter(dates)
    days = {each: {date: _day(date, each) for date in uses} for each in ([order] if order else DATE_ORDERS)}
    misfits = {each: sum(count for date, count in uses.items() if not days[each][date]) for each in days}
    if 2 * min(misfits.values()) >= len(stamps) or (order and misfits[order] > LONGEST_PASTE):
        raise InputError("Its dates fit no one order of day and month. Check --dates, or export it again.")
    fitting = [each for each in days if misfits[each] == min(misfits.values())]
    # With nothing else to go on, a twelve-hour clock or an unpadded date is American.
    _, date_style, clock_style = stamps[0].style
    american = "/" in date_style and (TWELVE_HOURS in clock_style or len(dates[0][0]) == 1)

    def cost(each: str) -> tuple[timedelta, bool, bool]:
        known = filter(None, map(days[each].get, uses))
        return (
            sum((abs(b - a) for a, b in pairwise(known)), timedelta()),
            each == "year-first",
            (each == "month-first") != american,
        )

    best = min(fitting, key=cost)
    times = [
        day + clock if (day := days[best][date]) and clock is not None else None
        for date, clock in zip(dates, clocks, strict=True)
    ]
    in_doubt = any(days[each] != days[best] for each in fitting if each != "year-first")
    return _without_pasted(times), best if in_doubt else None


def _without_pasted(times: list[datetime | None]) -> list[datetime | None]:
    known = [(at, time) for at, time in enumerate(times) if time]
    # The notice that opens an export may be dated later than what follows it.
    place = 1 if len(known) < 2 or known[0][1] <= known[1][1] else 2
    while place < len(known):
        before, first = known[place - 1][1], known[place][1]
        if abs(first - before) > LONGEST_SHIFT:
            for end in range(place + 1, min(len(known), place + LONGEST_PASTE + 1)):
                after = known[end][1]
                if before <= after and (first < before or after < first - LONGEST_SHIFT):
                    for at, _ in known[place:end]:
                        times[at] = None
                    place = end
                    break
        place += 1
    return times


def _day(date: tuple[str, ...], order: str) -> datetime | None:
    first, second, third = map(int, date)
    if len(date[0]) == 4 or (order == "year-first" and len(date[2]) < 4):
        year, month, day = first, second, third
    else:
        year, month, day = (third, first, second) if order == "month-first" else (third, second, first)
    try:
        return datetime(year + 2000 * (year < 100), month, day)
    except ValueError:
        return None


@lru_cache(10_000)
def _date(text: str) -> tuple[tuple[str, str, str], str]:
    """Return its three numbers and its style."""
    first, slash, second, third, comma = re.findall(DATE, text)[0]
    return (first, second, third), f"{len(first) > 2}{slash}{len(third) > 2}{comma}"


@lru_cache(100_000)
def _clock(text: str) -> tuple[timedelta | None, str]:
    """Return the time of day and its style."""
    before, hour, colon, minute, seconds, after = WHOLE_CLOCK.findall(text)[0]
    half = "".join(filter(str.isalpha, before + after)).lower()
    style = colon * (2 if seconds else 1) + TWELVE_HOURS * (half not in NEITHER)
    if MORNING.fullmatch(half) or EVENING.fullmatch(half):
        hour = int(hour) % 12 + 12 * bool(EVENING.fullmatch(half))
    elif half not in NEITHER:
        return None, style
    is_real = int(hour) < 24 and int(minute) < 60
    return timedelta(0, int(hour) * 3600 + int(minute) * 60 + int(seconds or 0)) if is_real else None, style
