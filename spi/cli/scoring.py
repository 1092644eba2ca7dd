"""`spi score`: a model applied to some chats."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spi.cli.common import Json, Reference, deliver_events, note, open_model, open_review, show, table
from spi.cli.reading_options import Query, ReadingOptions, reads_chats, tell_skipped
from spi.errors import InputError
from spi.workspace import Workspace

TOP_CASES = 10
KEEP = "To keep this threshold, set thresholds.fixed to {threshold} in params.yaml. It takes effect at once."
OPENED = "Opened {cases:,} cases, with the random checks. To review them: spi serve"


@reads_chats
def score(
    options: ReadingOptions,
    path: Annotated[str, Argument(help="The chats to read.", show_default=False)],
    out: Annotated[Path, Option(help="The folder for the results.", show_default=False)],
    reference: Reference = "champion",
    budget: Annotated[
        int | None, Option(min=1, help="Flag this many top authors, whatever their scores.")
    ] = None,
    review: Annotated[
        bool, Option("--review", help="Store the messages too, and open cases on all that is stored.")
    ] = False,
    signals: Annotated[bool, Option("--signals", help="Also write every line's scores by signal.")] = False,
    workers: Annotated[int | None, Option(min=1, help="Score on this many local Dask workers.")] = None,
    scheduler: Annotated[str | None, Option(help="Score on the Dask scheduler at this address.")] = None,
    shards: Annotated[str | None, Option(help="A folder or fsspec URL that all the workers reach.")] = None,
    query: Query = None,
    as_json: Json = False,
) -> None:
    """Rank the authors of some chats, with their evidence."""
    from spi.readers.chats import chats_at, in_chunks, spooled
    from spi.readers.writing import as_given
    from spi.reports.result_files import check_destination, write_outputs
    from spi.scoring.results import gathered, within_budget
    from spi.scoring.scores import CHUNK, Examiner, examine_here, signals_shown

    check_destination(out, Path(path), signals)
    with ExitStack() as stack:
        workspace = open_review()[0] if review else Workspace.find()
        if workspace and review:
            stack.enter_context(workspace.lock("inbox"))
            if options.silence is None:
                options = options._replace(silence=workspace.settings().inbox.silence)
        reading = options.reading()
        if workspace and review:
            from spi.privacy.stored import every_erasure

            reading.erased = every_erasure(workspace)
        model = open_model(reference)
        if signals and not model.signals:
            raise InputError(
                f"The {model} has no signals. Add some with `spi signals add FILE`, then run `spi train`."
            )
        files, name = chats_at(path, query)
        on_dask = bool(scheduler or workers)
        # The store takes its messages from this process, so with --review it reads them all.
        spool = stack.enter_context(spooled(files, reading, name)) if review or not on_dask else None
        examine: Examiner = examine_here
        if spool and not on_dask:
            scoring = gathered(model, examine_here(model, in_chunks(spool, CHUNK)))
        else:
            from spi.scoring.cluster.connection import Cluster
            from spi.scoring.cluster.job import scored_on

            home = shards or str(workspace.shards if workspace else out.resolve().with_name(".spi-shards"))
            cluster = Cluster.for_job(scheduler, workers, home, out)
            scoring, examine = scored_on(cluster, model, spool or files, reading, name), cluster.examine
        with scoring as results:
            results = results.including(reading.empty_conversations)
            if budget:
                model, results = within_budget(model, results, budget)
            if workspace:
                _remember(workspace, out)
            summary = write_outputs(results, model, out, signals)
            flagged = results.authors.filter("flagged").collect()
        if workspace and review and spool:
            from spi.review.intake import intake_for, store_file
            from spi.review.shadow_runs import run_shadow
            from spi.tracking.registry import Registry

            intake = intake_for(workspace, model)
            _, conversations = store_file(intake.database, spool)
            opened = intake.catch_up(conversations, examine, set(flagged["author"]) if budget else None)
            summary["cases"] = opened + (run_shadow(Registry(workspace)) if reference == "champion" else 0)
            deliver_events(workspace)
    top = as_given(flagged.head(TOP_CASES))
    shown = {"signals": signals_shown(top)} if model.signals else {}
    top = top.select("author", "score", "messages", **shown)
    text = [
        f"Flagged {summary['flagged']:,} of {summary['authors']:,} authors for review, with {model}.",
        table(top.columns, top.rows()) if len(top) else "",
        f"Without readable text, and so without a score: {summary['unreadable']:,}."
        if summary["unreadable"]
        else "",
        KEEP.format(**summary) if budget else "",
        OPENED.format(**summary) if review else "",
        f"Next: open {(out / 'report.html').resolve()} in a browser.",
    ]
    show(summary | {"skipped": tell_skipped(reading)}, "\n".join(filter(None, text)), as_json)


def _remember(workspace: Workspace, out: Path) -> None:
    """A full or read-only workspace must not stop scoring."""
    from spi.reports.result_files import remember

    try:
        remember(workspace, out)
    except OSError as error:
        note(f"The workspace cannot be written ({error.strerror}), so `spi erase` will not know of {out}.")
