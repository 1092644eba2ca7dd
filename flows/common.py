"""What every flow does: retry only passing faults, publish a summary, and report failure."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

from prefect import runtime, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from flows.upkeep import running
from spi.connectors import webhook
from spi.errors import DISK_FULL, DriftError, SpiError, StoreError, TransientError, scrubbed
from spi.workspace import Workspace


def _is_transient(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), TransientError)


def step[**P, R](name: str, waits: Sequence[float] = (2, 10, 60)) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a task whose errors are free of chat text, because Prefect stores them."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        configured: Any = task(
            task_run_name=name,
            cache_policy=NO_CACHE,
            retries=len(waits),
            retry_delay_seconds=list(waits),
            retry_condition_fn=_is_transient,
        )
        return configured(scrubbed()(function))

    return decorate


deliver = step("deliver", waits=[2])(webhook.deliver)


def supervised(function: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """Wrap a flow, whose first parameter is its workspace's folder, so that its failure or death is an event.

    A deployment's run gives way to one that is still going. A command's run waits for it, on the workspace's
    locks.
    """

    @wraps(function)
    def run(folder: str, *arguments: Any, **options: Any) -> dict[str, Any]:
        workspace, name = Workspace.open(folder), function.__name__
        try:
            with scrubbed(), running(workspace, name) as overlaps:
                if overlaps and runtime.deployment.id:
                    publish(name, "Skipped, since the last run is still going.", {})
                    return {"skipped": True}
                return function(folder, *arguments, **options)
        except SpiError as error:
            if not isinstance(error, DriftError):
                with suppress(SpiError), scrubbed():
                    webhook.notify(
                        workspace, "failed", f"The {name} flow failed. {_describe_publicly(error)}", flow=name
                    )
            raise
        finally:
            # What the receiver does not accept is kept, and must not fail work that is done.
            try:
                deliver(workspace)
            except SpiError as error:
                print(error, file=sys.stderr)

    return run


def _describe_publicly(error: SpiError) -> str:
    """Describe a failure for the webhook. Most messages name a file or conversation, and so a person."""
    if isinstance(error, TransientError | StoreError) or str(error) == DISK_FULL:
        return str(error)
    return "Its run in Prefect, or the command's output, has the cause."


def publish(key: str, headline: str, facts: Mapping[str, object]) -> None:
    rows = "".join(f"- {name.replace('_', ' ')}: {value}\n" for name, value in facts.items())
    create_markdown_artifact(f"**{headline}**\n\n{rows}", key=key)
