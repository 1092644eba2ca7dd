"""The `evidence` detector: a model, and the way to train one."""

from dataclasses import fields
from typing import TYPE_CHECKING, ClassVar, Self

from spi.detectors.evidence.model import EvidenceModel
from spi.detectors.protocol import Validation

if TYPE_CHECKING:
    from spi.datasets.splits import Training
    from spi.detectors.signals.teaching import Teaching
    from spi.settings import Settings


class EvidenceDetector(EvidenceModel):
    learns_from_teaching: ClassVar[bool] = True

    @classmethod
    def fit(
        cls, training: Training, settings: Settings, teaching: Teaching | None = None
    ) -> tuple[Self, Validation]:
        # Imported here, so that scoring does not load the libraries of training.
        from spi.detectors.evidence.training import fit_evidence

        model, validation = fit_evidence(training, settings, teaching)
        return cls(**{field.name: getattr(model, field.name) for field in fields(model)}), validation
