"""GMM-UBM scoring: the mean log-likelihood ratio of MAP-adapted models, on each frame's top Gaussians."""

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.gmm.model import DiagGmm

_BLOCK_VALUES = 1 << 23


def map_offsets(counts: Array, first: Array, relevance: float) -> Array:
    """(m_k - μ_k) / σ_k of one model, from the counts and whitened statistics of all its utterances."""
    return first.sum(axis=0) / (counts.sum(axis=0) + relevance)[:, None]


class AdaptedModels:
    """Many models that differ from the UBM in their means alone."""

    def __init__(self, ubm: DiagGmm, offsets: Array) -> None:
        """`offsets` is (gaussians, dimension, models), from map_offsets."""
        self.ubm, self.offsets = ubm, offsets
        self._half_squares = 0.5 * np.einsum("kdm,kdm->km", offsets, offsets)

    def score(self, frames: Array, top: int) -> Array:
        """(models,) ratios. A model's log density is the UBM's plus z·δ - |δ|²/2, with z the whitened frame."""
        total = np.zeros(self.offsets.shape[2])
        for part in blocks(len(frames), max(1, _BLOCK_VALUES // (top * len(total)))):
            total += self._sum_of_ratios(frames[part], top)
        return total / len(frames)

    def _sum_of_ratios(self, frames: Array, top: int) -> Array:
        gaussians, densities = self.ubm.top_gaussians(frames, top)
        top = gaussians.shape[1]
        log_posteriors = densities - np.logaddexp.reduce(densities, axis=1, keepdims=True)
        # Sorted by Gaussian, the frames that share one meet all models in one matrix product.
        order = np.argsort(gaussians, axis=None, kind="stable")
        chosen = gaussians.ravel()[order]
        whitened = ((frames[order // top] - self.ubm.means[chosen]) / np.sqrt(self.ubm.variances)[chosen]).astype("f4")
        terms: Array = np.empty((len(order), self.offsets.shape[2]), np.float32)
        edges = np.searchsorted(chosen, np.arange(len(self.offsets) + 1))
        for k in np.flatnonzero(np.diff(edges)):
            rows = slice(edges[k], edges[k + 1])
            terms[order[rows]] = whitened[rows] @ self.offsets[k] - self._half_squares[k]
        terms = terms.reshape(len(frames), top, -1)
        terms += log_posteriors[:, :, None]
        peak = terms.max(axis=1)
        terms -= peak[:, None]
        np.exp(np.maximum(terms, np.float32(-40), out=terms), out=terms)
        return (peak + np.log(terms.sum(axis=1))).sum(axis=0, dtype=np.float64)
