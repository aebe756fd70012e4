"""Training a mixture: the M-step, growth by splitting, and adaptation to a channel."""

from functools import partial

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.gmm.model import DiagGmm, Statistics, total
from vcsvm.threads import in_threads

# Fewer frames than this for each Gaussian cannot give a mean and a variance.
MIN_FRAMES_PER_GAUSSIAN = 10
_MIN_COUNT = 1e-3
_MIN_VARIANCE = 1e-6
_PASSES_PER_SPLIT = 4
_FRAMES_PER_TASK = 1 << 13  # Frames that one thread gets at a time.


def variance_floor(frames: Array, share: float) -> Array:
    return np.maximum(share * frames.var(axis=0, dtype=np.float64), _MIN_VARIANCE)


def maximise(gmm: DiagGmm, stats: Statistics, floor: Array) -> DiagGmm:
    """The M-step. An empty Gaussian keeps its place and shape, so the likelihood still cannot fall."""
    used = (stats.counts > _MIN_COUNT)[:, None]
    counts = np.maximum(stats.counts, 1e-10)
    means = np.where(used, stats.first / counts[:, None], gmm.means)
    variances = np.where(used, stats.second / counts[:, None] - means**2, gmm.variances)
    return DiagGmm(counts / counts.sum(), means, np.maximum(variances, floor))


def _split(gmm: DiagGmm, count: int, rng: "np.random.Generator") -> DiagGmm:
    """Split the `count` heaviest Gaussians."""
    heavy = np.argsort(-gmm.weights, kind="stable")[:count]
    step = 0.2 * np.sqrt(gmm.variances[heavy]) * rng.choice([-1, 1], gmm.means[heavy].shape)
    weights, means = gmm.weights.copy(), gmm.means.copy()
    weights[heavy] /= 2
    means[heavy] -= step
    return DiagGmm(
        np.concatenate([weights, weights[heavy]]),
        np.vstack([means, means[heavy] + 2 * step]),
        np.vstack([gmm.variances, gmm.variances[heavy]]),
    )


def grow(frames: Array, num_gauss: int, floor: Array, rng: "np.random.Generator") -> DiagGmm:
    """Train a mixture on (frames, dimension). It starts as one Gaussian, and each round splits the heavier half."""
    mean, variance = frames.mean(axis=0, dtype=np.float64), frames.var(axis=0, dtype=np.float64)
    gmm = DiagGmm(np.ones(1), mean[None], np.maximum(variance, floor)[None])
    while (size := len(gmm.weights)) < num_gauss:
        gmm = _split(gmm, min((size + 1) // 2, num_gauss - size), rng)
        # A few hundred frames for each Gaussian are enough to train a small mixture.
        sample = frames[:: max(1, len(frames) // (400 * len(gmm.weights)))]
        parts = [sample[part] for part in blocks(len(sample), _FRAMES_PER_TASK)]
        for _ in range(_PASSES_PER_SPLIT):
            gmm = maximise(gmm, total(in_threads(partial(gmm.statistics, second_order=True), parts)), floor)
    return gmm


def adapt(gmm: DiagGmm, stats: Statistics, relevance: float, floor: Array) -> DiagGmm:
    """MAP adaptation of weights, means and variances."""
    total_counts = (stats.counts + relevance)[:, None]
    means = (stats.first + relevance * gmm.means) / total_counts
    variances = (stats.second + relevance * (gmm.variances + gmm.means**2)) / total_counts - means**2
    weights = (stats.counts**2 / stats.frames + relevance * gmm.weights) / total_counts[:, 0]
    return DiagGmm(weights / weights.sum(), means, np.maximum(variances, floor))
