"""From the rows of some exports to messages: each once, in its conversation and on its line."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

import polars as pl

from spi.errors import InputError
from spi.readers.cutting import CHANNEL, MOMENT, SILENCE, arrange, channel_among, conversation_key, shown_line
from spi.readers.deduplicate import Message, Transcript
from spi.readers.messages import DETAILS, ROW, SCHEMA, in_order

FINGERPRINT = pl.struct("author", "time", "text").hash().alias("fingerprint")


def assemble(rows: pl.DataFrame, known: pl.DataFrame | None = None, silence: float = SILENCE) -> pl.DataFrame:
    """Return as messages the `rows` that are not `known`. Known messages keep their conversations and lines.

    The rows are as `clean_rows` gives them, and an `export` column numbers the files that they came from.
    """
    known = SCHEMA.to_frame() if known is None else known
    plain = not (len(known) or "zoned" in rows)
    rows = rows.with_columns(numbered=pl.col("line").is_not_null(), numbering=pl.lit(0, pl.Int64))
    earlier = _as_rows(known, rows["conversation"]) if len(known) else rows.clear()
    doubtful = _may_repeat(rows, earlier)
    if rows["line"].has_nulls():
        rows = rows.with_columns(pl.col("line").fill_null(pl.int_range(1, pl.len() + 1).over("conversation")))
    if plain and doubtful.is_empty():
        return in_order(_as_messages(rows))
    is_doubtful = pl.col("conversation").is_in(doubtful.implode())
    fresh = _deduplicated(rows.filter(is_doubtful), earlier, silence)
    rows = arrange(pl.concat([earlier, rows.filter(~is_doubtful), fresh], how="diagonal"), silence)
    several = pl.col("stretch").n_unique().over("conversation") > 1
    rows = rows.with_columns(conversation_key(pl.col("endless").any().over("conversation") | several))
    rows = _among_known(rows) if len(known) else rows.with_columns(shown_line("stretch"))
    return in_order(_as_messages(rows))


def as_objects[M: Message](rows: pl.DataFrame, kind: type[M]) -> list[M]:
    """Return a table's rows as `Message`s. Columns that it lacks are empty."""
    blank = {name: [0 if name == "numbering" else None] * len(rows) for name in ROW if name not in rows}
    columns = (blank[name] if name in blank else rows[name].to_list() for name in ROW)
    return list(map(kind, *columns, strict=True))


def as_table(messages: Sequence[Message], names: Iterable[str] = ROW) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(name, list(map(attrgetter(name), messages)), ROW[name]) for name in names])


def check_line_numbers(rows: pl.DataFrame, exports: Sequence[str] = ()) -> None:
    """Refuse an export that numbers only some lines, or has two messages alike on one."""
    if rows["line"].null_count() == len(rows):
        return
    channel = [pl.col("conversation").hash(), *[pl.col("export")] * ("export" in rows)]
    missing = pl.col("line").is_null()
    if rows["line"].has_nulls() and len(rows.filter(missing & ~missing.all().over(channel))):
        raise InputError("Only some messages of a conversation have a line number. Number all or none.")
    if not rows.select(_may_be_repeated("line").any()).item():
        return
    place = pl.struct(*channel, "line")
    told_apart = pl.any_horizontal(
        missing, *(pl.col(name).is_not_null() for name in ("id", "zoned") if name in rows)
    )
    bare = rows.filter(~told_apart, pl.struct(*channel, "line", "author", "text").is_first_distinct())
    if len(clashes := bare.filter(~place.is_first_distinct())):
        clash = clashes.row(0, named=True)
        raise InputError(
            f"{exports[clash['export']] if exports else 'The input'} has duplicate lines: two messages are "
            f"line {clash['line']} of conversation {clash['conversation'].partition(':')[2]}. "
            "Number them apart, give them ids or dates, or remove the line numbers."
        )


