"""The detectors, by name. Each is imported on first use, so that one does not pay for another's libraries."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spi.detectors.protocol import Detector

DETECTORS = {
    "lstm": "spi.detectors.lstm.detector:LstmDetector",
    "maxent": "spi.detectors.maxent.detector:MaxentDetector",
    "evidence": "spi.detectors.evidence.detector:EvidenceDetector",
}


def detector_class(name: str) -> type[Detector]:
    return resolve_name(DETECTORS[name])
