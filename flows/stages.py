"""DVC stages as Prefect tasks."""

import sys
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from flows.common import step
from spi.errors import InputError
from spi.stages.graph import write_graph
from spi.stages.pipeline import plan, push, reproduce
from spi.workspace import Workspace


class Outcome(NamedTuple):
    """The `stages` that lead to the targets, and why each target that failed was `left_out`."""

    stages: list[str]
    left_out: dict[str, str]


def run_stages(workspace: Workspace, targets: Sequence[str], done: Sequence[str] = ()) -> Outcome:
    """Run the targets and all that they need, but for what is `done`. The caller holds the workspace lock.

    Data that does not suit one branch does not stop the others.
    """
    write_graph(workspace)
    needs, left_out = plan(workspace, targets), dict[str, str]()
    stages = [stage for stage in dict.fromkeys(chain(*needs.values())) if stage not in done]
    for number, stage in enumerate(stages, 1):
        if served := [target for target in targets if target not in left_out and stage in needs[target]]:
            print(f"[{len(done) + number}] {stage}", file=sys.stderr)
            try:
                run_stage(workspace, stage)
            except InputError as error:
                left_out |= dict.fromkeys(served, str(error))
                if len(left_out) == len(targets):
                    raise
    return Outcome(stages, left_out)


# Someone's own `dvc repro` can hold DVC's lock for a while.
run_stage = step("{stage}", waits=[2, 10, 30, 60, 120])(reproduce)
push_to_remote = step("push")(push)
