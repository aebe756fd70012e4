"""GMM-UBM scoring: the mean log-likelihood ratio of MAP-adapted models, on each frame's top Gaussians."""

from collections.abc import Iterable

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.gmm.model import FLOOR, DiagGmm

_BLOCK_VALUES = 1 << 23
_CACHED_VALUES = 1 << 17


def map_offsets(counts: Array, first: Array, relevance: float) -> Array:
    """(m_k - μ_k) / σ_k of one model, from the counts and whitened statistics of all its utterances."""
    return first.sum(axis=0) / (counts.sum(axis=0) + relevance)[:, None]


class AdaptedModels:
    """Many models that differ from the UBM in their means alone.

    Let z be a frame, whitened by one Gaussian of the UBM, and δ a model's offset for that Gaussian. Then the log
    density of the model's Gaussian is the UBM's plus z·δ - |δ|²/2.
    """

    def __init__(self, ubm: DiagGmm, offsets: Array) -> None:
        """`offsets` is (gaussians, dimension, models), from map_offsets."""
        self.ubm = ubm
        self._means = ubm.means.astype(np.float32)
        self._scales = (ubm.variances**-0.5).astype(np.float32)
        # [z, 1, log posterior] times this is the log of a model's weighted Gaussian, over the UBM's density.
        constants = -0.5 * np.einsum("kdm,kdm->km", offsets, offsets)[:, None]
        self._linear = np.concatenate([offsets, constants, np.ones_like(constants)], axis=1, dtype=np.float32)

    def score(self, utterances: Iterable[Iterable[Array]], top: int) -> Array:
        """The (models, utterances) mean log-likelihood ratios. Each utterance comes in (frames, dimension) pieces."""
        frames_at_once = max(1, _BLOCK_VALUES // (top * self._linear.shape[2]))
        columns = []
        for pieces in utterances:
            total, count = np.zeros(self._linear.shape[2]), 0
            for frames in pieces:
                for part in blocks(len(frames), frames_at_once):
                    total += self._total(frames[part], top)
                count += len(frames)
            columns.append(total / count)
        return np.stack(columns, axis=1)

    def _total(self, frames: Array, top: int) -> Array:
        """Return each model's log-likelihood ratio, summed over the frames, as (models,)."""
        gaussians, densities = self.ubm.top_gaussians(frames, top)
        densities -= densities.max(axis=1, keepdims=True)
        log_posteriors = densities - np.log(np.exp(densities).sum(axis=1, keepdims=True))

        # Sort by Gaussian, so that one matrix product scores all frames of a Gaussian against all models.
        order = np.argsort(gaussians, axis=None, kind="stable")
        chosen = gaussians.ravel()[order]
        inputs = np.ones((len(order), self._linear.shape[1]), np.float32)
        inputs[:, :-2] = (frames[order // gaussians.shape[1]] - self._means[chosen]) * self._scales[chosen]
        inputs[:, -1] = log_posteriors.ravel()[order]
        terms = np.empty((len(order), self._linear.shape[2]), np.float32)
        edges = np.searchsorted(chosen, np.arange(len(self._linear) + 1))
        for k in np.unique(chosen):
            rows = slice(edges[k], edges[k + 1])
            np.matmul(inputs[rows], self._linear[k], out=terms[rows])

        # Each frame's ratio is the log-sum-exp of its terms.
        places = np.argsort(order).reshape(gaussians.shape).T
        total = np.zeros(terms.shape[1])
        for part in blocks(len(frames), max(1, _CACHED_VALUES // (len(places) * terms.shape[1]))):
            logs = terms[places[:, part]]  # (top, frames, models)
            peaks = logs.max(axis=0)
            logs -= peaks
            np.exp(np.maximum(logs, FLOOR, out=logs), out=logs)
            total += (peaks + np.log(logs.sum(axis=0))).sum(axis=0, dtype=np.float64)
        return total
