"""Dates in a table that are neither ISO nor Unix time. One format is decided for a file's whole column."""

import re
import warnings
from collections.abc import Iterable, Iterator
from time import time as get_unix_time
from typing import cast

import polars as pl

from spi.readers.cutting import ISO
from spi.readers.formats import DATE_ORDERS
from spi.readers.formats.base import Reading

# A daily export is read within this many days of its last message.
RECENT_DAYS = 7

TIME = pl.col("time").str.strip_chars()

# What `clean_rows` reads by itself, and what it rightly leaves alone: a bare date, a bare clock, and a blank.
STANDARD = r"^(\d{4}[/-]\d\d[/-]\d\d([ T]\d\d:\d\d[\d:.]*\s?(Z|UTC|GMT|[+-][\d:]+)?)?|\d{9,19}(\.\d+)?)$"
CLOCK = r"(?i)^\d\d?:\d\d(:\d\d(\.\d+)?)?(\s?[ap]m)?$"

SPELT_ALIKE = TIME.str.replace_all(r"[\s\u00a0\u202f]+", " ").str.replace(r" ?(UTC|GMT)$", " +0000")


def with_dates(tables: Iterable[pl.DataFrame], reading: Reading, name: str) -> Iterator[pl.DataFrame]:
    """Rewrite such dates as ISO. Tables wait while several formats fit every row so far."""
    formats: list[str] | None = None
    waiting, unread = [], 0
    for table in (_from_serials(_with_date_column(each)) for each in tables):
        if len(unusual := _unusual(table)):
            formats = _guess(unusual, reading.dates) if formats is None else formats
            parse_costs = {layout: _compute_parse_cost(unusual, layout) for layout in formats}
            min_parse_cost = min(parse_costs.values(), default=(len(unusual), False))
            formats = [layout for layout in formats if parse_costs[layout] == min_parse_cost]
            unread += min_parse_cost[0] * ("line" not in table)
        waiting.append(table)
        if len(formats or ()) <= 1:
            yield from (_rewritten(each, formats[0]) if formats else each for each in waiting)
            waiting = []
    if waiting and formats:
        chosen = _select_format(pl.concat(map(_unusual, waiting)), formats, reading, name)
        yield from (_rewritten(each, chosen) for each in waiting)
    if unread:
        reading.notes.append(
            f"In {name}, {unread:,} times were not understood, so those rows keep their place in the file. "
            "If it is not oldest first, write the times as 2026-03-02 10:00."
        )


def _with_date_column(table: pl.DataFrame) -> pl.DataFrame:
    """Put a `date` column before a `time` that is only a clock."""
    if "date" not in table:
        return table
    date, time = (pl.col(name).cast(pl.String).str.strip_chars() for name in ("date", "time"))
    # A workbook gives a date a clock of midnight, and a clock a date in 1899.
    day, clock = date.str.replace(r"[ T]00:00(:00)?$", ""), time.str.replace(r"^1899-12-3[01][ T]", "")
    joined = pl.when(clock.str.contains(CLOCK) & (day != "")).then(day + " " + clock)
    return table.with_columns(time=joined.otherwise(time)).drop("date")


