"""Taking people out of a folder of results."""

import os
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

import polars as pl
from lxml import html

from spi.files import clear_drafts, locked, read_json, replacing, write_json
from spi.readers.messages import id_of
from spi.readers.writing import ESCAPED_FORMULA, write_csv, write_pan
from spi.reports.result_files import SUMMARY, is_ours, totals

# In results of the first release, a conversation's lines may have a source such as `chat~2`.
SOURCE = pl.col("source").str.replace(r"~\d+$", "")
KEY = pl.format("{}:{}", SOURCE, "author")
CONVERSATION = pl.format("{}:{}", SOURCE, "conversation").alias("conversation")

Rename = Callable[[pl.Series], pl.Series]


def read_table(folder: Path, stem: str) -> pl.DataFrame:
    """Someone may have deleted the Parquet copy, or both."""
    if (exact := folder / f"{stem}.parquet").exists():
        return pl.read_parquet(exact, glob=False)
    if (sheet := folder / f"{stem}.csv").exists():
        table = _read_csv(sheet)
    else:
        table = pl.DataFrame(
            schema=dict.fromkeys(
                ("conversation", "line", "author", "score", "text", "flagged", "messages", "source"), pl.String
            )
        )
    return table.with_columns(pl.col("flagged") == "true", pl.col("^messages$").cast(pl.Int64))


def drop_people(
    folder: Path,
    unwanted: Callable[[str], bool],
    rename: Rename = pl.Series.clone,
    spare: Collection[str] | None = None,
) -> None:
    """Remove some authors, and count the totals again. `rename` may change conversations' keys.

    With `spare`, all that is kept is about those people: their parts of the report whole, and their
    conversations.
    """
    with locked(folder):
        clear_drafts(folder)
        authors = read_table(folder, "authors")
        if not (keys := set(filter(unwanted, authors.select(KEY).to_series()))) and rename is pl.Series.clone:
            return
        lines, conversations = read_table(folder, "lines"), read_table(folder, "conversations")
        authors, lines = authors.remove(KEY.is_in(keys)), lines.remove(KEY.is_in(keys))
        if spare is not None:
            conversations = conversations.filter(
                CONVERSATION.is_in(lines.select(CONVERSATION).to_series().implode())
            )
        lines, conversations = _renamed(lines, rename), _renamed(conversations, rename)
        counts = totals(authors.lazy(), conversations.lazy())
        flagged_lines = lines.filter("flagged").with_columns(CONVERSATION, author=KEY, time=pl.lit(""))
        writers: dict[str, Callable[[Path], object]] = {
            "report.html": partial(_report, folder / "report.html", keys, set(spare or ()), rename, counts),
            "problem1.txt": lambda path: path.write_text(
                "".join(authors.filter("flagged")["author"] + "\n"), "utf-8"
            ),
            "problem2.xml": lambda path: write_pan(flagged_lines, path, "Some authors have been removed"),
            SUMMARY: lambda path: write_json(path, read_json(folder / SUMMARY) | counts),
        }
        if is_ours(folder, "signals.csv"):
            writers["signals.csv"] = lambda path: write_csv(
                _renamed(_read_csv(folder / "signals.csv").remove(KEY.is_in(keys)), rename), path
            )
        # The authors' table goes last, since it is how an interrupted erasure finds the folder again.
        for stem, table in {"lines": lines, "conversations": conversations, "authors": authors}.items():
            writers |= {f"{stem}.csv": partial(write_csv, table), f"{stem}.parquet": table.write_parquet}
        for name, write in writers.items():
            if (folder / name).exists():
                written = (folder / name).stat().st_mtime
                with replacing(folder / name) as draft:
                    draft.touch(0o600)
                    write(draft)
                    draft.chmod(0o600)
                    os.utime(draft, (written, written))  # Retention goes by it.


def _read_csv(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False, glob=False).with_columns(
        pl.all().str.replace(ESCAPED_FORMULA, "$1")
    )


def _renamed(table: pl.DataFrame, rename: Rename) -> pl.DataFrame:
    return table.with_columns(rename(table.select(CONVERSATION).to_series())).with_columns(
        id_of(pl.col("conversation"))
    )


def _report(
    source: Path, keys: set[str], spared: set[str], rename: Rename, counts: dict[str, int], draft: Path
) -> None:
    page = html.parse(source)
    for section in page.xpath("//section[@data-person]"):
        if (person := _person(section)) in keys:
            section.drop_tree()
        elif person not in spared:
            for element in section.xpath(".//*[@data-person]"):
                if _person(element) in keys:
                    element.drop_tree()
            for name in section.xpath(".//h3/bdi"):
                name.text = rename(pl.Series([f"{person.partition(':')[0]}:{name.text}"]))[0].partition(":")[2]
    for paragraph in page.xpath("//body/p[contains(., 'authors are flagged')]"):
        stated = "{flagged:,} of {authors:,} authors are flagged, in {messages:,} messages".format(**counts)
        text = re.sub(r"[\d,]+ of [\d,]+ authors are flagged, in\s+[\d,]+ messages", stated, paragraph.text)
        text = re.sub(r"[\d,]+(?= wrote nothing)", f"{counts['unreadable']:,}", text)
        paragraph.text = re.sub(r"(?<=The first )\d+", str(len(page.xpath("//section"))), text)
    page.write(draft, method="html", encoding="utf-8")


def _person(element: html.HtmlElement) -> str:
    return bytes.fromhex(element.get("data-person")).decode()
