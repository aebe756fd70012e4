"""Training a mixture: the M-step, growth by splitting, and adaptation to a channel."""

from functools import partial

import numpy as np

from vcsvm.arrays import Array, blocks, seeded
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


def split(gmm: DiagGmm, names: list[str], count: int) -> tuple[DiagGmm, list[str]]:
    """Replace each of the `count` heaviest Gaussians by two, a little apart. Returns the mixture and its names.

    A Gaussian's name lists the splits that led to it, and seeds the direction of its next split. So rounding that
    reorders the weights does not change any direction.
    """
    heaviest = set(np.argsort(-gmm.weights, kind="stable")[:count].tolist())
    new_names, weights, means, variances = [], [], [], []
    for n, name in enumerate(names):
        if n in heaviest:
            step = 0.2 * np.sqrt(gmm.variances[n]) * seeded("split", name).choice([-1, 1], gmm.means.shape[1])
            new_names += [name + "-", name + "+"]
            weights += [gmm.weights[n] / 2] * 2
            means += [gmm.means[n] - step, gmm.means[n] + step]
            variances += [gmm.variances[n]] * 2
        else:
            new_names.append(name)
            weights.append(gmm.weights[n])
            means.append(gmm.means[n])
            variances.append(gmm.variances[n])
    return DiagGmm(np.array(weights), np.array(means), np.array(variances)), new_names


def grow(frames: Array, num_gauss: int, floor: Array, seed: int) -> DiagGmm:
    """Train a mixture on (frames, dimension). It starts as one Gaussian, and each round splits the heavier half."""
    mean, variance = frames.mean(axis=0, dtype=np.float64), frames.var(axis=0, dtype=np.float64)
    gmm, names = DiagGmm(np.ones(1), mean[None], np.maximum(variance, floor)[None]), [str(seed)]
    while (size := len(gmm.weights)) < num_gauss:
        gmm, names = split(gmm, names, min((size + 1) // 2, num_gauss - size))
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
