"""Linear algebra by the loops of matrices.py, where LAPACK and scipy are slow for its size, or slow to load."""

import numpy as np

from vcsvm.arrays import Array
from vcsvm.compiled import Loops, padded

loops = Loops("vcsvm.compiled.matrices")


def sparse_product(height: int, rows: Array, columns: Array, values: Array, matrix: Array) -> Array:
    """The sparse one has `height` rows. In the order of their columns, the values read each row of `matrix` once."""
    found = padded(height, matrix.shape[1], dtype := np.result_type(values, matrix))
    found[:] = 0
    loops.add_sparse_product(found, rows, columns, values.astype(dtype), np.ascontiguousarray(matrix, dtype))
    return found[:, : matrix.shape[1]]


def _solve(matrices: Array, right: Array, inverse: bool) -> float:
    size, dtype = matrices.shape[1], right.dtype
    start = padded(0, size, dtype).shape[1]
    work, spare = padded(size + 4, start + right.shape[2], dtype), np.empty((4, size), dtype)
    if np.isnan(found := loops.solve(np.ascontiguousarray(matrices, dtype), right, inverse, work, start, spare)):
        raise np.linalg.LinAlgError("a matrix is not positive definite")
    return found


def solutions(matrices: Array, right: Array) -> Array:
    """As numpy.linalg.solve, for stacks of positive definite matrices and of right sides."""
    _solve(matrices, found := np.array(right, matrices.dtype, order="C"), False)
    return found


def inverses(matrices: Array) -> tuple[Array, float]:
    """Those of a stack of positive definite matrices, and the sum of their log determinants."""
    found = np.empty(matrices.shape, matrices.dtype)
    return found, _solve(matrices, found, True)
