"""Following the `champion` alias. A new model is loaded beside the old one, which answers until it is ready."""

import sys
import threading
from collections.abc import Mapping
from typing import Any

import polars as pl

from spi.errors import InputError, SpiError, TransientError, scrubbed
from spi.readers.cleaning import as_messages
from spi.scoring.in_force import apply_fixed_threshold, apply_threshold_override
from spi.scoring.model import Model
from spi.scoring.scores import score
from spi.tracking import backend
from spi.tracking.champions import note_outside_move
from spi.tracking.registry import CHAMPION, Registry
from spi.workspace import Workspace

POLL_SECONDS = 1


class Champion:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self._registry = workspace, Registry(workspace)
        self.current: Model | None = None
        self._earlier: dict[str, Model | None] = {}
        self._loaded: Model | None = None
        self._registry_stamp: str | None = None
        # The last valid contents of params.yaml.
        self.settings = workspace.settings()
        self._fault = ""

    @property
    def model(self) -> Model:
        if not (model := self.current):
            raise TransientError("There is no champion yet. Run `spi train`.")
        return model

    def like(self, provenance: Mapping[str, Any]) -> Model | None:
        """Return the model that scored a case, if the registry has it. An outage is not cached."""
        identity = provenance["id"]
        if (current := self.current) and current.identity == identity:
            return current
        if identity in (cached := self._earlier):
            return cached[identity]
        try:
            with scrubbed():
                model: Model | None = self._registry.load(provenance["version"])
        except InputError:
            model = None
        except SpiError:
            return None
        if model and model.identity != identity:
            model = None
        self._earlier = dict([*cached.items()][-2:]) | {identity: model}
        return model

    def follow(self, stopped: threading.Event) -> None:
        while not stopped.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        """Reload the settings, the champion and its threshold. Whichever fails keeps its last value."""
        errors = []
        for reload in (self._reload_settings, self._reload_model, self._reload_threshold):
            try:
                with scrubbed():
                    reload()
            except SpiError as error:
                errors.append(str(error))
        message = " ".join(errors)
        if message and message != self._fault:
            print(f"The settings, champion or threshold could not be reloaded. {message}", file=sys.stderr)
        self._fault = message

    def _reload_settings(self) -> None:
        self.settings = self.workspace.settings()

    def _reload_model(self) -> None:
        stamp = backend.stamp(self.workspace)
        if stamp == self._registry_stamp:
            return
        number = self._registry.aliases().get(CHAMPION)
        if number is None:
            self._loaded = None
        elif not self._loaded or self._loaded.version != str(number):
            model = self._registry.load(str(number))
            # A first call builds the model's lookup tables.
            score(model, as_messages(pl.DataFrame({"conversation": "c", "author": "a", "text": "hello"})))
            self._loaded = model
            note_outside_move(self._registry)
            print(f"Scoring with {model}.", file=sys.stderr)
        self._registry_stamp = stamp

    def _reload_threshold(self) -> None:
        if not self._loaded:
            self.current = None
            return
        try:
            self.current = apply_threshold_override(self.workspace, self._loaded, self.settings)
        except SpiError, OSError:
            # Stateless scoring works without the store.
            if not self.current or self.current.version != self._loaded.version:
                self.current = apply_fixed_threshold(self._loaded, self.settings)
            raise
