"""A binary sparse matrix in the form that a kernel can read."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import csr_array

from tarsbench.models.compiled.jit import substep

LEAST_VISITS = 1_000_000  # to entries, about a millisecond's work, which is worth a thread


class Rows(NamedTuple):
    """Row r has a 1 in each of `columns[starts[r] : starts[r + 1]]`."""

    starts: Array  # (rows + 1,)
    columns: Array  # rising within a row; unsigned, which spares Numba a check for negative indexes


def rows_of(matrix: csr_array) -> Rows:
    """The rows of a sparse matrix. `rows_of(matrix.T)` gives its columns."""
    matrix = matrix.tocsr()
    matrix.sort_indices()
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32))


def pair_counts(table: csr_array) -> Array:
    """For each item, the total length of its users' histories: the cost of finding what it was met with."""
    return (table.T @ np.diff(table.indptr).astype(np.float32)).astype(np.int64)


@substep
def columns_in(rows: Rows, row: int) -> Array:
    return rows.columns[rows.starts[row] : rows.starts[row + 1]]
