"""Reading who is positive, and which lines are marked."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from spi.datasets.corpus import LABELS, MARKED
from spi.errors import InputError
from spi.readers.cutting import CHANNEL
from spi.readers.entries import Entry, naming
from spi.readers.formats.base import Reading
from spi.readers.formats.columns import NAMES, plain
from spi.readers.formats.delimited import find_dialect, split_rows
from spi.readers.formats.header import find_header
from spi.readers.formats.records import DECODER
from spi.readers.formats.tables import sheet_rows
from spi.readers.messages import id_of, source_of
from spi.readers.writing import ESCAPED_FORMULA

AUTHOR = rf"{NAMES['author']}|(authors|users|ids?|predators?|offenders?|positives)(id)?"
LABEL = r"label|class|(is)?(positive|predator|offender)|target"
VALUES = dict.fromkeys(("1", "true", "yes", "y", "positive", "predator", "offender"), True)
VALUES |= dict.fromkeys(("0", "false", "no", "n", "negative", "normal", "victim", "innocent"), False)
UNKNOWN = ("", "unknown", "unsure")
STRUCTURED = (".parquet", ".jsonl", ".json")


def read_labels(entry: Entry, authors: pl.Series, chats: str, partial: bool, tally: Reading) -> pl.DataFrame:
    """Label `authors` from a list of the positive ids, or a table with an author and perhaps a label.

    A `partial` list, such as all bans, may name people who are not in these chats. They are counted.
    """
    keys = authors.to_frame("author").select("author", id=id_of(pl.col("author")))
    with naming(entry):
        stated = _stated(entry, set(keys["id"]))
    table = pl.DataFrame(
        stated, {"id": pl.String, "source": pl.String, "positive": pl.Boolean}, orient="row"
    ).unique()
    named = table.join(keys, on="id").filter(
        pl.col("source").fill_null(source_of(pl.col("author"))) == source_of(pl.col("author"))
    )
    unknown = table.join(named, on="id", how="anti")["id"].unique().sort()
    if len(unknown) and partial and len(named):
        tally.skipped["listed authors who are not in the chats"] += len(unknown)
    elif len(unknown):
        # Only what looks like an id is quoted: the wrong file could hold chat.
        example = f", such as {unknown[0]}" if re.fullmatch(r"[\w.@+-]{1,40}", unknown[0]) else ""
        raise InputError(
            f"{entry.path.name} lists {len(unknown)} authors who are not in {chats}{example}. "
            "Check that both come from the same split. On Discord, Telegram and Slack, use account ids."
            + " To pass over them, and leave the unlisted unknown, give `spi data add` --partial."
            * (len(named) > 0)
        )
    if len(twice := named.filter(pl.struct("id", "source").is_duplicated())):
        raise InputError(
            f"{entry.path.name} is ambiguous about {twice['id'][0]}: it has two labels, or two sources. "
            "Keep one row, or use a table with a source column."
        )
    unlisted = keys.join(named, on="author", how="anti").select("author", positive=None if partial else False)
    return (
        pl.concat(part.select(*LABELS).cast(LABELS) for part in (named, unlisted)).drop_nulls().sort("author")
    )


def read_marked(entry: Entry, messages: pl.LazyFrame, tally: Reading) -> pl.DataFrame:
    """Find each conversation id and line among `messages`. Where two share an id, the later is meant."""
    if entry.path.name.endswith("diff.txt"):
        raise InputError(f"{entry.path.name} lists edited lines, not labels. Use groundtruth-problem2.txt.")
    with naming(entry):
        rows = [line.strip() for line in entry.lines() if line.strip()]
    pairs = [re.fullmatch(r'"?(.+?)"?\s*[\t,; ]\s*"?(\d+)"?', row) for row in rows]
    wanted = pl.DataFrame(
        [(pair[1], int(pair[2])) for pair in pairs if pair], {"id": pl.String, "line": pl.Int64}, orient="row"
    )
    # A channel that was cut may be named as a whole.
    places = pl.concat(messages.select(*MARKED, id=id_of(name)) for name in (CHANNEL, pl.col("conversation")))
    found = places.join(wanted.lazy().unique(), on=["id", "line"], maintain_order="left").collect()
    found = found.unique(["id", "line"], keep="last", maintain_order=True)
    if None in pairs[1:] or found.is_empty():
        faulty = (
            f" Row {pairs.index(None, 1) + 1}, not counting blank ones, is not." if None in pairs[1:] else ""
        )
        raise InputError(
            f"Each row of {entry.path.name} must be a conversation id of these chats, a tab and a line.{faulty}"
        )
    tally.skipped["marked lines that match no message"] += len(wanted.unique()) - len(found)
    return found.select(*MARKED)


def _stated(entry: Entry, ids: set[str]) -> list[tuple[str, str | None, bool | None]]:
    every = enumerate(([_clean(cell, ids) for cell in row] for row in _rows(entry, ids)), 1)
    numbered = {
        number: row for number, row in every if any(row) and (row[0] in ids or not row[0].startswith("#"))
    }
    rows = list(numbered.values())
    if not rows:
        raise InputError(
            "It is empty. List the positive authors or, if there are none, write the one word 'author'."
        )
    start = find_header(rows, lambda row: bool(_is_header(row) or ids & set(row))) or 0
    header = (
        [plain(cell) for cell in rows[start]] if _is_header(rows[start]) and rows[start][0] not in ids else []
    )
    rows = [row + [""] * len(header) for row in (rows[start + 1 :] if header else rows)]

    def column(pattern: str, other: int | None = None) -> int | None:
        found = [at for at, name in enumerate(header) if at != other and re.fullmatch(pattern, name)]
        if len(found) > 1:
            raise InputError(f"Both '{header[found[0]]}' and '{header[found[1]]}' could be meant. Remove one.")
        return found[0] if found else None

    author = column(NAMES["author"])
    author = (column(AUTHOR) or 0) if author is None else author
    label, source = column(LABEL, author), column("source|platform")
    if label is None:
        _refuse_unnamed_labels(rows, author, bool(header))
    else:
        for number, row in zip(list(numbered)[-len(rows) :], rows, strict=False):
            if row[label] and not row[author]:
                raise InputError(f"Row {number} has a label but no author. Fill it in or remove it.")
            if _word(row[label]) not in (*VALUES, *UNKNOWN):
                raise InputError(
                    f"The label in row {number} is neither 1, 0, true, false, yes, no nor empty. Use those."
                )
    return [
        (
            row[author],
            None if source is None else row[source] or None,
            True if label is None else label_of(row[label]),
        )
        for row in rows
        if row[author]
    ]


def table_rows(entry: Entry, header_likeness: Callable[[list[str]], int]) -> Sequence[Sequence[str]]:
    """Return a small table's cells as text, with its header among the rows."""
    if entry.kind == ".xlsx":
        return next(sheet_rows(entry), [])
    if entry.kind in STRUCTURED:
        table = _structured(entry)
        return [table.columns, *table.cast(pl.String).fill_null("").rows()]
    return list(split_rows(entry.lines(), find_dialect(entry, None, header_likeness)))


