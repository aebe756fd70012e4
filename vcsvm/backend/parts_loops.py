"""The compiled loops of parts.py."""

import numpy as np

from vcsvm.arrays import Array
from vcsvm.compiled.compiler import loop
from vcsvm.compiled.lanes import WIDE, load, prefetch, store
from vcsvm.compiled.matrices import ROWS, mirror, product


@loop
def _fetch(row: Array) -> None:
    for at in range(0, len(row), 64 // row.itemsize):
        prefetch(row, at)


@loop
def gather(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    """out = matrix[rows][:, columns], where an index past the end takes the last."""
    last, ahead = np.uintp(matrix.shape[1] - 1), 1 + 128 // max(len(columns), 1)
    for i in range(len(rows)):
        source, row = matrix[min(rows[i], len(matrix) - 1)], out[i]
        later = matrix[min(rows[min(i + ahead, len(rows) - 1)], len(matrix) - 1)]
        if matrix.shape[1] < 8 * len(columns):
            _fetch(later)
        else:
            for column in columns:
                prefetch(later, column)
        for j in range(len(columns)):
            row[j] = source[min(np.uintp(columns[j]), last)]


@loop
def _add_panel(out: Array, start: int, height: int, left: Array, panel: Array, edge: Array) -> None:
    """out[:height, start : start + 16] += left @ panel, as far as `out` reaches."""
    for first in range(0, height, ROWS):
        for at in range(0, 16, WIDE // 8):
            inside = first + ROWS <= len(out) and start + 16 <= out.shape[1]
            for i, lanes in enumerate(product(left[first:], panel, at)):
                if inside:
                    store(out[first + i], start + at, load(out[first + i], start + at, WIDE) + lanes)
                else:
                    store(edge[i], at, lanes)
        for i in range(0 if inside else min(ROWS, len(out) - first)):
            row = out[first + i, start : start + 16]
            for j in range(len(row)):
                row[j] += edge[i, j]


@loop
def add_low_rank(
    out: Array, z: Array, weights: Array, rows: Array, columns: Array, symmetric: bool, left: Array, panel: Array
) -> None:
    """out += (z[rows] * weights) @ z[columns].T, in float64.

    For work, `left` is (rows + ROWS, depth) and `panel` (depth + ROWS, 16), for as many directions at a time.
    """
    left[len(rows) :] = 0
    for first in range(0, len(weights), left.shape[1]):
        own = weights[first : first + left.shape[1]]
        for i in range(len(rows)):
            row, source = left[i], z[rows[i], first:]
            _fetch(z[rows[min(i + 2, len(rows) - 1)], first : first + len(own)])
            for k in range(len(own)):
                row[k] = source[k] * own[k]
        for start in range(0, len(columns), 16):
            for j in range(16):
                source = z[columns[min(start + j, len(columns) - 1)], first:]
                for k in range(len(own)):
                    panel[k, j] = source[k]
            height = min(start + 16, len(rows)) if symmetric else len(rows)
            _add_panel(out, start, height, left, panel[: len(own)], panel[-ROWS:])
    if symmetric:
        mirror(out)
