"""Invert a positive definite matrix in its own memory, on any number of threads with the same result.

This is Gauss-Jordan elimination in tiles, with a Cholesky factor of each pivot (Bientinesi, Gunter and
van de Geijn, 2008). It takes the arithmetic of LAPACK's way, but each step has the same ample work to share.
"""

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import lapack

from tarsbench.core.threads import in_parallel
from tarsbench.models.ease.blas import multiply_by_triangle, subtract_product, subtract_square

TILE = 448  # rows: enough for BLAS's full speed, and few enough that a pivot, on one thread, costs little


def invert_and_negate(matrix: Array) -> None:
    """Replace a float32 `matrix`, of which only the lower triangle is read, by minus its inverse.

    BLAS must be held to one thread. It raises `LinAlgError` if the matrix is not positive definite.
    """
    size = len(matrix)
    tiles = [slice(first, min(first + TILE, size)) for first in range(0, size, TILE)]
    longest_first = tiles[::-1]  # so that the threads finish together
    for pivot in tiles:
        _eliminate(matrix, pivot, [rows for rows in longest_first if rows != pivot])
    in_parallel(lambda rows: _mirror(matrix, rows), longest_first)


def _eliminate(matrix: Array, pivot: slice, others: list[slice]) -> None:
    """With P the pivot's tile and C the rest of its columns: they become -P⁻¹ and C P⁻¹, and all else
    loses C P⁻¹ Cᵀ.
    """
    root, failed = lapack.spotrf(matrix[pivot, pivot], lower=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    inverse_root, _ = lapack.strtri(root, lower=True)

    def beside(rows: slice) -> Array:
        """These rows of C, wherever the lower triangle holds them."""
        return matrix[rows, pivot] if rows.start >= pivot.stop else matrix[pivot, rows].T

    def update(rows: slice) -> None:
        for columns in slice(0, min(pivot.start, rows.start)), slice(pivot.stop, rows.start):
            if columns.start < columns.stop:
                subtract_product(matrix[rows, columns], beside(rows), beside(columns))
        subtract_square(matrix[rows, rows], beside(rows))

    in_parallel(lambda rows: multiply_by_triangle(beside(rows), inverse_root, transposed=True), others)
    in_parallel(update, others)
    in_parallel(lambda rows: multiply_by_triangle(beside(rows), inverse_root, transposed=False), others)
    matrix[pivot, pivot] = -lapack.slauum(inverse_root, lower=True)[0]


def _mirror(matrix: Array, rows: slice) -> None:
    """Copy these rows of the lower triangle into the upper one."""
    matrix[: rows.start, rows] = matrix[rows, : rows.start].T
    square = matrix[rows, rows]
    square[:] = np.where(np.tri(len(square), dtype=bool), square, square.T)
