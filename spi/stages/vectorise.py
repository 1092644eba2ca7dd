"""Turn each training message into its sentence vector."""

import numpy as np
import polars as pl
from safetensors.numpy import save_file

from spi.models.language_model import LanguageModel
from spi.models.training import bfloat16
from spi.stages.figures import write_metrics, write_plot
from spi.workspace import Workspace


def run(workspace: Workspace) -> None:
    folder = workspace.artifacts / "lstm"
    sentences = pl.read_parquet(folder / "encoded.parquet", glob=False)["ids"]
    with bfloat16():
        vectors = LanguageModel.load(folder / "language_model.safetensors").vectorise(sentences)
    save_file(vectors._asdict(), folder / "vectors.safetensors")
    write_metrics(folder, "vectorise", {"messages": len(sentences), "distinct": len(vectors.table)})
    norms = np.linalg.norm(vectors.table, axis=1)[vectors.rows]
    lengths = pl.DataFrame({"words": sentences.list.len(), "norm": norms})
    write_plot(folder, "vector_norms", lengths.group_by("words").mean().sort("words"))
