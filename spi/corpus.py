"""Stored MLflow models hold a copy of `tracking/pyfunc.py`. Before 0.3.0 it imported these two names."""

import sys

from spi.readers import cleaning, writing

sys.modules.update({"spi.corpus.tidying": cleaning, "spi.corpus.writing": writing})
