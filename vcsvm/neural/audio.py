"""The audio that a network is given. The step and an exported system share this."""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy

from vcsvm.arrays import Array
from vcsvm.conf.schema import Mfcc
from vcsvm.features import speech

_MARGIN = 10  # Frames of the detector that are kept on each side of speech: 0.2 s. A network is used to short pauses.


def network_input(network_rate: float, highest_rate: float, channel: int) -> Mfcc:
    """The settings with which audio is read. It is first brought down to `highest_rate`, unless that is 0."""
    rate = min(network_rate, highest_rate or network_rate)
    return Mfcc(sample_frequency=rate, high_freq=0, channel=channel, allow_upsample=True)


def levelled_speech(pieces: Iterable[Array], rate: float, frames: Array, gain: float) -> Iterator[Array]:
    """Yield the samples in and around speech, times `gain`. `frames` and `gain` come from the speech detector."""
    if not frames.any():
        return
    kept = scipy.ndimage.maximum_filter1d(frames != 0, 2 * _MARGIN + 1)
    samples_per_frame = rate * speech.HOP / speech.RATE
    start = 0
    for piece in pieces:
        nearest = np.rint(np.arange(start, start + len(piece)) / samples_per_frame).astype(np.intp)
        yield piece[kept[np.minimum(nearest, len(kept) - 1)]] * np.float32(gain)
        start += len(piece)
