"""`graph.yaml`: the names for which `dvc.yaml` makes stages."""

import yaml

from spi.benchmarks.added_data import added
from spi.detectors import DETECTORS
from spi.files import replacing
from spi.settings import Settings
from spi.workspace import Workspace

HEADING = (
    "# spi writes this: the benchmarks that have data, and each detector with its section of params.yaml.\n"
)


def write_graph(workspace: Workspace) -> None:
    """The caller holds the workspace lock."""
    sections = {name: name if name in Settings.model_fields else "format" for name in DETECTORS}
    names = {
        "added": added(workspace),
        "detectors": sections,
        "fitted_in_one_stage": {name: section for name, section in sections.items() if name != "lstm"},
    }
    with replacing(workspace.root / "graph.yaml") as draft:
        draft.write_text(HEADING + yaml.safe_dump(names, default_flow_style=None, sort_keys=False))
