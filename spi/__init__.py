"""Rank chat authors for child-safety review, with the lines behind each flag."""

import os
import pwd

# Set before any library loads, and inherited by child processes: nothing may phone home.
os.environ.update(
    DO_NOT_TRACK="1",
    DVC_NO_ANALYTICS="1",
    ITERATIVE_DO_NOT_TRACK="1",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
)

# By default torch's idle threads spin for so long that two jobs on the same cores take many times longer.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# A container's user may have only a number. Torch, DVC and MLflow all ask for a name.
try:
    pwd.getpwuid(os.getuid())
except KeyError:
    os.environ.setdefault("LOGNAME", f"user{os.getuid()}")
