"""GMM-UBM scoring: the mean log-likelihood ratio of MAP-adapted models, on each frame's top Gaussians."""

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.gmm.model import DiagGmm

_BLOCK_VALUES = 1 << 21
_SINGLE_LIMIT, _DOUBLE_LIMIT = 80, 700  # Of the logarithms whose exponentials can be added up.


def map_offsets(counts: Array, first: Array, relevance: float) -> Array:
    """(m_k - μ_k) / σ_k of one model, from the counts and whitened statistics of all its utterances."""
    return first.sum(axis=0) / (counts.sum(axis=0) + relevance)[:, None]


class AdaptedModels:
    """Many models that differ from the UBM in their means alone."""

    def __init__(self, ubm: DiagGmm, offsets: Array) -> None:
        """`offsets` is (gaussians, dimension, models), from map_offsets."""
        half_squares = 0.5 * np.einsum("kdm,kdm->km", offsets, offsets)[:, None]
        # [z, 1, log posterior] times this is a model's log density less the UBM's, where z is the whitened frame.
        self.ubm, self._linear = ubm, np.hstack([offsets, -half_squares, np.ones_like(half_squares)], dtype=np.float32)

    def score(self, frames: Array, top: int) -> Array:
        """(models,) ratios. A model's log density is the UBM's plus z·δ - |δ|²/2."""
        total = np.zeros(self._linear.shape[2])
        for part in blocks(len(frames), max(1, _BLOCK_VALUES // len(total))):
            ratios = self._log_ratios(frames[part], top, np.float32, _SINGLE_LIMIT)
            # Where the clipping could matter, the frame is done again in a wider range.
            if len(odd := np.flatnonzero(np.abs(ratios).max(axis=1) > _SINGLE_LIMIT - 20)):
                ratios[odd] = self._log_ratios(frames[part][odd], top, np.float64, _DOUBLE_LIMIT)
            total += ratios.sum(axis=0, dtype=np.float64)
        return total / len(frames)

    def _log_ratios(self, frames: Array, top: int, dtype: type, limit: float) -> Array:
        gaussians, densities = self.ubm.top_gaussians(frames, top)
        log_posteriors = densities - np.logaddexp.reduce(densities, axis=1, keepdims=True)
        # Sorted by Gaussian, the frames that share one meet all models in one matrix product.
        order = np.argsort(gaussians, axis=None, kind="stable")
        chosen, frame = gaussians.ravel()[order], order // gaussians.shape[1]
        rows: Array = np.ones((len(order), self._linear.shape[1]), dtype)
        rows[:, :-2] = (frames[frame] - self.ubm.means[chosen]) / np.sqrt(self.ubm.variances)[chosen]
        rows[:, -1] = log_posteriors.ravel()[order]
        sums: Array = np.zeros((len(frames), self._linear.shape[2]), dtype)
        edges = np.searchsorted(chosen, np.arange(len(self._linear) + 1))
        for k in np.flatnonzero(np.diff(edges)):
            own = slice(edges[k], edges[k + 1])
            terms = rows[own] @ self._linear[k]
            sums[frame[own]] += np.exp(terms.clip(-limit, limit, out=terms), out=terms)
        return np.log(sums, out=sums)
