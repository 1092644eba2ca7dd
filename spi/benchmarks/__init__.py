"""Research benchmarks, by name. They share no data or model with the detectors."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from spi.benchmarks.protocol import Benchmark

BENCHMARKS = {name: f"spi.benchmarks.{name}.benchmark" for name in ("imdb", "sms", "profiling")}


def benchmark_module(name: str) -> Benchmark:
    return cast("Benchmark", import_module(BENCHMARKS[name]))
