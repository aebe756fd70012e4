"""A quick estimate of how much speech a recording has, and how far that stands above the noise."""

from collections.abc import Iterable

import numpy as np

from vcsvm.arrays import Array

_FRAME_SECONDS = 0.02


def length_and_snr(pieces: Iterable[Array], rate: float) -> tuple[float, float]:
    """Seconds of speech, and the SNR in dB, from consecutive pieces of samples on the int16 scale.

    The SNR is the distance between the loudest and the quietest tenth of the frames, so it needs pauses. Frames in the
    upper half of that range count as speech. Digital silence counts as neither.
    """
    size = round(_FRAME_SECONDS * rate)
    powers = [piece[: len(piece) // size * size].reshape(-1, size).var(axis=1) for piece in pieces]
    power = np.concatenate([np.zeros(0), *powers])
    levels = 10 * np.log10(power[power > 0])
    if not len(levels):
        return 0.0, 0.0
    noise, speech = np.quantile(levels, [0.1, 0.9])
    return _FRAME_SECONDS * int((levels > (noise + speech) / 2).sum()), float(speech - noise)
