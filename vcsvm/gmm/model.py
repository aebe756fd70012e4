"""A diagonal Gaussian mixture, and its E-step."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.compiled import Constant, Loops, aligned, padded

loops = Loops("vcsvm.gmm.loops")
_SUMMED_FRAMES = 4096  # In float32, before the sums go to float64.
_SPARSE = 64  # With so many Gaussians, most posteriors are negligible, unless they are tempered.


def _lanes_for(count: int) -> int:
    """A power of two."""
    return 1 << (max(count, 16) - 1).bit_length()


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

    @cached_property
    def _natural(self) -> Array:
        """As loops.py takes it."""
        linear, constants = (self.means - self._origin) / self.variances, self.log_constants(self._origin)
        natural = np.column_stack([constants, linear, -0.5 / self.variances])
        return np.ascontiguousarray(np.pad(natural, ((0, -len(natural) % 4), (0, 0)), "edge"), np.float32)

    def _for_loops(self, frames: Array, scale: float = 1.0) -> tuple[Array, Array, Array, Array, Array, int]:
        """The arguments that the loops start with."""
        (gaussians, dimension), natural = self.means.shape, self._natural
        if frames.shape[1:] != (dimension,):
            raise ValueError(f"expected frames of shape (n, {dimension}), got {frames.shape}")
        columns = aligned(2 * natural.shape[1], 32, np.float32).reshape(2, -1, 32)
        work = (
            natural if scale == 1 else natural * np.float32(scale),
            columns,
            aligned(len(natural) + 2, 64, np.float32),
        )
        return np.ascontiguousarray(frames, np.float32), self._origin, *work, gaussians

    def statistics(self, frames: Array, second_order: bool = False, scale: float = 1.0) -> Statistics:
        """The E-step on (frames, dimension).

        The joint log densities are multiplied by `scale`, which leaves the likelihood without meaning unless it is 1.
        """
        (gaussians, dimension), (frames, *shared) = self.means.shape, self._for_loops(frames, scale)
        width, dense = 1 + dimension * (1 + second_order), scale != 1 or gaussians < _SPARSE
        # A row of sums stays in registers, as two runs of lanes.
        first_run = _lanes_for((width + 1) // 2)
        runs = first_run, _lanes_for(width - first_run)
        rows, recent = (padded(count, sum(runs), np.float32) for count in (64, len(self._natural)))
        sums, log_likelihood, likely = np.zeros((gaussians, width)), 0.0, np.empty(gaussians, np.int64)
        sizes = [Constant(64 if dense else 4 * count) for count in runs]
        for part in blocks(len(frames), _SUMMED_FRAMES):
            rows[:] = recent[:] = 0
            log_likelihood += loops.accumulate(frames[part], *shared, likely, rows, recent, *sizes, dense)
            sums += recent[:gaussians, :width]
        origin = self._origin.astype(np.float64)
        counts, first, second = sums[:, 0], sums[:, 1 : 1 + dimension], sums[:, 1 + dimension :]
        if second_order:
            second = second + 2 * origin * first + np.outer(counts, origin**2)
        return Statistics(counts, first + np.outer(counts, origin), second, log_likelihood, len(frames))

    def top_gaussians(self, frames: Array, count: int) -> tuple[Array, Array]:
        """Indices and log densities of the best Gaussians, both (frames, count)."""
        shape = len(frames), min(count, len(self.weights))
        indices, values = np.zeros(shape, np.intp), np.full(shape, np.nan, np.float32)
        loops.best_gaussians(*self._for_loops(frames), indices, values)
        return indices, values
