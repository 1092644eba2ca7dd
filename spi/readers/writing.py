"""Messages and results as files that other programs open."""

from pathlib import Path

import polars as pl
import polars.selectors as cs

from spi.readers.messages import SCHEMA, id_of, source_of

# What a spreadsheet would run. Leading quotes count too, so that the escape can be undone.
FORMULA = r"'*(?:[\t\r]|\s*[=+\-@])"
ESCAPED_FORMULA = f"^'({FORMULA})"

XML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;"}
NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


def as_given[Table: (pl.DataFrame, pl.LazyFrame)](table: Table) -> Table:
    """Show ids as the user gave them, with their source in a last column."""
    columns = table.collect_schema()
    keys: list[str] = [name for name in ("conversation", "author") if name in columns]
    named = (id_of(pl.col(name)) for name in (*keys, "to") if name in columns)
    return table.with_columns(*named, source_of(pl.col(keys[-1])))


def as_rows(messages: pl.DataFrame) -> pl.DataFrame:
    """Return messages as a plain table that scores the same, with a row for each wording."""
    if "edits" in messages:
        shared = pl.when(pl.col("edits").is_not_null()).then(pl.format("line-{}", "line"))
        messages = messages.with_columns(
            id=pl.coalesce("id", shared) if "id" in messages else shared,
            text=pl.concat_list("text", pl.col("edits").fill_null([])),
        ).explode("text")
    shown = as_given(messages.drop("zoned", "edits", strict=False))
    return shown.select(*SCHEMA, "source", pl.exclude(*SCHEMA, "source"))


def write_csv(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    table.lazy().with_columns(cs.string().str.replace(f"^({FORMULA})", "'$1")).sink_csv(path)


def write_pan(messages: pl.DataFrame, path: Path, comment: str) -> None:
    escaped = cs.string().fill_null("").str.replace_all(NOT_XML, "\ufffd").str.replace_many(XML_ESCAPES)
    message = pl.format(
        '    <message line="{}"><author>{}</author><time>{}</time><text>{}</text></message>\n',
        *("line", "author", "time", "text"),
    )
    conversations = (
        as_given(messages.select(*SCHEMA))
        .with_columns(escaped)
        .group_by("source", "conversation", maintain_order=True)
        .agg(body=message.str.join())
        .select(pl.format('  <conversation id="{}">\n{}  </conversation>\n', "conversation", "body").str.join())
    )
    header = f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- {comment} -->'
    path.write_text(f"{header}\n<conversations>\n{conversations.item()}</conversations>\n", encoding="utf-8")
