"""GMM-UBM scoring: the mean log-likelihood ratio of MAP-adapted models, on each frame's top Gaussians."""

from itertools import pairwise

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.gmm.model import DiagGmm

_BLOCK_VALUES, _CACHED_VALUES = 1 << 25, 1 << 17
_LIMIT = 80  # Of the logarithms whose exponentials can be added up in float32.


def _log_sums(terms: Array) -> Array:
    """The log of the sum of the exponentials, along the first axis."""
    shares = terms.clip(-_LIMIT, _LIMIT)
    sums = np.log(np.exp(shares, out=shares).sum(axis=0))
    if max(-sums.min(), sums.max()) > _LIMIT - 20:  # There the clipping could matter.
        odd = np.abs(sums) > _LIMIT - 20
        sums[odd] = np.logaddexp.reduce(terms[:, odd], axis=0)
    return sums


def map_offsets(counts: Array, first: Array, relevance: float) -> Array:
    """(m_k - μ_k) / σ_k of one model, from the counts and whitened statistics of all its utterances."""
    return first.sum(axis=0) / (counts.sum(axis=0) + relevance)[:, None]


class AdaptedModels:
    """Many models that differ from the UBM in their means alone."""

    def __init__(self, ubm: DiagGmm, offsets: Array) -> None:
        """`offsets` is (gaussians, dimension, models), from map_offsets."""
        gaussians, dimension, models = offsets.shape
        self.ubm, self._means = ubm, ubm.means.astype(np.float32)
        # [x - μ, 1, log posterior] times this is the log of a model's weighted Gaussian, over the UBM's density.
        self._linear = np.ones((gaussians, dimension + 2, models), np.float32)
        np.multiply(offsets, ubm.variances[:, :, None].astype(np.float32) ** -0.5, out=self._linear[:, :-2])
        self._linear[:, -2] = -0.5 * np.einsum("kdm,kdm->km", offsets, offsets)

    def score(self, frames: Array, top: int) -> Array:
        """(models,) ratios. With z for the whitened frame, a model's log density is the UBM's plus z·δ - |δ|²/2."""
        total = np.zeros(self._linear.shape[2])
        for part in blocks(len(frames), max(1, _BLOCK_VALUES // len(total) // top)):
            terms, places = self._terms(frames[part], top)
            for some in blocks(places.shape[1], max(1, _CACHED_VALUES // len(total) // top)):
                total += _log_sums(terms.take(places[:, some], axis=0)).sum(axis=0)
        return total / len(frames)

    def _terms(self, frames: Array, top: int) -> tuple[Array, Array]:
        """A row of all models for each top Gaussian of each frame, and the (top, frames) places of those rows."""
        gaussians, densities = self.ubm.top_gaussians(frames, top)
        densities -= densities[:, :1].copy()
        log_posteriors = densities - np.log(np.exp(densities).sum(axis=1, keepdims=True))
        # Sorted by Gaussian, the frames that share one meet all models in one matrix product.
        order = np.argsort(gaussians.astype(np.min_scalar_type(len(self._linear))), axis=None, kind="stable")
        chosen, places = gaussians.take(order), np.empty_like(gaussians)
        places.put(order, np.arange(len(order)))
        rows = np.ones((len(order), self._linear.shape[1]), np.float32)
        rows[:, :-2] = frames.take(order // gaussians.shape[1], axis=0) - self._means.take(chosen, axis=0)
        rows[:, -1] = log_posteriors.take(order)
        terms = np.empty((len(order), self._linear.shape[2]), np.float32)
        edges = chosen.searchsorted(np.arange(len(self._linear) + 1))
        for linear, (start, stop) in zip(self._linear, pairwise(edges.tolist()), strict=True):
            np.matmul(rows[start:stop], linear, out=terms[start:stop])
        return terms, places.T
