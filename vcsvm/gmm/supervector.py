"""GMM supervectors, scaled so that their inner product is the kernel of Campbell's eq. 8."""

import numpy as np

from vcsvm.arrays import Array
from vcsvm.gmm.model import DiagGmm, Statistics


def supervector(ubm: DiagGmm, stats: Statistics, relevance: float) -> Array:
    """Stack √λ_k (m_k - μ_k) / σ_k, where m are the MAP means. Returns (gaussians * dimension,).

    Half the squared distance of two supervectors is Campbell's eq. 6.
    """
    offsets = (stats.first - stats.counts[:, None] * ubm.means) / (stats.counts + relevance)[:, None]
    return (offsets * np.sqrt(ubm.weights[:, None] / ubm.variances)).ravel()


def whitened_statistics(ubm: DiagGmm, supervectors: Array, counts: Array, relevance: float) -> Array:
    """Σ_t γ_tk (x_t - μ_k) / σ_k, as (utterances, gaussians, dimension).

    A supervector and its (gaussians,) counts hold all of the first-order statistics, so those are not stored.
    """
    scale = ((counts + relevance) / np.sqrt(ubm.weights)).astype(supervectors.dtype)
    return supervectors.reshape(len(counts), *ubm.means.shape) * scale[:, :, None]


def centre_of(ubm: DiagGmm, stats: Statistics) -> DiagGmm:
    """Return the GMM on which supervectors are centred. The functions above take it in place of the UBM.

    `stats` are those of the UBM's training set, computed with the same `scale` as the statistics of each utterance.
    """
    counts = stats.counts + 1e-3  # A Gaussian without frames keeps its mean.
    return DiagGmm(counts / counts.sum(), (stats.first + 1e-3 * ubm.means) / counts[:, None], ubm.variances)
