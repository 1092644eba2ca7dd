"""Model versions and their aliases."""

import shutil
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from spi.detectors import DETECTORS
from spi.errors import InputError
from spi.files import new_draft, new_folder
from spi.scoring.in_force import in_force
from spi.scoring.model import Model, read_card
from spi.tracking import backend
from spi.tracking.backend import NAME
from spi.workspace import Workspace

CHAMPION, CHALLENGER = "champion", "challenger"


class Registry:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @cached_property
    def client(self) -> Any:
        return backend.connect(self.workspace)

    def versions(self) -> list[Any]:
        """Return MLflow's model versions, oldest first."""
        if not backend.exists(self.workspace):
            return []
        return sorted(
            self.client.search_model_versions(f"name = '{NAME}'"), key=lambda found: int(found.version)
        )

    def aliases(self) -> dict[str, int]:
        if not backend.exists(self.workspace):
            return {}
        return {alias: int(number) for alias, number in self.client.get_registered_model(NAME).aliases.items()}

    def set_alias(self, alias: str, number: int) -> None:
        self.client.set_registered_model_alias(NAME, alias, str(number))

    def drop_alias(self, alias: str) -> None:
        self.client.delete_registered_model_alias(NAME, alias)

    def log(self, number: int, figures: dict[str, float]) -> None:
        """Add a point to some metrics of a version's run, unless that has been deleted."""
        from mlflow.entities import Metric

        moment = int(time.time())
        with backend.unless_deleted():
            metrics = [Metric(name, value, moment * 1000, moment) for name, value in figures.items()]
            self.client.log_batch(self.find(str(number)).run_id, metrics)

    def tag(self, number: int, tags: dict[str, Any]) -> None:
        for name, value in tags.items():
            self.client.set_model_version_tag(NAME, str(number), name, str(value))

    def find(self, reference: str) -> Any:
        """Return the version that an alias, a number or a detector's name stands for."""
        versions, aliases = self.versions(), self.aliases()
        active = [found for found in versions if "retired" not in found.tags]
        if reference in DETECTORS:
            matches = [found for found in active if found.tags.get("detector") == reference]
        else:
            matches = [
                found for found in versions if str(found.version) == str(aliases.get(reference, reference))
            ]
        if matches:
            return matches[-1]
        if reference == CHAMPION and active:
            raise InputError(
                "No model is the champion yet. Choose one with `spi models promote`, or use --model."
            )
        if not active:
            raise InputError("There is no model yet. Run `spi train`, or give --model an exported folder.")
        if reference == CHALLENGER:
            raise InputError("No challenger is waiting. Name a version from `spi models list`.")
        raise InputError(f"There is no model '{reference}'. `spi models list` shows the versions and aliases.")

    def folder(self, version: Any) -> Path:
        """Return MLflow's copy of a version's model or, once that has been deleted, the workspace's spare."""
        from mlflow.artifacts import download_artifacts

        spare = self.spare(version)
        if backend.SERVER and spare.exists():
            return spare
        with backend.unless_deleted():
            location = f"{self.client.get_model_version_download_uri(NAME, version.version)}/artifacts/model"
            if not backend.SERVER:
                return self.keep_spare(version, Path(download_artifacts(location)))
            with new_draft(self.workspace.mlruns) as draft:
                self.keep_spare(version, Path(download_artifacts(location, dst_path=str(draft))))
        if not spare.exists():
            raise InputError(f"The files of model version {version.version} are missing. Restore them.")
        return spare

    def spare(self, version: Any) -> Path:
        return self.workspace.mlruns / "models" / version.run_id

    def keep_spare(self, version: Any, folder: Path) -> Path:
        """Copy a model out of the reach of `mlflow gc`, and return the folder given."""
        if not self.spare(version).exists():
            with (
                suppress(OSError),
                self.workspace.lock("registry", quietly=True),
                new_folder(self.spare(version)) as draft,
            ):
                shutil.copytree(folder, draft, dirs_exist_ok=True)
        return folder

    def load(self, reference: str) -> Model:
        version = self.find(reference)
        return Model.load(self.folder(version), str(version.version))

    def export(self, reference: str, destination: Path) -> int:
        version = self.find(reference)
        if destination.exists() and (destination.is_file() or any(destination.iterdir())):
            raise InputError(f"{destination} already exists. Choose a new or empty folder.")
        source = self.folder(version)
        read_card(source, f"version {version.version}")
        with new_folder(destination.resolve()) as draft:
            shutil.copytree(source, draft, dirs_exist_ok=True)
            (draft / "version.txt").write_text(f"{version.version}\n")
            if (model := in_force(self.workspace, Model.load(source))).threshold_is_set:
                (draft / "threshold.txt").write_text(f"{model.card.authors.threshold!r}\n")
        return int(version.version)

    def retire_demo(self) -> bool:
        """Take demo models out of use, and say if there were any. They can still be named by number."""
        active = (found for found in self.versions() if "retired" not in found.tags)
        demos = [int(found.version) for found in active if found.tags.get("demo") == "True"]
        for alias, number in self.aliases().items():
            if number in demos:
                self.drop_alias(alias)
        for number in demos:
            self.tag(number, {"retired": "real data was added"})
        return bool(demos)
