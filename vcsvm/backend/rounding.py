"""The two large matrices of an exported system, stored as whole numbers with one step size for each column.

The errors of rounding are independent, so they nearly cancel in the inner product of two long vectors.
"""

from collections.abc import Mapping

import numpy as np

from vcsvm.arrays import Array, row_blocks


def _rounded(matrix: Array, bits: int) -> tuple[Array, Array]:
    """Whole numbers, and the float32 step by which each column of them is multiplied."""
    largest = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    steps = (np.where(largest, largest, 1) / (2 ** (bits - 1) - 1)).astype(np.float32)
    integers = np.empty(matrix.shape, f"int{bits}")
    for rows in row_blocks(matrix):
        integers[rows] = np.rint(matrix[rows] / steps)
    return integers, steps


def packed(arrays: Mapping[str, Array], bits: int) -> dict[str, Array]:
    """The arrays of a tuned back end, with so many `bits` for each value of its background.

    The directions always get 16 bits, as they take part in every score.
    """
    result = dict(arrays)
    for name, size in (("background", bits), ("directions", 16)):
        result[f"{name}_integers"], result[f"{name}_steps"] = _rounded(result.pop(name), size)
    return result


class Unpacking(dict[str, Array]):
    """Arrays by name. One that was packed is turned back into float32 when it is first asked for."""

    def __missing__(self, name: str) -> Array:
        if f"{name}_integers" not in self:
            raise KeyError(name)
        self[name] = self[f"{name}_integers"] * self[f"{name}_steps"]
        return self[name]
