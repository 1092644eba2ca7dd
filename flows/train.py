"""The training flow: a task for each DVC stage, then one that logs to MLflow, registers and promotes."""

from typing import Any

from prefect import flow

from flows.common import publish, step, supervised
from flows.stages import push_to_remote, run_stages
from spi.connectors.webhook import notify
from spi.errors import TransientError
from spi.privacy.erasure import honour_receipts
from spi.review.feedback import feedback_report, write_feedback
from spi.review.promotion import release
from spi.review.teaching import write_answers
from spi.stages.pipeline import require_data, trainable
from spi.store.opening import has_store
from spi.workspace import Workspace

finish_erasures = step("erasures")(honour_receipts)
take_feedback = step("feedback")(write_feedback)
take_answers = step("answers")(write_answers)
register = step("register")(release)


@flow
@supervised
def train(folder: str, detectors: list[str] | None = None) -> dict[str, Any]:
    """Train the named detectors, or all that the labels allow.

    With nothing changed, nothing is run or registered.
    """
    workspace = Workspace.open(folder)
    workspace.settings()
    require_data(workspace)
    if has_store(workspace):
        finish_erasures(workspace)
    with workspace.lock("workspace"):
        decided = take_feedback(workspace)
        take_answers(workspace)
        done = run_stages(workspace, ["validate"]).stages
        targets = {f"evaluate@{name}": name for name in trainable(workspace, detectors)}
        left_out = run_stages(workspace, list(targets), done).left_out
        result = register(workspace, [name for target, name in targets.items() if target not in left_out])
        result["outcome"] += "".join(f"\nLeft out {targets[target]}: {why}" for target, why in left_out.items())
        result["outcome"] += feedback_report(workspace, decided)
        try:
            push_to_remote(workspace)
        except TransientError as error:
            # The models are registered, and the next run pushes again.
            notify(workspace, "failed", str(error), flow="train")
            result["outcome"] += f"\n{error}"
    publish(
        "train", result["outcome"], {f"{name} version": number for name, number in result["versions"].items()}
    )
    return result
