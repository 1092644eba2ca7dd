"""What the measurements share: timed processes, and a trained workspace."""

import os
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

BIN = Path(sysconfig.get_path("scripts"))
os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def timed(*command: object, cwd: Path | None = None) -> Run:
    """Run a command to its end. Peak memory is that of it and its children together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        list(map(str, command)), cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        while True:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(timeout=0.1)
                break
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{errors}")
    return Run(time.perf_counter() - start, peak / 1e9, output)


def trained_workspace(folder: Path, chats: Path | None, labels: Path | None) -> Path:
    """Train `evidence` on a corpus, or else on the demo's, and export it to `model`."""
    timed("spi", "init", folder)
    timed(
        "spi",
        "data",
        *(["add", chats.resolve(), "--labels", labels.resolve()] if chats and labels else ["demo"]),
        cwd=folder,
    )
    timed("spi", "train", "--detector", "evidence", cwd=folder)
    timed("spi", "models", "export", "champion", "model", cwd=folder)
    return folder
