"""Runs and the model registry: the only code that imports MLflow."""

import os
import warnings

os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

# Advice to add an input example; the model has a signature, and an example would be chat text.
warnings.filterwarnings("ignore", category=UserWarning, module=r"mlflow\.pyfunc")
