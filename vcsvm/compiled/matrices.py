"""Loops on small or sparse matrices, where calling BLAS and copying for it cost more than the arithmetic.

Those that widen their work to whole lanes need matrices from `padded`.
"""

from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.compiled.compiler import loop
from vcsvm.compiled.lanes import WIDE, filled, load, store

ROWS = 4  # Those of a product that are computed together.


@loop
def add_multiple(row: Array, factor: float, other: Array, start: int, stop: int) -> None:
    """row[start:stop] += factor * other[start:stop], widened to whole cache lines."""
    step = 64 // row.itemsize
    for j in range(start // step * step, stop, step):
        store(row, j, load(row, j, 64) + load(other, j, 64) * factor)


@loop
def product(left: Array, right: Array, at: int) -> tuple[Any, Any, Any, Any]:
    """The lanes of left[:ROWS] @ right, from column `at` on."""
    a = b = c = d = filled(load(right[0], at, WIDE), 0)
    for k in range(len(right)):
        part = load(right[k], at, WIDE)
        a += part * left[0, k]
        b += part * left[1, k]
        c += part * left[2, k]
        d += part * left[3, k]
    return a, b, c, d


@loop
def add_product(out: Array, left: Array, right: Array, start: int, stop: int) -> None:
    """out[:ROWS, start:stop] += left[:ROWS] @ right[:, start:stop], widened to whole lanes."""
    step = WIDE // out.itemsize
    for at in range(start // step * step, stop, step):
        for i, lanes in enumerate(product(left, right, at)):
            store(out[i], at, load(out[i], at, WIDE) + lanes)


@loop
def factorise(matrix: Array, size: int, columns: int, spare: Array) -> bool:
    """Make the upper triangle of [A B] into [U U⁻ᵀB], where A = UᵀU has `size` rows. False if A is not definite.

    The matrix needs rows up to a multiple of ROWS, and `spare` is (ROWS, size).
    """
    for first in range(0, size, ROWS):
        for k in range(first):
            for i in range(ROWS):
                spare[i, k] = -matrix[k, first + i]
        add_product(matrix[first:], spare, matrix[:first], first, columns)
        for i in range(first, min(first + ROWS, size)):
            row, step = matrix[i], 64 // matrix.itemsize
            for k in range(first, i):
                add_multiple(row, -matrix[k, i], matrix[k], first, columns)
            if not row[i] > 0:
                return False
            factor = 1 / np.sqrt(row[i])
            for j in range(first // step * step, columns, step):
                store(row, j, load(row, j, 64) * factor)
    return True


@loop
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@loop
def substitute(upper: Array, values: Array) -> None:
    """Replace `values` by U⁻¹ times them."""
    for i in range(len(values) - 1, -1, -1):
        values[i] = (values[i] - dot(values[i + 1 :], upper[i, i + 1 :])) / upper[i, i]


@loop
def add_sparse_product(out: Array, targets: Array, rows: Array, values: Array, matrix: Array) -> None:
    """For each n, out[targets[n]] += values[n] * matrix[rows[n]]."""
    step = 256 // out.itemsize
    whole = matrix.shape[1] // step * step
    for n in range(len(values)):
        row, source, value = out[targets[n]], matrix[rows[n]], values[n]
        for at in range(0, whole, step):
            store(row, at, load(row, at, 256) + load(source, at, 256) * value)
        for at in range(np.uintp(whole), np.uintp(len(source))):
            row[at] += source[at] * value
