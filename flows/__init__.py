"""The Prefect flows."""

import spi  # noqa: F401  Switches telemetry off before Prefect loads.
