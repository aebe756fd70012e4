"""Filters along time, on (frames, dimensions) matrices."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import scipy

from vcsvm.arrays import Array

_VARIANCE_FLOOR = 1e-10


def add_deltas(features: Array, order: int, window: int) -> Array:
    """Append regression coefficients, as Kaldi's add-deltas: the edge frames are repeated once, for all orders."""
    lags = range(1, window + 1)
    norm = 2 * sum(lag**2 for lag in lags)
    margin = order * window
    padded = np.pad(features, ((margin, margin), (0, 0)), mode="edge")
    parts = [features]
    for _ in range(order):
        count = len(padded) - 2 * window
        deltas = np.zeros((count, padded.shape[1]), padded.dtype)
        for lag in lags:
            deltas += (padded[window + lag :][:count] - padded[window - lag :][:count]) * (lag / norm)
        padded = deltas
        margin -= window
        parts.append(padded[margin : margin + len(features)])
    return np.hstack(parts)


def rasta(features: Array, mean: Array | None = None) -> Array:
    """The RASTA band-pass 0.1 (2 + z⁻¹ - z⁻³ - 2z⁻⁴) / (1 - 0.98 z⁻¹), without its delay of two frames.

    The filter starts as if the utterance's `mean` had always been its input, so there is no transient.
    """
    if mean is None:
        mean = features.mean(axis=0)
    padded = np.pad(features - mean, ((0, 2), (0, 0)), mode="edge")
    return scipy.signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.98], padded, axis=0)[2:].astype(features.dtype)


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
    """Yield frames[first::step] in pieces, where `frames` is all the pieces joined. No piece yielded is empty."""
    for piece in pieces:
        if first < len(piece):
            yield piece[first::step]
            first = (first - len(piece)) % step
        else:
            first -= len(piece)


def normalise_sliding(features: Array, window: int, variance: bool, wanted: Array) -> Array:
    """The frames with the rising indices `wanted`, normalised as by Kaldi's apply-cmvn-sliding --center=true."""
    window = min(window, len(features))
    starts = np.clip(wanted - window // 2, 0, len(features) - window)

    def window_means(values: Array) -> Array:
        running = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values, axis=0, dtype=np.float64, out=running[1:])
        return (running[starts + window] - running[starts]) / window

    means = window_means(features)
    normalised = features[wanted] - means
    if variance:
        variances = window_means(np.square(features, dtype=np.float64)) - means**2
        normalised /= np.sqrt(np.maximum(variances, _VARIANCE_FLOOR))
    return normalised.astype(features.dtype)
