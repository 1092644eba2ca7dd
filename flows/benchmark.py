"""The benchmark flow: run each benchmark that has data, and log what is new to MLflow."""

from typing import Any

from prefect import flow

from flows.common import publish, step, supervised
from flows.stages import run_stages
from spi.benchmarks import added_data
from spi.errors import InputError
from spi.tracking.benchmarks import log_benchmark
from spi.workspace import Workspace

log = step("log {name}")(log_benchmark)


@flow
@supervised
def benchmark(folder: str, names: list[str] | None = None) -> dict[str, Any]:
    workspace = Workspace.open(folder)
    with workspace.lock("workspace"):
        targets = {f"benchmark@{name}": name for name in names or added_data.added(workspace)}
        left_out = run_stages(workspace, list(targets)).left_out
        results = {name: log(workspace, name) for target, name in targets.items() if target not in left_out}
    if left_out:
        raise InputError(" ".join(left_out.values()))
    accuracies = {
        f"{name} {model}": f"{figures['accuracy']:.2%}"
        for name, result in results.items()
        for model, figures in result["models"].items()
    }
    publish("benchmark", f"{len(results)} benchmarks are up to date.", accuracies)
    return results