def _from_serials(table: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet may save a time as its number of days since 1899."""
    if table.schema.get("time") != pl.String or not table["time"].str.contains(r"^[3-5]\d{4}\.\d{3,}$").any():
        return table
    days = TIME.cast(pl.Float64, strict=False)
    moment = pl.datetime(1899, 12, 30) + pl.duration(seconds=(days * 86_400).round().cast(pl.Int64))
    return table.with_columns(
        time=pl.when(days.is_between(30_000, 60_000)).then(moment.dt.to_string(ISO)).otherwise("time")
    )


def _unusual(table: pl.DataFrame) -> pl.Series:
    if table.schema.get("time") != pl.String:
        return pl.Series("time", dtype=pl.String)
    usual = TIME.str.contains(rf"{STANDARD}|{CLOCK}|^\d{{0,8}}$")
    return table.select("time").filter(~usual).select(SPELT_ALIKE).to_series()


def _guess(times: pl.Series, order: str | None) -> list[str]:
    """Return the formats that some of the times could have, in the given `order` or in any."""
    from pandas.tseries.api import guess_datetime_format

    formats = []
    with warnings.catch_warnings(action="ignore"):
        for time in times.gather_every(1 + len(times) // 20):
            # A four-digit year at the end contradicts year-first, and leaves the order open.
            is_order_unknown = not order or (order == "year-first" and _expand_short_year(time, order) == time)
            for candidate_order in DATE_ORDERS if is_order_unknown else [str(order)]:
                # The library knows only years of four digits, and morning hours.
                sample = _expand_short_year(time[:60], candidate_order)
                morning_sample = re.sub(r"(?i)[ap]m\b", "AM", sample)
                if found := guess_datetime_format(morning_sample, candidate_order == "day-first"):
                    year_code = "%Y" if sample == time[:60] else "%y"
                    formats.append(found.replace(".%f", "%.f").replace("%Y", year_code))
    return [
        layout
        for layout in dict.fromkeys(formats)
        if _get_date_order(layout) != "year-first" or layout.find("%m") < layout.find("%d")
    ]


def _expand_short_year(time: str, order: str) -> str:
    if order == "year-first":
        return re.sub(r"^\d\d(?=[./-]\d\d?[./-]\d\d?\b)", "2024", time)
    return re.sub(r"^(\d\d?[./-]\d\d?[./-])\d\d\b", r"\g<1>2024", time)


def _get_date_order(layout: str) -> str:
    return {"%m": "month-first", "%y": "year-first", "%Y": "year-first"}.get(layout[:2], "day-first")


def _parsed(times: pl.Series, layout: str) -> pl.Series:
    try:
        return times.str.to_datetime(layout, strict=False, time_unit="us")
    except pl.exceptions.ComputeError:  # Such as an hour without its minutes.
        return times.clear(len(times)).cast(pl.Datetime("us"))


def _compute_parse_cost(times: pl.Series, layout: str) -> tuple[int, bool]:
    """Return how many times fail to parse, and whether the rest span a year, as days read as years do."""
    seconds = _parsed(times, layout).dt.epoch("s")
    span_seconds = cast(int, seconds.max() or 0) - cast(int, seconds.min() or 0)
    return seconds.null_count(), span_seconds > 364 * 86_400


def _select_format(times: pl.Series, formats: list[str], reading: Reading, name: str) -> str:
    """Choose among formats that fit every row. If their readings differ, that is recorded in `reading`."""
    parsed = {layout: _parsed(times, layout) for layout in formats}

    def compute_cost(layout: str) -> tuple[float, bool, bool]:
        """Prefer the reading in which time moves least, then one of the last few days, then one in the past."""
        seconds = parsed[layout].dt.epoch("s")
        age_days = (get_unix_time() - cast(int, seconds.max() or 0)) / 86_400
        return float(seconds.diff().abs().sum()), not -1 <= age_days <= RECENT_DAYS, age_days < -1

    def break_tie(layout: str) -> tuple[bool, bool]:
        """A date with slashes and a twelve-hour clock is American."""
        is_american = "/" in layout and "%p" in layout
        order = _get_date_order(layout)
        return order == "year-first", (order == "month-first") != is_american

    costs = {layout: compute_cost(layout) for layout in formats}
    best = min(formats, key=lambda layout: (costs[layout], break_tie(layout)))
    if alternatives := [layout for layout in formats if not parsed[layout].equals(parsed[best])]:
        reading.has_guessed_dates = True
        reading.has_undecidable_dates |= any(costs[layout] == costs[best] for layout in alternatives)
        reading.notes.append(
            f"The dates in {name} fit both orders, and were read {_get_date_order(best)}. See --dates."
        )
    return best


def _rewritten(table: pl.DataFrame, layout: str) -> pl.DataFrame:
    if table.schema.get("time") != pl.String:
        return table
    moments = _parsed(table.select(SPELT_ALIKE).to_series(), layout)
    # A bare date stays one, so that it orders the file and cuts no conversation.
    written = "%Y-%m-%d" if "%M" not in layout else ISO + "Z" * ("%z" in layout)
    return table.with_columns(time=pl.coalesce(moments.dt.to_string(written), "time"))
