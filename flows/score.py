"""The scoring flow: take in the inbox, rank everyone so far with the champion, and announce new flags."""

from typing import Any

from prefect import flow

from flows.common import publish, step, supervised
from spi.connectors import webhook
from spi.connectors.inbox import take_in
from spi.privacy.erasure import honour_receipts
from spi.privacy.retention import expire
from spi.review.current_results import announce_new_flags, write_current_results
from spi.review.intake import intake_for
from spi.review.shadow_runs import run_shadow
from spi.scoring.cluster.connection import Cluster
from spi.scoring.in_force import in_force
from spi.scoring.scores import Examiner, examine_here
from spi.tracking.champions import load_champion
from spi.tracking.registry import Registry
from spi.workspace import Workspace

finish_erasures = step("erasures")(honour_receipts)
read_inbox = step("read inbox")(take_in)
expire_old = step("expire")(expire)
announce = step("announce")(announce_new_flags)
notify = step("notify")(webhook.notify)


@step("rank")
def rank(workspace: Workspace, scheduler: str | None, workers: int | None) -> dict[str, object]:
    usual = workspace.settings().cluster
    if not (scheduler or workers):
        scheduler, workers = usual.scheduler, usual.workers
    where: Examiner = examine_here
    if scheduler or workers:
        where = Cluster.for_job(
            scheduler, workers, usual.shards or str(workspace.shards), workspace.scores
        ).examine
    intake = intake_for(workspace, load_champion(Registry(workspace)))
    opened = intake.catch_up(examiner=where)
    intake.forget_idle_models()
    return write_current_results(workspace, in_force(workspace, intake.model)) | {"cases": opened}


@step("shadow")
def shadow(workspace: Workspace) -> int:
    return run_shadow(Registry(workspace))


@flow
@supervised
def score(folder: str, scheduler: str | None = None, workers: int | None = None) -> dict[str, Any]:
    workspace = Workspace.open(folder)
    finish_erasures(workspace)
    with workspace.lock("inbox"):
        # Old chat goes first, so that nothing expires before it has been scored.
        expired = expire_old(workspace)
        files = read_inbox(workspace) | {"expired": expired["messages"], "cases_expired": expired["cases"]}
        result = {**files, **rank(workspace, scheduler, workers), "new_flags": announce(workspace)}
        result["blind_cases"] = shadow(workspace)
    publish("score", f"{result['new_flags']} more authors are flagged for review.", result)
    if rejected := files["rejected"]:
        notify(workspace, "rejected", f"{rejected} files were set aside in inbox/rejected.", count=rejected)
    return result
