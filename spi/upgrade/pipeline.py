"""Bringing `dvc.yaml` and `params.yaml` up to date. The user's own stages, changes and comments stay."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap

from spi.errors import InputError
from spi.files import replacing
from spi.workspace import FORMAT, TEMPLATE, Workspace

OFFLINE = "Null trains offline. To use an encoder, name one, such as intfloat/e5-small-v2."
SAMPLE = "Random checks are one case in ten, and at most this share of people."


def upgrade_stages(workspace: Workspace) -> None:
    """Add the stages that are new, and the inputs that ours have gained."""
    with _editing(workspace.root / "dvc.yaml") as graph:
        if "artifacts/settings" not in str(graph):
            _depend_on_settings(graph)
        stages = graph["stages"]
        for place, (name, stage) in enumerate(_yaml().load(TEMPLATE / "stages.yaml")["stages"].items()):
            if name in ("encode", "signals"):
                if name in stages:
                    raise InputError(
                        f"spi now has a stage called {name}. Rename yours in dvc.yaml, and try again."
                    )
                stages.insert(place, name, stage)
            elif name in ("fit", "calibrate", "benchmark") and name in stages:
                taught = ("artifacts/encoded", "artifacts/signals", "artifacts/settings/encoder")
                stages[name]["do"]["deps"].extend(
                    each for each in stage["do"]["deps"] if each.startswith(taught)
                )


def stay_offline(workspace: Workspace) -> None:
    """Left out, the encoder would be the default one, which is a download that its owner has not agreed to."""
    with _editing(workspace.root / "params.yaml") as params:
        if "encoder" not in params:
            params["encoder"] = CommentedMap(name=None)
            params["encoder"].yaml_add_eol_comment(OFFLINE, "name")


def upgrade_params(workspace: Workspace) -> None:
    with _editing(workspace.root / "params.yaml") as params:
        if "format" in params:
            # The first release's own share would keep random checks below one case in ten.
            if params["format"] == 1 and (params.get("review") or {}).get("sample") == 0.002:
                params["review"]["sample"] = 1
                params["review"].yaml_add_eol_comment(SAMPLE, "sample")
            params["format"] = FORMAT


def _depend_on_settings(graph: Any) -> None:
    """In place of `params`, our stages depend on files that have their settings with the defaults filled in."""
    for stage in (each.get("do", each) for each in graph["stages"].values()):
        ours = str(stage.get("cmd")).startswith("spi stage ")
        if stage.get("cmd") == "spi stage code":
            stage["outs"].append({"artifacts/settings": {"cache": False}})
        elif ours and all(isinstance(name, str) for name in stage.get("params", ())):
            stage["deps"].extend(f"artifacts/settings/{name}" for name in stage.pop("params", ()))
            stage["deps"].fa.set_block_style()
    if "params" not in graph:
        graph.insert(1, "params", ["params.yaml"])


@contextmanager
def _editing(path: Path) -> Iterator[Any]:
    try:
        content = _yaml().load(path) or CommentedMap()
    except YAMLError:
        raise InputError(
            f"{path.name} is not valid YAML, so the workspace cannot be upgraded. Mend it."
        ) from None
    yield content
    with replacing(path) as draft:
        _yaml().dump(content, draft)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1000
    yaml.indent(sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml
