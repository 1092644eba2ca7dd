"""From a reader's rows to checked rows with keys, ready to be assembled or stored."""

import hashlib

import polars as pl
import polars.selectors as cs

from spi.errors import InputError
from spi.readers.assembling import assemble, check_line_numbers
from spi.readers.cutting import ISO, SILENCE
from spi.readers.entries import MAX_MESSAGE, TOO_LONG
from spi.readers.erased import hide_names_in, is_erased, names_of
from spi.readers.formats.base import Reading
from spi.readers.messages import DETAILS, SCHEMA, SHARED_SOURCE, key, source_of

ANSWERS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n"), False
)
YES_OR_NO = ("minor", "deleted", "edited")

# Databases, terminals and command lines cannot carry a NUL, so it becomes its visible sign.
NUL, NUL_SIGN = "\0", "␀"

# A table also has whichever `DETAILS` its format gives. `endless` says that the format has only channels.
CLEANED = pl.Schema([*SCHEMA.items(), ("endless", pl.Boolean)])

# A PostgreSQL index entry holds at most 2,704 bytes, so a longer message id is replaced by its hash.
MAX_ID_BYTES = 2000

NO_CONVERSATION = "messages without a conversation"


def as_messages(
    raw: pl.DataFrame, source: str | pl.Series = SHARED_SOURCE, silence: float = SILENCE
) -> pl.DataFrame:
    """Turn a table that is already in memory into messages."""
    rows = clean_table(raw, source)
    check_line_numbers(rows)
    return assemble(rows, silence=silence)


def clean_table(raw: pl.DataFrame, source: str | pl.Series) -> pl.DataFrame:
    """A program's table has nowhere to set a row aside, so one without a conversation is refused."""
    rows = clean_rows(raw, source, reading := Reading())
    if reading.set_aside:
        raise InputError("Some messages have no conversation. Fill it in, or `to`, on every row.")
    return rows


def clean_rows(
    raw: pl.DataFrame,
    source: str | pl.Series,
    reading: Reading,
    endless: bool = False,
    exports: pl.Series | None = None,
) -> pl.DataFrame:
    """Return `CLEANED` rows. `conversation` is their channel's key, and `line` is null where none was given.

    Rows without an author or a conversation, and those of erased people, are counted and left out.
    """
    rows = _as_text(raw)
    _check(rows, reading.rows_before)
    if exports is not None:
        rows = rows.with_columns(export=exports)
    if "to" in rows:
        rows = rows.with_columns(pl.col("conversation").fill_null(_pair()), key(source, pl.col("to")))
    rows = rows.with_columns(key(source, pl.col("conversation", "author")))
    if rows["author"].has_nulls():
        rows = _with_authors(rows, reading)
    rows = rows.with_columns(
        pl.col("line").cast(pl.Float64).cast(pl.Int64),
        *(_yes_or_no(name) for name in YES_OR_NO if name in rows),
        *(_shorten_ids(rows[name]) for name in ("id", "reply_to") if name in rows),
        endless=pl.lit(endless),
    )
    if rows["time"].str.contains(r"^\d{4}").any():
        rows = _with_standard_times(rows)
    if endless and len(rows) and ("zoned" not in rows or rows["zoned"].has_nulls()):
        raise InputError("Some messages have a time that cannot be read. Export it again.")
    if "id" in rows and not (endless or reading.live):
        rows = _without_false_ids(rows)
    if reading.erased:
        rows = _without_erased(rows, reading)
    if rows["conversation"].has_nulls():
        reading.set_aside.append(rows.filter(pl.col("conversation").is_null()))
        reading.skipped[NO_CONVERSATION] += len(reading.set_aside[-1])
        rows = rows.drop_nulls("conversation")
    return rows


def shorten_id(message_id: str) -> str:
    """Return `message_id`, or its SHA-256 if it is longer than `MAX_ID_BYTES`."""
    encoded = message_id.encode()
    return message_id if len(encoded) <= MAX_ID_BYTES else f"sha256:{hashlib.sha256(encoded).hexdigest()}"


def _shorten_ids(ids: pl.Series) -> pl.Series:
    long_ids = ids.filter(ids.str.len_bytes() > MAX_ID_BYTES)
    return ids.replace({long_id: shorten_id(long_id) for long_id in long_ids}) if len(long_ids) else ids


def _as_text(raw: pl.DataFrame) -> pl.DataFrame:
    """Return the known columns as trimmed text, with null for blank."""
    nested = raw.select(cs.nested()).columns
    if faulty := [name for name in SCHEMA if name in nested]:
        raise InputError(f"The {faulty[0]} is a nested object or list. Make it a plain value.")
    details = [name for name in DETAILS if name in raw and name not in (*nested, "zoned")]
    rows = raw.with_columns(**{name: pl.lit(None) for name in SCHEMA if name not in raw}).select(
        *SCHEMA, *details
    )
    # A column of whole numbers with a gap in it is often stored as floats.
    whole = cs.float().fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    rows = rows.with_columns(whole).cast(pl.String)
    if rows.select(pl.any_horizontal(pl.all().str.contains(NUL, literal=True).any())).item():
        rows = rows.with_columns(pl.all().str.replace_all(NUL, NUL_SIGN, literal=True))
    trimmed = pl.exclude("text").str.strip_chars()
    return rows.with_columns(trimmed.replace("", None), pl.col("text").fill_null(""))


