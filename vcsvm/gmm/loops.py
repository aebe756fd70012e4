"""The compiled loops over frames, in float32. They take 64 frames at a time, one in each lane.

`natural` is (gaussians, 1 + 2 dimension), and a row times [1, x, x²] is a joint log density. Its last row is repeated
up to a multiple of ROWS. `columns` (2, 1 + 2 dimension, 32) and `densities` (len(natural) + 2, 64) are for work.
"""

from typing import Any

import numpy as np
from numba import literally
from numpy.polynomial import Chebyshev, Polynomial

from vcsvm.arrays import Array
from vcsvm.compiled.compiler import loop
from vcsvm.compiled.lanes import WIDE, at_least, filled, load, lowest_bit, maximum, prefetch, store
from vcsvm.compiled.matrices import ROWS, add_product, product

single: Any = np.float32
_NEGLIGIBLE = single(-16)  # A density so many nats below a frame's highest is lost when float32 adds the two.
# Nothing lower is exponentiated, since products of denormal numbers can be a hundred times slower.
_FLOOR = single(-40)
# A polynomial within 1e-7 of 2^x between -1/2 and 1/2, with its highest power first.
_POWERS = tuple(single(Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5)).convert(kind=Polynomial).coef[::-1]))


@loop
def _exp(x: float) -> float:
    """For x up to 0, as exact as a float32 x. Unlike the C library's, it is done for many x at once."""
    doublings = (_FLOOR if x < _FLOOR else x) * single(1 / np.log(2))
    whole, series = np.rint(doublings), _POWERS[0]
    for coefficient in _POWERS[1:]:
        series = series * (doublings - whole) + coefficient
    bits: Any = np.int32(single(series).view(np.int32) + (np.int32(whole) << 23))
    return bits.view(np.float32)


