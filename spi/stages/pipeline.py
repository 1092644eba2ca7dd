"""Running the graph in `dvc.yaml` one stage at a time, and both ends of a stage's process."""

import logging
import os
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from spi.detectors import DETECTORS
from spi.errors import InputError, SpiError, TransientError, scrubbed
from spi.files import read_json, write_json
from spi.processes import exit_with
from spi.workspace import Workspace

if TYPE_CHECKING:
    from spi.datasets.corpus import Corpus

# Set to the id of the process that is running the graph, if it is one of ours.
RUNNER = "SPI_RUNNER"


def plan(workspace: Workspace, targets: Sequence[str]) -> dict[str, list[str]]:
    """Return, for each target, the stages that lead to it in order."""
    from dvc.repo.reproduce import plan_repro

    with _repository(workspace) as repository:
        stages = {stage.addressing: stage for stage in repository.index.stages}
        if missing := [target for target in targets if target not in stages]:
            raise InputError(f"dvc.yaml has no stage {missing[0]}. Put it back, as `spi init` writes it.")
        return {
            target: [stage.addressing for stage in plan_repro(repository.index.graph, [stages[target]])]
            for target in targets
        }


def push(workspace: Workspace) -> None:
    """Copy the data and stage outputs to DVC's default remote, if there is one."""
    with _repository(workspace) as repository:
        if repository.config["core"].get("remote"):
            try:
                repository.push()
            except Exception:  # Each kind of remote fails with its own library's errors.
                raise TransientError("The DVC remote did not take the push. `dvc push` shows why.") from None


def remotes(workspace: Workspace) -> list[str]:
    with _repository(workspace) as repository:
        return sorted(repository.config["remote"])


def reproduce(workspace: Workspace, stage: str) -> None:
    """Have DVC run one stage, unless it is up to date or cached."""
    from dvc.exceptions import ReproductionError
    from dvc.lock import LockError

    fault = workspace.state / "fault.json"
    fault.unlink(missing_ok=True)
    with _repository(workspace) as repository:
        try:
            repository.reproduce(stage, single_item=True)
        except ReproductionError as error:
            if isinstance(error.__cause__, OSError | LockError):
                raise error.__cause__ from None
            if not fault.exists():
                raise SpiError(f"The stage {stage} failed: {error.__cause__}") from None
            status, message = read_json(fault)
            raise (InputError if status == InputError.status else SpiError)(message) from None


def up_to_date(workspace: Workspace, detectors: Sequence[str]) -> list[str]:
    """Return the detectors whose outputs still follow from the data and settings."""
    from spi.stages.code import write_settings

    write_settings(workspace)
    needs = plan(workspace, [f"evaluate@{name}" for name in detectors])
    with _repository(workspace) as repository:
        changed = repository.status().keys() - {"code"}
    return [name for name in detectors if changed.isdisjoint(needs[f"evaluate@{name}"])]


def current_splits(workspace: Workspace) -> tuple[Corpus, Corpus]:
    """Return the train and test splits, brought up to date. The caller holds the workspace lock."""
    from spi.datasets.corpus import Corpus

    require_data(workspace)
    for stage in ("data.dvc", "code", "validate"):
        reproduce(workspace, stage)
    folder = workspace.artifacts / "corpus"
    return Corpus.load(folder / "train"), Corpus.load(folder / "test")


def require_data(workspace: Workspace) -> None:
    if not any(workspace.chats.glob("[0-9]*")):
        raise InputError("There is no data yet. Run `spi data add PATH`, or `spi data demo`.")


def trainable(workspace: Workspace, named: Sequence[str] | None) -> list[str]:
    """Return the detectors to train on the validated data: those `named`, or else all that its labels allow."""
    from spi.datasets.enough_labels import require_something_to_learn
    from spi.datasets.examples import names

    folder = workspace.artifacts / "corpus"
    positives = read_json(folder / "metrics" / "validate.json")["train"]["positives"]
    require_something_to_learn(positives, bool(names(workspace)))
    return list(named or (DETECTORS if read_json(folder / "origin.json")["measured"] else ["evidence"]))


def run_stage(workspace: Workspace, name: str, arguments: Sequence[str]) -> None:
    """Be the process of a stage. The lock keeps a survivor of a killed run from writing beside us."""
    runner = os.environ.get(RUNNER)
    if runner:
        exit_with(int(runner))
    try:
        with scrubbed(), workspace.lock("stage"):
            import_module(f"spi.stages.{name}").run(workspace, *arguments)
    except SpiError as error:
        if not runner:
            raise
        write_json(workspace.state / "fault.json", [error.status, str(error)])
        raise SystemExit(error.status) from None


@contextmanager
def _repository(workspace: Workspace) -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo

    from spi.stages.repair import repair

    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    scripts = sysconfig.get_path("scripts")
    if not os.environ.get("PATH", "").startswith(scripts + os.pathsep):
        os.environ["PATH"] = scripts + os.pathsep + os.environ.get("PATH", os.defpath)
    os.environ[RUNNER] = str(os.getpid())
    try:
        with chdir(workspace.root), Repo(str(workspace.root)) as repository:
            repair(workspace)
            yield repository
    except LockError:
        raise TransientError(
            "Another DVC command is running in this workspace. Try again when it has ended."
        ) from None
    except DvcException as error:
        raise SpiError(f"DVC stopped: {error} {error.__cause__ or ''}") from None
    finally:
        del os.environ[RUNNER]
