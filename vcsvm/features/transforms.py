"""Filters along time, on (frames, dimensions) matrices."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from vcsvm.arrays import Array

_VARIANCE_FLOOR = 1e-10


def add_deltas(features: Array, order: int, window: int) -> Array:
    """Append regression coefficients, as Kaldi's add-deltas: the edge frames are repeated once, for all orders."""
    slope = np.arange(-window, window + 1.0)
    slope /= slope @ slope
    reach = order * window
    padded = np.pad(features, ((reach, reach), (0, 0)), mode="edge")
    parts = [features]
    for _ in range(order):
        count = len(padded) - 2 * window
        padded = sum(
            (padded[window + lag : window + lag + count] - padded[window - lag : window - lag + count])
            * features.dtype.type(slope[window + lag])
            for lag in range(1, window + 1)
        )  # type: ignore[assignment]
        reach -= window
        parts.append(padded[reach : reach + len(features)])
    return np.hstack(parts)


def rasta(features: Array, mean: Array | None = None) -> Array:
    """The RASTA band-pass 0.1 (2 + z⁻¹ - z⁻³ - 2z⁻⁴) / (1 - 0.98 z⁻¹), without its delay of two frames.

    The filter starts as if the utterance's `mean` had always been its input, so there is no transient.
    """
    from scipy.signal import lfilter  # Slow to load, and most front ends do without.

    padded = np.pad(features - (features.mean(axis=0) if mean is None else mean), ((0, 2), (0, 0)), mode="edge")
    return lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.98], padded, axis=0)[2:].astype(features.dtype)


def normalise(pieces: Callable[[], Iterable[Array]], count: int, variance: bool) -> Iterator[Array]:
    """Remove the mean, and optionally the variance, of `count` frames. Each call of `pieces` gives them all."""
    mean = np.sum([np.ones(len(piece)) @ piece for piece in pieces()], axis=0) / count
    squares = sum(np.square(piece - mean).sum(axis=0) for piece in pieces()) if variance else 0
    for piece in pieces():
        centred = piece - mean.astype(piece.dtype)
        if variance:
            centred /= np.sqrt(np.maximum(squares / count, _VARIANCE_FLOOR)).astype(piece.dtype)
        yield centred


def every(pieces: Iterable[Array], step: int, first: int = 0) -> Iterator[Array]:
    """[first::step] of the frames of all pieces together. Those that it leaves empty are dropped."""
    for piece in pieces:
        if first < len(piece):
            yield piece[first::step]
        first = first - len(piece) if first >= len(piece) else (first - len(piece)) % step


def _running_sums(values: Array) -> Array:
    """In float64, from a row of zeros on. numpy's cumsum is slow down the columns, so it gets only every 16th row."""
    runs = np.zeros((len(values) // 16 + 1, 16, values.shape[1]))
    runs.reshape(-1, values.shape[1])[1 : len(values) + 1] = values
    runs[1:, 0] += np.cumsum(np.ones(16) @ runs[:-1], axis=0)
    return (np.tri(16) @ runs).reshape(-1, values.shape[1])


def normalise_sliding(features: Array, window: int, variance: bool, wanted: Array) -> Array:
    """The frames with the indices `wanted`, normalised as by Kaldi's apply-cmvn-sliding --center=true."""
    window = min(window, len(features))
    start = np.clip(wanted - window // 2, 0, len(features) - window)

    def window_mean(values: Array) -> Array:
        running = _running_sums(values)
        means = running[window : len(values) + 1] - running[: len(values) + 1 - window]
        return np.multiply(means, 1 / window, out=means)

    mean = window_mean(features)
    centred = features.take(wanted, axis=0) - mean.astype(features.dtype).take(start, axis=0)
    if variance:
        spread = window_mean(np.square(features, dtype=np.float64)) - mean**2
        centred /= np.sqrt(np.maximum(spread, _VARIANCE_FLOOR)).astype(features.dtype).take(start, axis=0)
    return centred
