"""A diagonal Gaussian mixture, and its E-step."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from vcsvm.arrays import Array, blocks

# Log densities in one block. With fewer, the product that sums over frames is slow; more leave the cache.
_BLOCK_VALUES = 1 << 19
# Relative log densities are clipped to about ± this, since products of denormal numbers can be a hundred times slower.
_LOG_LIMIT = 40
_LOWEST_TOTAL = np.exp(-15)  # Above this, what the clipping adds is below float32's precision.
_REFERENCE_RISE = 8


def _aligned(rows: int, columns: int) -> Array:
    """A float32 matrix that starts on a cache line, which makes the E-step up to a tenth faster."""
    room = np.empty(rows * columns + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)


@dataclass
class Statistics:
    """Baum-Welch statistics in float64. They can be added up."""

    counts: Array  # (gaussians,)
    first: Array  # (gaussians, dimension)
    second: Array  # (gaussians, dimension), or (gaussians, 0) if it was not asked for
    log_likelihood: float
    frames: int

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.counts + other.counts,
            self.first + other.first,
            self.second + other.second,
            self.log_likelihood + other.log_likelihood,
            self.frames + other.frames,
        )


def total(parts: Iterable[Statistics]) -> Statistics:
    return reduce(add, parts)


@dataclass(frozen=True)
class DiagGmm:
    weights: Array  # (gaussians,)
    means: Array  # (gaussians, dimension)
    variances: Array  # (gaussians, dimension)

    def log_constants(self, origin: Array | float = 0.0) -> Array:
        """Each weighted Gaussian's log density at `origin`: Kaldi's gconsts."""
        distance = (self.means - origin) ** 2 / self.variances
        return np.log(self.weights) - 0.5 * (np.log(2 * np.pi * self.variances) + distance).sum(axis=1)

    @cached_property
    def _origin(self) -> Array:
        """Frames are taken relative to the overall mean, which keeps float32 squares exact enough."""
        return (self.weights @ self.means / self.weights.sum()).astype(np.float32)

    def _polynomials(self, origin: Array) -> Array:
        """(1 + 2 dimension, gaussians): [1, x, x²] times this is the joint log density, with x taken from `origin`."""
        return np.vstack(
            [self.log_constants(origin), ((self.means - origin) / self.variances).T, -0.5 / self.variances.T]
        )

    @cached_property
    def _reference(self) -> Array:
        """The polynomial of one Gaussian over the whole mixture, raised to about the height of a frame's best."""
        variance = self.weights @ (self.variances + (self.means - self._origin) ** 2) / self.weights.sum()
        whole = DiagGmm(np.array([np.exp(_REFERENCE_RISE)]), self._origin[None], variance[None])
        return whole._polynomials(self._origin)[:, 0]

    @cached_property
    def _natural(self) -> Array:
        """Densities are taken relative to the reference, so most frames need no search for their peak."""
        return (self._polynomials(self._origin) - self._reference[:, None]).astype(np.float32, order="C")

    def _log_densities(self, frames: Array, natural: Array) -> Iterator[tuple[Array, Array]]:
        """For each block, [1, x, x²] and the (frames, gaussians) relative log densities. Buffers are reused."""
        size, dimension = min(max(_BLOCK_VALUES // len(self.weights), 256), 1024), frames.shape[1]
        expanded = np.ones((min(size, len(frames)), 1 + 2 * dimension), np.float32)
        densities = _aligned(len(expanded), len(self.weights))
        for part in blocks(len(frames), size):
            centred = frames[part] - self._origin
            block = expanded[: len(centred)]
            block[:, 1 : 1 + dimension] = centred
            block[:, 1 + dimension :] = np.square(centred, out=centred)
            yield block, np.matmul(block, natural, out=densities[: len(block)])

    def statistics(self, frames: Array, second_order: bool = False, scale: float = 1.0) -> Statistics:
        """The E-step on (frames, dimension).

        The joint log densities are multiplied by `scale`, which leaves the likelihood without meaning unless it is 1.
        """
        natural = self._natural if scale == 1 else self._natural * np.float32(scale)
        dimension = frames.shape[1]
        width = 1 + dimension * (1 + second_order)
        sums, log_likelihood = np.zeros((width, len(self.weights))), 0.0
        ones = np.ones(len(self.weights), np.float32)
        for block, posteriors in self._log_densities(frames, natural):
            np.exp(np.clip(posteriors, -_LOG_LIMIT, _LOG_LIMIT + 1, out=posteriors), out=posteriors)
            norms = posteriors @ ones
            # Where the clipping could matter, the frame is done again, relative to its own peak.
            if len(odd := np.flatnonzero((norms < _LOWEST_TOTAL) | (norms > np.exp(_LOG_LIMIT)))):
                densities = block[odd] @ natural
                peak = densities.max(axis=1, keepdims=True)
                posteriors[odd] = redone = np.exp(np.clip(densities - peak, -_LOG_LIMIT, 0))
                norms[odd] = redone @ ones
                log_likelihood += float(peak.sum(dtype=np.float64))
            # Dividing the frames by their norms is cheaper than dividing the posteriors.
            sums += (block[:, :width] / norms[:, None]).T @ posteriors
            reference = block @ self._reference.astype(np.float32)
            log_likelihood += float((np.log(norms) + reference).sum(dtype=np.float64))
        origin = self._origin.astype(np.float64)
        counts, first, second = sums[0], sums[1 : 1 + dimension].T, sums[1 + dimension :].T
        if second_order:
            second = second + 2 * origin * first + np.outer(counts, origin**2)
        return Statistics(counts, first + np.outer(counts, origin), second, log_likelihood, len(frames))

    def top_gaussians(self, frames: Array, count: int) -> tuple[Array, Array]:
        """Indices and log densities (less a constant for each frame) of the best Gaussians, both (frames, count)."""
        count = min(count, len(self.weights))
        indices, values = np.empty((len(frames), count), np.intp), np.empty((len(frames), count), np.float32)
        done = 0
        for _, densities in self._log_densities(frames, self._natural):
            rows = np.arange(len(densities))
            for rank in range(count):
                best = densities.argmax(axis=1)
                indices[done + rows, rank], values[done + rows, rank] = best, densities[rows, best]
                densities[rows, best] = -np.inf
            done += len(rows)
        return indices, values
