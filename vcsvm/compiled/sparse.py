"""A sparse matrix times a dense one. scipy's is slow to load, and does without the wider vector registers."""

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
