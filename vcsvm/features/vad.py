"""Energy-based voice activity detection, by the rule of Kaldi's compute-vad."""

import numpy as np

from vcsvm.arrays import Array


def energy_vad(log_energy: Array, threshold: float, mean_scale: float, context: int, proportion: float) -> Array:
    """True for each frame where at least `proportion` of the frames within `context` are loud."""
    if not len(log_energy):
        return np.zeros(0, bool)
    loud = log_energy > threshold + mean_scale * log_energy.mean(dtype=np.float64)
    running = np.concatenate([[0], np.cumsum(loud)])
    frame = np.arange(len(loud))
    start, end = np.maximum(frame - context, 0), np.minimum(frame + context + 1, len(loud))
    # In float32, as Kaldi decides a vote that falls exactly on the proportion.
    return running[end] - running[start] >= (end - start).astype(np.float32) * np.float32(proportion)
