"""`scores/current`: the results over everything in the store. And who in it is newly flagged."""

import polars as pl

from spi.files import read_json, write_json
from spi.reports.result_files import SUMMARY, write_outputs
from spi.review.author_scores import pool_for
from spi.review.terms import FLAG
from spi.scoring.model import Model
from spi.scoring.results import Results
from spi.scoring.scores import SIGNALS, Scores, examine_ordered, rank
from spi.store import events, messages, people, scores, tables
from spi.store.opening import open_store
from spi.store.transaction import Store
from spi.workspace import Workspace


def write_current_results(workspace: Workspace, model: Model) -> dict[str, object]:
    """Write the results again if the store or the model has changed. Return the summary."""
    folder, marker = workspace.scores / "current", workspace.state / "current.json"
    with open_store(workspace).reading() as store:
        state = [
            model.version,
            model.identity,
            model.card.authors.threshold,
            store.fact("id"),
            store.last_id("changes"),
        ]
        if marker.exists() and read_json(marker) == state and (folder / SUMMARY).exists():
            return read_json(folder / SUMMARY)
        found = stored_scores(store, model, workspace.settings().inbox.silence)
        whole = not scores.first_waiting(store, scores.model_number(store, model.identity) or 0, 1)
    marker.unlink(missing_ok=True)
    summary = write_outputs(Results.of(found.authors, found.conversations, found.lines.lazy()), model, folder)
    if whole:
        write_json(marker, state)
    return summary


def stored_scores(store: Store, model: Model, silence: float) -> Scores:
    """Rank everyone on the stored traces, as one file of all the messages would.

    Only the flagged have lines, and scores by signal.
    """
    names = messages.conversation_keys(store, silence)
    traces, tallies, odds = _stored_findings(store, model)
    keys = people.all_keys(store)

    # Named by rank, which sorts as the names do and takes far less memory.
    authors = keys.sort("key").with_row_index("rank")
    conversations = names.sort("key", "offset").with_row_index("rank")
    wholes = conversations.with_columns(pl.col("rank").min().over("key"))

    def ranked(table: pl.DataFrame, pieces: pl.DataFrame) -> pl.DataFrame:
        lookups = {"conversation": pieces} | ({"author": authors} if "author" in table else {})
        return table.with_columns(
            pl.col(name).replace_strict(
                lookup["number"], lookup["rank"].cast(pl.String).str.zfill(9), default=None
            )
            for name, lookup in lookups.items()
        ).drop_nulls(list(lookups))

    odds = ranked(odds, wholes).group_by("conversation").agg(pl.col("score").max())
    by_author, by_conversation = rank(model, ranked(tallies, wholes), odds, ranked(traces, conversations))
    by_author = by_author.with_columns(author=authors["key"].gather(by_author["author"].cast(pl.Int64)))
    by_conversation = by_conversation.with_columns(
        conversation=conversations["key"].gather(by_conversation["conversation"].cast(pl.Int64))
    )
    flagged = keys.filter(pl.col("key").is_in(by_author.filter("flagged")["author"].implode()))["number"]
    theirs = names.filter(pl.col("number").is_in(messages.conversations_of(store, flagged.to_list())))
    lines = _scored_lines(store, model, theirs)
    by_signal = (
        lines.join(by_author.filter("flagged"), on="author", how="semi").group_by("author").agg(SIGNALS.max())
    )
    return Scores(
        by_author.join(by_signal, on="author", how="left", maintain_order="left"), by_conversation, lines
    )


def announce_new_flags(workspace: Workspace) -> int:
    """Add an event with how many authors are flagged for the first time."""
    with open_store(workspace).writing() as store:
        if count := store.update(tables.cases, {"announced": True}, origin=FLAG, announced=False):
            events.emit(store, "flags", text=f"{count} more authors are flagged for review.", count=count)
    return count


def _stored_findings(store: Store, model: Model) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    number, columns = (
        scores.model_number(store, model.identity) or 0,
        {"conversation": pl.Int64, "score": pl.Float64},
    )
    pool = pool_for(store, model, number)
    traces, tallies, odds = [pool.unpacked([])], [scores.unpack_tallies([])], [pl.DataFrame(schema=columns)]
    for rows in scores.every_score(store, number):
        traces.append(pool.unpacked(row.traces for row in rows))
        tallies.append(scores.unpack_tallies(row.tallies for row in rows))
        odds.append(pl.DataFrame([row[:2] for row in rows], columns, orient="row"))
    return pl.concat(traces), pl.concat(tallies), pl.concat(odds)


def _scored_lines(store: Store, model: Model, conversations: pl.DataFrame) -> pl.DataFrame:
    parts = []
    for part in [*conversations.iter_slices(2000)] or [conversations]:
        table = messages.as_table_of(messages.load(store, part["number"].to_list()), part)
        lines = examine_ordered(model, table.with_columns(conversation=pl.col("number").cast(pl.String))).lines
        parts.append(lines.with_columns(table["conversation"]).drop("number"))
    return pl.concat(parts, how="diagonal")
