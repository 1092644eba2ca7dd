"""Fingerprint each stage's code. Depending on the files themselves would tie `dvc.lock` to one install."""

import ast
import json
from functools import cache
from pathlib import Path

from spi.benchmarks import BENCHMARKS
from spi.detectors import DETECTORS
from spi.errors import InputError
from spi.files import fingerprint
from spi.workspace import Workspace

PACKAGES = Path(__file__).parents[2]

NO_DATA = "There is no data yet. Run `spi data add PATH` or `spi data demo`, or `dvc pull` if a team shares it."

# These change no result. A stage depends on its settings' values by themselves.
PLUMBING = {"spi.errors", "spi.files", "spi.processes", "spi.progress", "spi.settings", "spi.workspace"}


def run(workspace: Workspace) -> None:
    if not any(workspace.root.glob("data/*/*")):
        raise InputError(NO_DATA)
    folder = workspace.artifacts / "code"
    folder.mkdir(exist_ok=True)
    write_settings(workspace)
    # A stage depends on this folder, and DVC keeps no empty ones.
    workspace.signals.mkdir(parents=True, exist_ok=True)
    modules = {path.stem: f"spi.stages.{path.stem}" for path in Path(__file__).parent.glob("[!_]*.py")}
    modules |= {f"{name}-detector": target.partition(":")[0] for name, target in DETECTORS.items()}
    modules |= {f"{name}-benchmark": module for name, module in BENCHMARKS.items()}
    for name, module in modules.items():
        (folder / name).write_text(_fingerprint(module))


def write_settings(workspace: Workspace) -> None:
    """Write a file for each section and setting, such as `lstm.vocabulary`, with the defaults filled in.

    The stages depend on these, because DVC refuses a `params` entry that is left out of params.yaml.
    """
    (folder := workspace.artifacts / "settings").mkdir(exist_ok=True)

    def write(name: str, value: object) -> None:
        (folder / name).write_text(json.dumps(value))
        for inner, each in value.items() if isinstance(value, dict) else ():
            write(f"{name}.{inner}", each)

    for name, section in workspace.settings().model_dump().items():
        write(name, section)


def _fingerprint(module: str) -> str:
    """Hash the code of a module and of all of ours that it imports."""
    found: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        path = PACKAGES.joinpath(*name.split("."))
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        if name not in found and name not in PLUMBING and path.exists():
            found[name], imports = code_and_imports(path.read_text("utf-8"))
            # Importing a module also runs its package's `__init__.py`.
            pending += [*imports, name.rpartition(".")[0] or name]
    return fingerprint(found)


@cache
def code_and_imports(source: str) -> tuple[str, list[str]]:
    """Return the code without its comments, docstrings and layout, and the names that it imports from spi."""
    tree, imports = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:]
        elif isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("spi"):
            imports += [node.module, *(f"{node.module}.{each.name}" for each in node.names)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names if alias.name.startswith("spi.")]
    return ast.unparse(tree), imports
