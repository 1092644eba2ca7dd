"""Have the encoder read a sample of the training lines, and the words.

Lines that it read last time are kept.
"""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from spi.datasets.corpus import Corpus
from spi.detectors.signals.encoded import EncodedLines, Words, sample_lines
from spi.files import read_json, write_json
from spi.models.fetching import encoder_origin, fetch_encoder
from spi.stages.figures import write_metrics
from spi.workspace import Workspace

if TYPE_CHECKING:
    from spi.models.encoder import Encoder


def run(workspace: Workspace) -> None:
    folder, settings = workspace.artifacts / "encoded", workspace.settings().encoder
    corpus = Corpus.load(workspace.artifacts / "corpus" / "train")
    encoder, origin = open_encoder(workspace)
    made_by = {"encoder": origin, "code": (workspace.artifacts / "code" / "encode").read_text()}
    lines = EncodedLines.of(sample_lines(corpus, settings.tokens), encoder, _earlier(folder, made_by))
    words = Words.of(corpus.messages, encoder)
    shutil.rmtree(folder, ignore_errors=True)
    lines.save(folder)
    words.save(folder)
    write_json(folder / "origin.json", made_by)
    write_metrics(
        workspace.artifacts / "signals", "encode", {"lines": len(lines.lines), "terms": len(words.terms)}
    )


def open_encoder(workspace: Workspace) -> tuple[Encoder | None, dict[str, str] | None]:
    """Return the encoder that params.yaml names, and which weights it has."""
    if not (name := workspace.settings().encoder.name):
        return None, None
    folder = fetch_encoder(name, workspace.root)

    from spi.models.encoder import Encoder

    return Encoder(folder), encoder_origin(name, folder)


def _earlier(folder: Path, made_by: object) -> EncodedLines | None:
    """Erasure deletes the lines or their vectors."""
    try:
        return EncodedLines.load(folder) if read_json(folder / "origin.json") == made_by else None
    except FileNotFoundError:
        return None
