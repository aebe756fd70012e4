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
def _scale(row: Array, factor: float, start: int, stop: int) -> None:
    step = 64 // row.itemsize
    for j in range(start // step * step, stop, step):
        store(row, j, load(row, j, 64) * factor)


@loop
def factorise(matrix: Array, size: int, columns: int, spare: Array, lower: bool) -> bool:
    """Make the upper triangle of [A B] into [U U⁻ᵀB], where A = UᵀU has `size` rows. False if A is not definite.

    The matrix needs rows up to a multiple of ROWS, and `spare` is (ROWS, size). A `lower` triangular B saves time.
    """
    for first in range(0, size, ROWS):
        stop = columns - max(0, size - first - ROWS) * lower
        for k in range(first):
            for i in range(ROWS):
                spare[i, k] = -matrix[k, first + i]
        add_product(matrix[first:], spare, matrix[:first], first, stop)
        for i in range(first, min(first + ROWS, size)):
            for k in range(first, i):
                add_multiple(matrix[i], -matrix[k, i], matrix[k], first, stop)
            if not matrix[i, i] > 0:
                return False
            _scale(matrix[i], 1 / np.sqrt(matrix[i, i]), first, stop)
    return True


@loop
def _copy(target: Array, source: Array) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@loop
def solve(matrices: Array, right: Array, inverse: bool, work: Array, start: int, spare: Array) -> float:
    """For a stack of positive definite matrices, replace each B of `right` by A⁻¹B, or by A⁻¹ if they ask for that.

    Returns the sum of the log determinants, or NaN. `work` is padded for [A B], with B from the whole lane `start` on.
    """
    size, width, log_determinant = matrices.shape[1], right.shape[2], 0.0
    for n in range(len(matrices)):
        work[:] = 0
        for i in range(size):
            _copy(work[i, i:], matrices[n, i, i:])
            _copy(work[i, start:], right[n, i, : width * (not inverse)])
            work[i, start + i * inverse] += inverse
        if not factorise(work, size, start + width, spare, inverse):
            return np.nan
        for first in range((size - 1) // ROWS * ROWS, -1, -ROWS):
            last = min(first + ROWS, size)
            stop = start + (last if inverse else width)  # An inverse is symmetric.
            for i in range(ROWS):
                row, source = spare[i], work[first + i, last:size]
                for k in range(len(source)):
                    row[k] = -source[k]
            add_product(work[first:], spare, work[last:size], start, stop)
            for i in range(last - 1, first - 1, -1):
                for k in range(i + 1, last):
                    add_multiple(work[i], -work[i, k], work[k], start, stop)
                _scale(work[i], 1 / work[i, i], start, stop)
                log_determinant += 2 * np.log(np.float64(work[i, i]))
                _copy(right[n, i], work[i, start:stop])
        if inverse:
            mirror(right[n].T)
    return log_determinant


@loop
def mirror(matrix: Array) -> None:
    """Copy the upper triangle to the lower."""
    for start in range(0, len(matrix), 16):
        for i in range(start + 1, len(matrix)):
            for j in range(np.uintp(start), np.uintp(min(start + 16, i))):
                matrix[i, j] = matrix[j, i]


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
