"""The MLflow model: a table of messages in, a table of authors out. MLflow stores and runs this file."""

from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from spi.errors import scrubbed
from spi.readers.cleaning import as_messages
from spi.readers.writing import as_given
from spi.scoring.counterparts import with_protection
from spi.scoring.in_force import in_force
from spi.scoring.model import Model
from spi.scoring.scores import score
from spi.workspace import Workspace


class AuthorRanker(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = Model.load(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        with scrubbed():
            authors = as_given(
                with_protection(
                    score(in_force(Workspace.find(), self.model), as_messages(pl.from_pandas(model_input)))
                )
            )
            # Objects, because JSON has no NaN for an unreadable author's score.
            table = authors.with_columns(**self.model.caveats).to_pandas().astype(object)
            return table.where(table.notna(), None)


set_model(AuthorRanker())
