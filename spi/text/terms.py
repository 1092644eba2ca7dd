"""Which rows hold which terms, as sparse matrices of ones."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spi.text.hashing import HashIndex, hashes
from spi.text.vocabulary import MIN_AUTHORS


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """Return the matrix with a one at each row and column given, however often that is."""
    cells = rows.astype(np.int64) << 32 | columns
    cells.sort()
    cells = cells[np.append(True, cells[1:] != cells[:-1])[: len(cells)]]
    row_starts = np.searchsorted(cells, np.arange(shape[0] + 1) << 32).astype(np.int32)
    # The cast keeps the lower half, which is the column.
    return csr_array((np.ones(len(cells), np.float32), cells.astype(np.int32), row_starts), shape)


def binary(matrix: csr_array) -> csr_array:
    return csr_array(((matrix.data > 0).astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def grouping(groups: np.ndarray) -> csr_array:
    """Return the matrix that adds up rows by their group number."""
    ends, members = np.bincount(groups).cumsum(), np.argsort(groups, kind="stable").astype(np.int32)
    parts = np.ones(len(groups), np.float32), members, np.append(0, ends).astype(np.int32)
    return csr_array(parts, (len(ends), len(groups)))


def numbered(values: pl.Series) -> np.ndarray:
    """Number the distinct values from 0, in order of appearance."""
    return factorised(values)[1]


def factorised(values: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Return the distinct values, and each value's place among them."""
    keys = hashes(values)
    firsts = pl.Series(keys).arg_unique()
    return values.gather(firsts), HashIndex(keys[firsts.to_numpy()]).find(keys).astype(np.int64)


def ranks(values: pl.Series) -> np.ndarray:
    """Number the distinct values from 0, in sorted order."""
    distinct, numbers = factorised(values)
    return distinct.rank("ordinal").to_numpy().astype(np.int64)[numbers] - 1


def expanded(sizes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Of runs with these `sizes`, laid end to end, return the positions in each chosen run in turn."""
    taken = sizes[chosen]
    return np.repeat(sizes.cumsum()[chosen] - taken.cumsum(), taken) + np.arange(taken.sum())


def uses(terms: pl.Series) -> pl.DataFrame:
    """Turn a list of terms for each row into a table of `row` and `term`."""
    return terms.to_frame("term").with_row_index("row").explode("term").drop_nulls()


def with_pairs(single: pl.DataFrame) -> pl.DataFrame:
    """Add each pair of neighbouring terms."""
    pairs = single.with_columns(term=pl.col("term").shift() + " " + pl.col("term"))
    return pl.concat([single, pairs.filter(pl.col("row") == pl.col("row").shift())])


def shared_terms(used: pl.DataFrame, authors: np.ndarray) -> pl.Series:
    """Return the terms that enough authors used for a model to keep them. `authors` numbers each row's."""
    counts = used.with_columns(author=authors[used["row"]]).group_by("term").agg(pl.col("author").n_unique())
    return counts.filter(pl.col("author") >= MIN_AUTHORS)["term"].sort()


def term_matrix(used: pl.DataFrame, rows: int, vocabulary: pl.Series) -> csr_array:
    known = used.join(vocabulary.to_frame("term").with_row_index("column"), on="term")
    return incidence(known["row"].to_numpy(), known["column"].to_numpy(), (rows, len(vocabulary)))
