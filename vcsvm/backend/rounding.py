"""The two large matrices of an exported system, stored as whole numbers with one step size for each column.

The errors of rounding are independent, so they nearly cancel in the inner product of two long vectors.
"""

from collections.abc import Mapping

import numpy as np

from vcsvm.arrays import Array, row_blocks


def _rounded(matrix: Array, bits: int) -> tuple[Array, Array]:
    """Whole numbers in int16, and the float32 step by which each column of them is multiplied."""
    largest = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    steps = (np.where(largest, largest, 1) / (2 ** (bits - 1) - 1)).astype(np.float32)
    integers = np.empty(matrix.shape, np.int16)
    for rows in row_blocks(matrix):
        integers[rows] = np.rint(matrix[rows] / steps)
    return integers, steps


def packed(arrays: Mapping[str, Array], bits: int) -> dict[str, Array]:
    """The arrays of a tuned back end, with so many `bits` for each value of its background, from 9 to 16.

    The directions always get 16 bits, as they take part in every score.
    """
    result = dict(arrays)
    for name, size in (("background", bits), ("directions", 16)):
        integers, result[f"{name}_steps"] = _rounded(result.pop(name), size)
        if size < 16:  # The highest 8 bits make a byte. Each lower bit is stored for eight columns in one byte.
            lower = range(size - 9, -1, -1)
            result[f"{name}_lower_bits"] = np.stack([np.packbits(integers >> bit & 1, axis=1) for bit in lower])
            integers = (integers >> len(lower)).astype(np.int8)
        result[f"{name}_integers"] = integers
    return result


class Unpacking(dict[str, Array]):
    """Arrays by name. One that was packed is turned back into float32 when it is first asked for."""

    def __missing__(self, name: str) -> Array:
        if f"{name}_integers" not in self:
            raise KeyError(name)
        matrix = np.empty(self[f"{name}_integers"].shape, np.float32)
        for rows in row_blocks(matrix):
            integers = self[f"{name}_integers"][rows].astype(np.int16)
            for bits in self.get(f"{name}_lower_bits", ()):
                integers = 2 * integers + np.unpackbits(bits[rows], axis=1, count=matrix.shape[1])
            np.multiply(integers, self[f"{name}_steps"], out=matrix[rows])
        self[name] = matrix
        return matrix
