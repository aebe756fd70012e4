"""The compiled loops of the front end."""

import numpy as np

from vcsvm.arrays import Array
from vcsvm.compiled.compiler import loop
from vcsvm.compiled.lanes import filled, load, square, store


@loop
def _transpose(samples: Array, out: Array) -> None:
    """A column for each run of len(out) samples, with zeros after the last sample."""
    shift, whole = len(out), min(len(samples) // len(out), out.shape[1]) // 4 * 4
    for t in range(0, whole, 4):
        a, b, c, d = (
            samples[t * shift :],
            samples[(t + 1) * shift :],
            samples[(t + 2) * shift :],
            samples[(t + 3) * shift :],
        )
        for n in range(shift):
            row = out[n, t:]
            row[0], row[1], row[2], row[3] = a[n], b[n], c[n], d[n]
    for t in range(whole, out.shape[1]):
        for n in range(shift):
            out[n, t] = samples[t * shift + n] if t * shift + n < len(samples) else 0


@loop
def cut_frames(
    samples: Array, window: Array, share: float, coefficient: float, raw: bool, runs: Array, out: Array, energies: Array
) -> None:
    """A pre-emphasised frame in each column of `out`, less a `share` of its sum. The columns are a multiple of 16.

    For work, `runs` has a row for each sample of the shift, and as many more columns than `out` as a frame has shifts.
    """
    _transpose(samples, runs)
    shift, zero = len(runs), filled(load(energies, 0, 64), 0)
    for at in range(0, out.shape[1], 16):
        total = energy = zero
        for first in range(0, len(window), shift):
            for n in range(min(shift, len(window) - first)):
                total += load(runs[n], at + first // shift, 64)
        offset = total * -share
        before = load(runs[0], at, 64) + offset
        for first in range(0, len(window), shift):
            for n in range(min(shift, len(window) - first)):
                centred = load(runs[n], at + first // shift, 64) + offset
                emphasised, before = centred + before * -coefficient, centred
                store(out[first + n], at, emphasised)
                energy += square(centred if raw else emphasised * window[first + n])
        store(energies, at, energy)
    out[len(window) :] = 0


@loop
def filter_powers(parts: Array, starts: Array, rows: Array, weights: Array, out: Array, first: int) -> None:
    """out[:, first:] = filters @ (parts[0]² + parts[1]²), for filters in compressed rows, by 16 columns."""
    for m in range(len(out)):
        for at in range(0, parts.shape[2], 16):
            total = filled(load(out[m], first, 64), 0)
            for n in range(np.uintp(starts[m]), np.uintp(starts[m + 1])):
                row = np.uintp(rows[n])
                total += (square(load(parts[0, row], at, 64)) + square(load(parts[1, row], at, 64))) * weights[n]
            store(out[m], first + at, total)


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
