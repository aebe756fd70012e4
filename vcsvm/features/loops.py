"""The compiled loops of transforms.py."""

import numpy as np

from vcsvm.arrays import Array
from vcsvm.compiled.compiler import loop


@loop
def regress(frames: Array, slope: Array, out: Array) -> None:
    """Add the `frames`, filtered by the `slope`, to `out`. Both are flat, and `out` lacks the frames at the edges."""
    window = len(slope) // 2
    step = (len(frames) - len(out)) // (2 * window)
    for lag in range(1, window + 1):
        later, earlier, factor = frames[(window + lag) * step :], frames[(window - lag) * step :], slope[window + lag]
        for i in range(len(out)):
            out[i] += (later[i] - earlier[i]) * factor


@loop
def _add_frame(sums: Array, frame: Array, sign: float) -> None:
    first, second = sums[0], sums[1]
    for d in range(len(frame)):
        first[d] += sign * frame[d]
        second[d] += sign * frame[d] * frame[d]


@loop
def normalise_sliding(features: Array, window: int, wanted: Array, floor: float, sums: Array, out: Array) -> None:
    """`wanted` must rise. Unless the variances' `floor` is zero, they are removed too. `sums` is two rows of zeros."""
    first, second, start, share = sums[0], sums[1], 0, 1 / window
    for t in range(window):
        _add_frame(sums, features[t], 1.0)
    for n in range(len(wanted)):
        while start < min(wanted[n] - window // 2, len(features) - window):
            _add_frame(sums, features[start + window], 1.0)
            _add_frame(sums, features[start], -1.0)
            start += 1
        frame, row = features[wanted[n]], out[n]
        for d in range(len(row)):
            row[d] = frame[d] - first[d] * share
        for d in range(len(row) if floor else 0):
            row[d] /= np.sqrt(max(second[d] * share - (first[d] * share) ** 2, floor))
