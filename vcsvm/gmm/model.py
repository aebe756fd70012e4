"""A diagonal Gaussian mixture, and its E-step."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from vcsvm.arrays import Array, blocks

# No log below this is exponentiated, since products of denormal numbers can be a hundred times slower.
FLOOR = np.float32(-40)
_CACHED_VALUES = 1 << 17  # So many densities are computed at a time, because they fit in the processor's cache.
_FEWEST_FRAMES = 256  # The smallest block of frames.


@dataclass
class Statistics:
    """Baum-Welch statistics in float64. They can be added up."""

    counts: Array  # (gaussians,)
    first: Array  # (gaussians, dimension)
    second: Array  # (gaussians, dimension), or (gaussians, 0) if it was not asked for
    log_likelihood: float
    frames: int

    def __add__(self, other: Statistics) -> Statistics:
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

    @cached_property
    def _natural(self) -> Array:
        """(gaussians, 1 + 2 dimension). A row times [1, x, x²] is the log of that weighted Gaussian at x."""
        linear = (self.means - self._origin) / self.variances
        constants = self.log_constants(self._origin)
        return np.column_stack([constants, linear, -0.5 / self.variances]).astype(np.float32)

    def _blocks(self, frames: Array) -> list[slice]:
        if frames.shape[1:] != self.means.shape[1:]:
            raise ValueError(f"expected frames of shape (n, {self.means.shape[1]}), got {frames.shape}")
        return blocks(len(frames), max(_FEWEST_FRAMES, _CACHED_VALUES // len(self.weights)))

    def _powers(self, frames: Array) -> Array:
        """[1, x, x²] of each frame, as (frames, 1 + 2 dimension)."""
        x = frames.astype(np.float32, copy=False) - self._origin
        return np.hstack([np.ones((len(x), 1), np.float32), x, x * x])

    def statistics(self, frames: Array, second_order: bool = False, scale: float = 1.0) -> Statistics:
        """The E-step on (frames, dimension): the sums of 1, x and x², each frame weighted by its posteriors.

        The joint log densities are multiplied by `scale`, which leaves the likelihood without meaning unless it is 1.
        """
        gaussians, dimension = self.means.shape
        natural = self._natural * np.float32(scale)
        sums = np.zeros((gaussians, 1 + dimension * (2 if second_order else 1)))
        log_likelihood = 0.0
        for part in self._blocks(frames):
            powers = self._powers(frames[part])
            densities = natural @ powers.T  # (gaussians, frames), as logs at first.
            peaks = densities.max(axis=0)
            densities -= peaks
            np.exp(np.clip(densities, FLOOR, 0, out=densities), out=densities)
            totals = densities.sum(axis=0)
            log_likelihood += float((peaks + np.log(totals)).sum(dtype=np.float64))
            # The posteriors are densities / totals. It is less work to divide the frames than the densities.
            frame_weights = 1 / totals
            sums += densities @ (frame_weights[:, None] * powers[:, : sums.shape[1]])

        origin = self._origin.astype(np.float64)
        counts, first, second = sums[:, 0], sums[:, 1 : 1 + dimension], sums[:, 1 + dimension :]
        if second_order:
            second = second + 2 * origin * first + np.outer(counts, origin**2)
        return Statistics(counts, first + np.outer(counts, origin), second, log_likelihood, len(frames))

    def top_gaussians(self, frames: Array, count: int) -> tuple[Array, Array]:
        """The (frames, count) indices and log densities of each frame's best Gaussians, the best first."""
        count = min(count, len(self.weights))
        indices, values = np.empty((len(frames), count), np.intp), np.empty((len(frames), count), np.float32)
        for part in self._blocks(frames):
            densities = self._powers(frames[part]) @ self._natural.T
            rows = np.arange(len(densities))
            for rank in range(count):
                best = densities.argmax(axis=1)
                indices[part, rank], values[part, rank] = best, densities[rows, best]
                densities[rows, best] = -np.inf
        return indices, values
