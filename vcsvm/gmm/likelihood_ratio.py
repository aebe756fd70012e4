"""GMM-UBM scoring: the mean log-likelihood ratio of MAP-adapted models, on each frame's top Gaussians."""

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.compiled import padded
from vcsvm.gmm.model import DiagGmm, loops

_BLOCK_VALUES = 1 << 22
_SPARE_ROWS = 4


def map_offsets(counts: Array, first: Array, relevance: float) -> Array:
    """(m_k - μ_k) / σ_k of one model, from the counts and whitened statistics of all its utterances."""
    return first.sum(axis=0) / (counts.sum(axis=0) + relevance)[:, None]


class AdaptedModels:
    """Many models that differ from the UBM in their means alone."""

    def __init__(self, ubm: DiagGmm, offsets: Array) -> None:
        """`offsets` is (gaussians, dimension, models), from map_offsets."""
        gaussians, dimension, self._models = offsets.shape
        self.ubm, self._means = ubm, ubm.means.astype(np.float32)
        self._scales = (ubm.variances**-0.5).astype(np.float32)
        # [z, 1, log posterior] times this is the log of a model's weighted Gaussian, over the UBM's density.
        linear = padded(gaussians * (dimension + 2), self._models, np.float32)
        self._linear = linear.reshape(gaussians, dimension + 2, -1)
        self._linear[:, :-2, : self._models], self._linear[:, :, self._models :] = offsets, 0
        self._linear[:, -2, : self._models], self._linear[:, -1] = -0.5 * np.einsum("kdm,kdm->km", offsets, offsets), 1

    def score(self, frames: Array, top: int) -> Array:
        """(models,) ratios. With z for the whitened frame, a model's log density is the UBM's plus z·δ - |δ|²/2."""
        parts = blocks(len(frames), max(1, _BLOCK_VALUES // max(self._linear.shape[1:])))
        return np.sum([self._total(frames[part], top) for part in parts], axis=0) / len(frames)

    def _total(self, frames: Array, top: int) -> Array:
        gaussians, densities = self.ubm.top_gaussians(frames, top)
        densities -= densities[:, :1].copy()
        log_posteriors = densities - np.log(np.exp(densities).sum(axis=1, keepdims=True))
        # Sorted by Gaussian, the frames that share one meet all models in one matrix product.
        order = np.argsort(gaussians.astype(np.min_scalar_type(len(self._linear))), axis=None, kind="stable")
        chosen, frame, width = gaussians.take(order), order // gaussians.shape[1], self._linear.shape[2]
        rows = np.ones((len(order) + _SPARE_ROWS, self._linear.shape[1]), np.float32)
        rows[: len(order), -1] = log_posteriors.take(order)
        loops.whiten(np.ascontiguousarray(frames, np.float32), frame, self._means, self._scales, chosen, rows)
        totals = padded(2 * len(frames), width, np.float32).reshape(len(frames), 2, width)
        totals[:] = np.array([[-1e30], [0]], np.float32)
        edges = chosen.searchsorted(np.arange(len(self._linear) + 1))
        loops.add_ratios(self._linear, rows, edges, frame, totals, padded(_SPARE_ROWS, width, np.float32))
        loops.sum_logarithms(totals, found := np.zeros((2, width)))
        return found[0, : self._models]
