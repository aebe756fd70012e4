"""Arithmetic on a few rows of a large matrix."""

import numpy as np

from vcsvm.arrays import Array
from vcsvm.compiled import Loops, aligned
from vcsvm.compiled.algebra import sparse_product

loops = Loops("vcsvm.backend.parts_loops")
_DIRECTIONS_AT_ONCE = 128  # Of 16 vectors, which then fit into the first-level cache.


def _indices(rows: Array) -> Array:
    return np.ascontiguousarray(rows, np.intp)


def submatrix(matrix: Array, rows: Array, columns: Array) -> Array:
    """In float64. Where an index is past the end, the value has no meaning."""
    found = np.empty((len(rows), len(columns)))
    if matrix.size:
        loops.gather(matrix, _indices(rows), _indices(columns), found)
    return found


def add_low_rank(block: Array, z: Array, weights: Array, rows: Array, columns: Array) -> None:
    """block += (z[rows] * weights) @ z[columns].T. If `columns` is `rows`, the block must be symmetric."""
    if depth := min(len(weights), _DIRECTIONS_AT_ONCE):
        work = np.empty((len(rows) + 4, depth)), aligned(depth + 4, 16, np.float64)
        loops.add_low_rank(block, z, weights, _indices(rows), _indices(columns), columns is rows, *work)


def times_sparse(coefficients: Array, matrix: Array) -> Array:
    """Their product, which skips the zeros among the coefficients where that is faster."""
    if matrix.size < 1 << 17 or 8 * np.count_nonzero(used := coefficients != 0) > coefficients.size:
        return coefficients @ matrix
    rows, models = np.divmod(np.flatnonzero(used.T), len(used))
    return sparse_product(len(used), models, rows, coefficients[models, rows], matrix)