@loop
def _log_densities(frames: Array, origin: Array, natural: Array, columns: Array, densities: Array) -> None:
    """Of up to 64 frames. The last row gets each frame's highest."""
    for t in range(64):
        panel, lane, frame = columns[t >> 5], t & 31, frames[min(t, len(frames) - 1)]
        panel[0, lane] = 1
        for d in range(len(origin)):
            x = frame[d] - origin[d]
            panel[1 + d, lane], panel[1 + len(origin) + d, lane] = x, x * x
    for at in range(0, 64, WIDE // 4):
        peaks = filled(load(densities[-1], at, WIDE), -np.inf)
        for k in range(0, len(natural), ROWS):
            for i, lanes in enumerate(product(natural[k:], columns[at >> 5], at & 31)):
                store(densities[k + i], at, lanes)
                peaks = maximum(peaks, lanes)
        store(densities[-1], at, peaks)


@loop
def _add_likely(sums: Array, densities: Array, bits: int, rows: Array, size: int, more: int) -> None:
    """sums += densities @ rows, for `size` and `more` bytes of each row, and only for the densities of the `bits`."""
    at = size // 4
    first, second = load(sums, 0, literally(size)), load(sums, at, literally(more))
    while bits:
        t, bits = np.uintp(lowest_bit(bits)), bits & (bits - 1)
        first += load(rows[t], 0, size) * densities[t]
        second += load(rows[t], at, more) * densities[t]
    store(sums, 0, first)
    store(sums, at, second)


@loop
def accumulate(
    frames: Array,
    origin: Array,
    natural: Array,
    columns: Array,
    densities: Array,
    gaussians: int,
    likely: Array,
    rows: Array,
    sums: Array,
    size: int,
    more: int,
    dense: bool,
) -> float:
    """Add each frame's [1, x, x²] to `sums` as far as they reach, weighted by the posteriors. Returns the likelihood.

    `likely` (gaussians,) and 64 `rows` like those of `sums` are for work. Unless it is `dense`, the negligible
    posteriors are skipped, and `size` and `more` are the bytes of a row.
    """
    log_likelihood, norms, peaks = 0.0, densities[-2], densities[-1]
    for start in range(0, len(frames), 64):
        block = frames[start : start + 64]
        _log_densities(block, origin, natural, columns, densities)
        norms[:], bounds = 0, load(peaks, 0, 256) + filled(load(peaks, 0, 256), _NEGLIGIBLE)
        for k in range(gaussians):
            row = densities[k]
            likely[k] = at_least(load(row, 0, 256), bounds)
            for t in range(64):
                row[t] = _exp(row[t] - peaks[t])
                norms[t] += row[t]
        # Dividing the frames by their norms is cheaper than dividing the posteriors.
        rows[len(block) :] = 0
        for t in range(len(block)):
            frame, linear, squares, share = block[t], rows[t, 1:], rows[t, 1 + len(origin) :], single(1) / norms[t]
            for d in range(len(origin)):
                linear[d] = (frame[d] - origin[d]) * share
            for d in range(min(len(origin), len(squares))):
                squares[d] = (frame[d] - origin[d]) * linear[d]
            rows[t, 0], log_likelihood = share, log_likelihood + peaks[t] + np.log(norms[t])
        for k in range(0, gaussians * dense, ROWS):
            add_product(sums[k:], densities[k:], rows, 0, sums.shape[1])
        for k in range(0 if dense else gaussians):
            _add_likely(sums[k], densities[k], likely[k], rows, literally(size), literally(more))
    return log_likelihood


@loop
def best_gaussians(
    frames: Array,
    origin: Array,
    natural: Array,
    columns: Array,
    densities: Array,
    gaussians: int,
    indices: Array,
    values: Array,
) -> None:
    """Fill the (frames, count) `indices` and log densities."""
    for start in range(0, len(frames), 64):
        _log_densities(frames[start : start + 64], origin, natural, columns, densities)
        peaks = load(densities[-1], 0, 256)
        for rank in range(indices.shape[1]):
            waiting, following = (
                -1 if start + 64 <= len(frames) else (1 << len(frames) - start) - 1,
                filled(peaks, -np.inf),
            )
            for k in range(gaussians):
                bits = at_least(load(densities[k], 0, 256), peaks) & waiting
                waiting &= ~bits
                while bits:
                    t, bits = lowest_bit(bits), bits & (bits - 1)
                    indices[start + t, rank], values[start + t, rank], densities[k, t] = k, densities[k, t], -np.inf
                following = maximum(following, load(densities[k], 0, 256))
            peaks = following


@loop
def whiten(frames: Array, frame: Array, means: Array, scales: Array, gaussian: Array, out: Array) -> None:
    """Each row of `out` starts with its frame, as its Gaussian sees it."""
    for n in range(len(frame)):
        row, own, mean, scale = out[n], frames[frame[n]], means[gaussian[n]], scales[gaussian[n]]
        for d in range(len(own)):
            row[d] = (own[d] - mean[d]) * scale[d]


@loop
def _add_logarithms(peaks: Array, sums: Array, terms: Array) -> None:
    """A running log-sum-exp: each total is exp(peak) times its sum."""
    for m in range(len(terms)):
        rise = terms[m] - peaks[m]
        share = _exp(-abs(rise))
        sums[m] = sums[m] * share + single(1) if rise > 0 else sums[m] + share
        peaks[m] = terms[m] if rise > 0 else peaks[m]


@loop
def add_ratios(linear: Array, rows: Array, edges: Array, frame: Array, totals: Array, terms: Array) -> None:
    """For Gaussian k, rows[edges[k] : edges[k + 1]] @ linear[k] are logarithms, which go to the rows' frames.

    `totals` is (frames, 2, models), for the peaks and the sums. `rows` has ROWS to spare, and `terms` has ROWS.
    """
    models, lines = linear.shape[2], linear.shape[1] * linear.shape[2] // 16
    for k in range(len(linear)):
        fetched = 0
        for first in range(edges[k], edges[k + 1], ROWS):
            # The models do not fit into the cache, so the next Gaussian's are fetched meanwhile.
            share = (lines - fetched) // ((edges[k + 1] - first + ROWS - 1) // ROWS)
            for line in range(fetched, fetched + share):
                prefetch(linear[k, 0], 16 * (lines + line))
            fetched += share
            for n in range(first, min(first + ROWS, edges[k + 1])):
                for at in range(0, 2 * models, 16):
                    prefetch(totals[frame[n], 0], at)
            terms[:] = 0
            add_product(terms, rows[first:], linear[k], 0, models)
            for n in range(first, min(first + ROWS, edges[k + 1])):
                _add_logarithms(totals[frame[n], 0], totals[frame[n], 1], terms[n - first])


@loop
def sum_logarithms(totals: Array, out: Array) -> None:
    """Add those of the `totals` of all frames to out[0]. A logarithm is slow, so it is taken of 32 sums' product."""
    found, products = out[0], out[1]
    for first in range(0, len(totals), 32):
        products[:] = 1
        for t in range(first, min(first + 32, len(totals))):
            peaks, sums = totals[t, 0], totals[t, 1]
            for m in range(len(found)):
                found[m] += peaks[m]
                products[m] *= sums[m]
        for m in range(len(found)):
            found[m] += np.log(products[m])
