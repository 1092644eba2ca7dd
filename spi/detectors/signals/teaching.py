"""All that the `encode` and `signals` stages hand on to a detector."""

from dataclasses import dataclass
from pathlib import Path

from spi.datasets.corpus import Corpus
from spi.detectors.signals.encoded import EncodedLines, Words, sample_lines
from spi.detectors.signals.student import Signals


@dataclass(frozen=True)
class Teaching:
    lines: EncodedLines
    words: Words
    signals: Signals | None = None

    @classmethod
    def without_encoder(cls, corpus: Corpus, tokens: int) -> Teaching:
        return cls(EncodedLines.of(sample_lines(corpus, tokens), None), Words.of(corpus.messages, None))

    @classmethod
    def load(cls, artifacts: Path) -> Teaching:
        encoded = artifacts / "encoded"
        return cls(
            EncodedLines.load(encoded), Words.load(encoded), Signals.load(artifacts / "signals" / "student")
        )
