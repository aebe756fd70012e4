"""Resampling by librosa, also of a recording that comes in pieces."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from vcsvm.arrays import Array

_AT_ONCE = 1 << 22  # A recording of up to so many samples is resampled whole.
_OVERLAP = 4096  # In samples at the lower rate. librosa's filter spans a few hundred to each side.


def resample(samples: Array, rate: float, wanted: float) -> Array:
    if rate == wanted or not len(samples):
        return samples
    import librosa  # It takes a second to load, and most audio is at the right rate.

    return librosa.resample(np.ascontiguousarray(samples, np.float32), orig_sr=rate, target_sr=wanted)


def resampled(pieces: Iterable[Array], rate: float, wanted: float) -> Iterator[Array]:
    """As `resample`, for pieces. A long recording is resampled in parts that overlap, and their edges are dropped."""
    if rate == wanted:
        yield from pieces
        return
    # A part must start where a sample of both rates lies, which is every `period` samples.
    common = math.gcd(round(rate), round(wanted))
    period, period_out = round(rate) // common, round(wanted) // common
    overlap = math.ceil(_OVERLAP / min(period, period_out))  # In periods.
    can_be_cut = float(rate).is_integer() and float(wanted).is_integer()
    held = np.zeros(0, np.float32)
    done = 0  # So many periods at the start of `held` have been yielded already.
    for piece in pieces:
        held = np.concatenate([held, piece])
        periods = len(held) // period - overlap
        if can_be_cut and len(held) > _AT_ONCE and periods > 2 * overlap:
            yield resample(held, rate, wanted)[done * period_out : periods * period_out]
            held = held[(periods - overlap) * period :]
            done = overlap
    yield resample(held, rate, wanted)[done * period_out :]
