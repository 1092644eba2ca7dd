"""Logs that give a line a message: IRC's clients and bots, Twitch's loggers, and Minecraft servers."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

import polars as pl

from spi.errors import InputError
from spi.readers.entries import Entry
from spi.readers.formats.base import NOTICES, Reading, frames

CLOCK = r"\[?(?:(\d{4}-\d\d-\d\d)[ T])?(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?(?:Z| UTC)?\]?"
NICK = r"[^\s<>*=-][^\s<>]*"
SAID = re.compile(
    rf"{CLOCK}(?:\s+<[ @+%~&]?({NICK})> ?|\s+\*\s+({NICK}) ?|\t[@+%~&]?({NICK})\t| #\S+ ([^\s:]+): )(.*)"
)
NOTICE = re.compile(rf"(?:{CLOCK}\s+)?(===|---|-!-|\*\*\*|-->|<--|--\s|Session (Start|Ident|Close|Time):)")

# mIRC writes its notices as it does a person's action. These match whole lines, so that `/me` can hide little.
MIRC_NOTICE = re.compile(
    r"(Joins|Parts|Quits): \S+ \(\S+@\S+\).*|Now talking in #\S+|Topic is '.*'|Set by \S+ on [\w :]+"
    r"|Disconnected"
    r"|(Attempting to rejoin|Rejoined) channel #\S+|\S+ \(\S+@\S+\) (has (joined|left) #|Quit).*"
    r"|\S+ (is now known as \S+|sets mode: [+-]\S+( \S+){0,4}|was kicked by \S+ \(.*\)|has (joined|left) #\S+)"
)
NEW_DAY = re.compile(
    r"(?:--- Log opened|--- Day changed|Session (?:Start|Time):) \S+ (\S+) +(\d\d?) (?:[\d:]+ )?(\d{4})"
)
DATE_IN_NAME = re.compile(r"[-_.]?(\d{4})[-_/]?(0\d|1[0-2])[-_/]?([0-3]\d)")
COLOURS = re.compile(r"\x03\d{0,2}(?:,\d\d?)?|[\x02\x0f\x16\x1d\x1f]")

# Vanilla's, Paper's and Forge's openings, and then a chat line, an action or a whisper.
MINECRAFT = re.compile(r"\[(?:\w+ )?(\d\d):(\d\d):(\d\d)[.\d]*(?:\] \[[^\]]*/| )[A-Z]+\](?: \[[^\]]*\])?: ")
MINECRAFT_SAID = re.compile(
    r"(?:\[(?:Not Secure|CHAT|System)\] )*(?:<(?:\[[^\]]*\] ?)*([^\s<>]+)> |\* (\S+) "
    r"|(\S+) issued server command: /(?:minecraft:)?(?:msg|tell|w|whisper|m|pm) (\S+) )(.*)"
)
MINECRAFT_COLOURS = re.compile(r"\x1b\[[\d;]*m|§[0-9a-fk-orx]")


class Calendar:
    """Most logs give only the clock, so the day comes from the file's name and moves on at midnight."""

    def __init__(self, entry: Entry) -> None:
        # A folder may be named after the day on which it was copied.
        named = [*DATE_IN_NAME.finditer(entry.path.name)] or [*DATE_IN_NAME.finditer(str(entry.path))]
        self.start(date(*map(int, named[-1].groups())) if named else date(1970, 1, 1))

    def start(self, day: date) -> None:
        self.day, self.hour, self.latest = day, 0, ""

    def time(self, hour: str, minute: str, second: str | None, stated: str | None = None) -> str:
        """The log's own order is right, even where the clock went back an hour."""
        if stated and stated != self.latest[:10]:
            self.start(date.fromisoformat(stated))
        elif not stated and int(hour) < self.hour - 1:
            self.day += timedelta(1)
        self.hour = int(hour)
        self.latest = max(self.latest, f"{self.day}T{hour:0>2}:{minute}:{second or '00'}")
        return self.latest


def read_irc(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    return _checked(_irc_rows(entry, reading))


def read_minecraft(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    return _checked(_minecraft_rows(entry, reading), "to")


def _irc_rows(entry: Entry, reading: Reading) -> Iterator[tuple[str | None, ...]]:
    calendar = Calendar(entry)
    channel = DATE_IN_NAME.sub("", entry.path.stem).strip("-_.") or entry.path.parent.name or "irc"
    for line in entry.lines(reading.encoding):
        if said := SAID.match(COLOURS.sub("", line).rstrip("\r\n")):
            stated, hour, minute, second, *nicks, text = said.groups()
            time = calendar.time(hour, minute, second, stated)
            if nicks[1] and MIRC_NOTICE.fullmatch(f"{nicks[1]} {text}".strip()):
                reading.skipped[NOTICES] += 1
            else:
                yield channel, next(filter(None, nicks)), time, text
        elif line.strip():
            if changed := NEW_DAY.match(line):
                calendar.start(_spelt_date(*changed.groups()))
            reading.skipped[NOTICES if NOTICE.match(line) else "lines that are not messages"] += 1


def _minecraft_rows(entry: Entry, reading: Reading) -> Iterator[tuple[str | None, ...]]:
    """A server's logs are one channel, and whispers between two players another."""
    calendar = Calendar(entry)
    server = next((name for name in reversed(entry.path.parent.parts) if name != "logs"), "server")
    for line in entry.lines(reading.encoding):
        opening = MINECRAFT.match(line := MINECRAFT_COLOURS.sub("", line).rstrip("\r\n"))
        time = opening and calendar.time(*opening.groups())
        if opening and (said := MINECRAFT_SAID.match(line, opening.end())):
            *players, to, text = said.groups()
            yield None if to else server, next(filter(None, players)), time, text, to
        else:
            reading.skipped[NOTICES] += bool(line.strip())


def _spelt_date(month: str, day: str, year: str) -> date:
    """The month is in the language of whoever kept the log."""
    import dateparser

    if not (found := dateparser.parse(f"{day} {month} {year}", settings={"STRICT_PARSING": True})):
        raise ValueError
    return found.date()


def _checked(rows: Iterator[tuple[str | None, ...]], *details: str) -> Iterator[pl.DataFrame]:
    try:
        yield from frames(rows, *details)
    except UnicodeError:
        raise
    except ValueError:
        raise InputError("A date in the log or in its name does not exist. Mend it.") from None