def _pair() -> pl.Expr:
    """Name a conversation after its two people, in the same order whoever writes."""
    one, other = (pl.col(name).str.replace_all("&", "&&", literal=True) for name in ("author", "to"))
    return pl.when(one <= other).then(one + " & " + other).otherwise(other + " & " + one)


def _yes_or_no(name: str) -> pl.Expr:
    return pl.col(name).str.to_lowercase().replace_strict(ANSWERS, default=None, return_dtype=pl.Boolean)


def _with_authors(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    unsigned = rows.filter(pl.col("author").is_null())
    spoken = len(unsigned.filter(pl.col("text").str.strip_chars() != ""))
    reading.skipped.update({"messages without an author": spoken, "blank rows": len(unsigned) - spoken})
    bare = unsigned.filter(pl.col("line").is_null(), text="").drop_nulls("conversation")
    reading.empty_conversations |= set(bare["conversation"])
    return rows.drop_nulls("author")


def _without_false_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """A table's `id` may be the author's or the conversation's, which would merge their messages into one."""
    id_, source = pl.col("id"), source_of(pl.col("author"))
    repeat = id_.is_not_null() & ~pl.struct("author", "id").is_first_distinct()
    if not rows.select(repeat.any()).item():
        return rows
    said = pl.col("author").filter(pl.col("text") != "")
    signs = rows.with_columns(
        source,
        repeat=repeat,
        ids=id_.n_unique().over("author"),
        shared=said.n_unique().over("conversation", "id") > 1,
    )
    one_each = (pl.col("ids") == 1).all() & (pl.col("author").filter("repeat").n_unique() > 1)
    few = (id_.count() >= 8) & (3 * id_.n_unique() <= id_.count())
    false = one_each.over("source") | (few | (pl.col("shared") & id_.is_not_null()).any()).over("conversation")
    return rows.with_columns(signs.select(id=pl.when(~false).then(id_)))


def _without_erased(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    unwanted = is_erased(rows, reading.erased, reading.live)
    reading.skipped["messages of erased people"] += int(unwanted.sum())
    reading.erased_authors |= set(rows.filter(unwanted)["author"])
    rows = rows.filter(~unwanted)
    if "to" in rows:
        to_them = is_erased(rows, reading.erased, reading.live, "to")
        reading.erased_authors |= set(rows.filter(to_them)["to"])
        rows = rows.with_columns(pl.when(~to_them).then("to").alias("to"))
    return rows.with_columns(hide_names_in(rows["conversation"], names_of(reading.erased)))


def _check(rows: pl.DataFrame, rows_before: int) -> None:
    number = pl.col("line").cast(pl.Float64, strict=False)
    whole = ((number % 1 == 0) & (number.abs() < 2**53)).fill_null(False)
    faults = {
        "Some line numbers are not whole numbers. Mend them, or remove the line column.": (
            pl.col("line").is_not_null() & pl.col("author").is_not_null() & ~whole
        ),
        TOO_LONG: pl.any_horizontal(pl.col("text", "author", "conversation").str.len_chars() > MAX_MESSAGE),
    }
    firsts = rows.select(**{fault: test.arg_true().first() for fault, test in faults.items()})
    for fault, first in firsts.row(0, named=True).items():
        if first is not None:
            raise InputError(f"{fault} The first is in row {rows_before + first + 1}.")


def _with_standard_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Write ISO dates and Unix times in one form, in UTC if they name a zone. Other times stay as they are.

    `zoned` says whether a time is known to be UTC, and is null for a time without a full date.
    """
    # Some programs write the year 1 for a time that they do not have.
    rows = rows.with_columns(
        pl.when(~pl.col("time").str.contains(r"^(0\d|99)\d\d[/-]")).then("time").alias("time")
    )
    time = pl.col("time")
    iso = time.str.replace(r"^(\d{4})[/-](\d\d)[/-](\d\d)[ T]", "$1-$2-${3}T").str.replace(
        r"(T\d\d:\d\d)($|[ Z+-])", "$1:00$2"
    )
    iso = iso.str.replace(r" ?(UTC|GMT)$", "Z").str.replace(r" ([+-][\d:]+)$", "$1")
    number = pl.when(time.str.contains(r"^\d{9,19}(\.\d+)?$")).then(time).cast(pl.Float64)
    micros = (
        (
            number
            * pl.when(number > 1e17)
            .then(1e-3)
            .when(number > 1e14)
            .then(1)
            .when(number > 1e11)
            .then(1e3)
            .otherwise(1e6)
        )
        .round()
        .cast(pl.Int64)
    )
    parsed = rows.select(iso=iso, unix=micros.cast(pl.Datetime("us"))).select(
        local=pl.col("iso").str.to_datetime(ISO, strict=False, time_unit="us"),
        utc=pl.col("iso")
        .str.to_datetime(f"{ISO}%#z", strict=False, time_unit="us")
        .dt.replace_time_zone(None)
        .fill_null(pl.col("unix")),
    )
    moment = parsed["local"].fill_null(parsed["utc"])
    zoned = pl.when(moment.is_not_null()).then(parsed["local"].is_null())
    return rows.with_columns(time=pl.coalesce(moment.dt.to_string(ISO), time), zoned=zoned)