def adopt_names(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Some channels are named only by their file, so one that mostly repeats an earlier one takes its name."""
    seen = pl.concat(
        [
            known.select(CHANNEL, FINGERPRINT, export=pl.lit(-1, pl.Int32)),
            rows.filter("endless").select("conversation", FINGERPRINT, "export"),
        ]
    ).unique()
    seen = seen.with_columns(size=pl.len().over("conversation", "export"))
    shared = seen.filter(pl.col("conversation").n_unique().over("fingerprint") > 1)
    repeats = (
        shared.join(shared, on="fingerprint", suffix="_before")
        .filter(pl.col("export_before") < pl.col("export"))
        .group_by(pl.exclude("fingerprint"))
        .len()
        .filter(pl.col("len") >= pl.min_horizontal("size", "size_before", 5), pl.col("len") > 1)
        .sort("export", pl.col("conversation") == pl.col("conversation_before"), "len", "conversation_before")
    )
    names: dict[tuple[int, str], str] = {}
    for export, name, before, earlier in repeats[
        ["export", "conversation", "export_before", "conversation_before"]
    ].rows():
        names[export, name] = names.get((before, earlier), earlier)
    for (export, name), adopted in names.items():
        renamed = pl.when(export=export, conversation=name).then(pl.lit(adopted)).otherwise("conversation")
        rows = rows.with_columns(conversation=renamed)
    return rows


def _may_repeat(rows: pl.DataFrame, earlier: pl.DataFrame) -> pl.Series:
    """Return the channels that are worth comparing row by row. Most are in one file, with nothing twice."""
    channel = pl.col("conversation").hash()
    signs = [_may_be_repeated(name) for name in ("line", "id") if name in rows]
    if "export" in rows and rows["export"].min() != rows["export"].max():
        signs.append(pl.col("export") != pl.col("export").first().over(channel))
    found = rows.select(pl.col("conversation").filter(pl.any_horizontal(signs)))
    return pl.concat([found, earlier.select("conversation")]).to_series().unique()


def _may_be_repeated(column: str) -> pl.Expr:
    """Whether an earlier row of the channel has this value, as far as their hashes tell."""
    both = pl.col("conversation").hash() ^ pl.col(column).hash(seed=1)
    return pl.col(column).is_not_null() & ~both.is_first_distinct()


def _as_rows(known: pl.DataFrame, channels: pl.Series) -> pl.DataFrame:
    """Each undated conversation of a channel is a numbering of its own."""
    rows = in_order(known).with_columns(
        channel_among(channels), known_key="conversation", dated=MOMENT.is_not_null()
    )
    key = pl.col("known_key")
    numbering = pl.struct(key.str.len_bytes().alias("length"), key).rank("dense").over("conversation") - 1
    return rows.with_columns(
        numbered=~(key.str.contains("@") & pl.col("dated")),
        numbering=pl.when(pl.col("dated").any().over(key)).then(0).otherwise(numbering).cast(pl.Int64),
        zoned=pl.when("dated").then(False),
    )


def _deduplicated(rows: pl.DataFrame, earlier: pl.DataFrame, silence: float) -> pl.DataFrame:
    rows = rows.with_columns(pl.when("numbered").then("line"))
    exports = rows["export"] if "export" in rows else [0] * len(rows)
    batches: dict[str, dict[int, list[Message]]] = defaultdict(lambda: defaultdict(list))
    for channel, export, message in zip(
        rows["conversation"].to_list(), exports, as_objects(rows, Message), strict=True
    ):
        batches[channel][export].append(message)
    known = defaultdict(list)
    for channel, message in zip(earlier["conversation"].to_list(), as_objects(earlier, Message), strict=True):
        known[channel].append(message)

    endless, channels, new = set(rows.filter("endless")["conversation"]), [], []
    for channel, by_export in batches.items():
        transcript = Transcript(known[channel], silence)
        added = [message for export in sorted(by_export) for message in transcript.add(by_export[export])]
        channels += [channel] * len(added)
        new += added
    table = as_table(new, [name for name in ROW if name in rows or name == "edits"])
    table = table.with_columns(conversation=pl.Series(channels, dtype=pl.String))
    return table.with_columns(endless=pl.col("conversation").is_in(list(endless)))


def _among_known(rows: pl.DataFrame) -> pl.DataFrame:
    """New rows that touch a known conversation join it.

    If their lines do not fit, they go before or after it.
    """
    key, line, new = pl.col("known_key"), pl.col("line"), pl.col("known_key").is_null()
    joined = pl.coalesce(key.forward_fill(), key.backward_fill(), "conversation").over("stretch")
    rows = rows.with_columns(conversation=joined)
    fits = (line.n_unique() == pl.len()) & (~new | pl.col("numbered") | pl.col("moment").is_null()).all()
    early = new & ((~new).cum_sum() == 0) & (~new).any()
    before = line.filter(~new).min() - early.cum_sum(reverse=True)
    after = line.filter(~new).max().fill_null(0) + (new & ~early).cum_sum()
    placed = pl.when(fits).then(line).when(early).then(before).otherwise(after).over("conversation")
    return rows.with_columns(line=placed.cast(pl.Int64)).filter(new)


def _as_messages(rows: pl.DataFrame) -> pl.DataFrame:
    details = [name for name in DETAILS if name in rows and (name != "edits" or rows[name].is_not_null().any())]
    return rows.select(*SCHEMA, *details)