def _rows(entry: Entry, ids: set[str]) -> Sequence[Sequence[str]]:
    if entry.kind not in (".xlsx", *STRUCTURED):
        lines = [line.strip() for line in entry.lines()]
        # A name may hold a comma, so a plain list is not split.
        if ids.issuperset(filter(None, lines[1:])) and ids.intersection(lines):
            return [[line] for line in lines]
    return table_rows(entry, lambda row: len(row) * _is_header(row))


def _structured(entry: Entry) -> pl.DataFrame:
    try:
        if entry.kind == ".parquet":
            return pl.read_parquet(entry.whole())
        lines = [line for line in entry.lines() if line.strip()]
        records = DECODER.decode("".join(lines) if entry.kind == ".json" else f"[{','.join(lines)}]")
        return pl.DataFrame(
            [each if isinstance(each, dict) else {"author": each} for each in records], infer_schema_length=None
        )
    except ValueError, TypeError, pl.exceptions.PolarsError:
        raise InputError("It is neither a list of ids nor a table. Save it as CSV.") from None


def _is_header(row: Sequence[str]) -> bool:
    return any(re.fullmatch(AUTHOR, plain(cell)) for cell in row)


def _clean(cell: str, ids: set[str]) -> str:
    if cell.removesuffix(".0") in ids and cell not in ids:
        return cell.removesuffix(".0")
    return cell if cell in ids else re.sub(ESCAPED_FORMULA, r"\1", cell.strip().strip("\u200b\u200e\ufeff"))


def label_of(cell: str) -> bool | None:
    return VALUES.get(_word(cell))


def _word(cell: str) -> str:
    return re.sub(r"(?<=\d)([.,]0+)?(e\+?0+)?$", "", cell.lower())


def _refuse_unnamed_labels(rows: list[list[str]], author: int, has_header: bool) -> None:
    """Taking every row of a table of yes and no for a positive would be the worst misreading."""
    others = [cell for row in rows for at, cell in enumerate(row) if at != author and cell]
    if others and (not has_header or any(VALUES.get(cell.lower()) is False for cell in others)):
        raise InputError("It has columns that may be labels. Head the ids 'author' and the labels 'label'.")
