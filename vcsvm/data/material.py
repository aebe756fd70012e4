"""Read the audio that scenes are made from: utterances, and a user's real noises and rooms."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import Cut
from vcsvm.data.samples import utterance_samples
from vcsvm.distortion.scenes import Material
from vcsvm.errors import UserError
from vcsvm.features.resampling import resample
from vcsvm.io.audio import decode_blocks
from vcsvm.io.sound import INT16_SCALE


def openings(cuts: Mapping[str, Sequence[Any]], root: str, mfcc: Mfcc, seconds: float) -> Iterator[tuple[str, Array]]:
    """The first `seconds` of each utterance, as floats from -1 to 1. `cuts` hold the fields of Cuts."""
    size = round(seconds * mfcc.sample_frequency)
    for utterance, pieces in utterance_samples({u: Cut(*cut) for u, cut in cuts.items()}, root, mfcc):
        kept, count = [], 0
        for piece in pieces:
            kept.append(piece[: size - count])
            count += len(kept[-1])
            if count == size:
                break
        yield utterance, np.concatenate(kept) / np.float32(INT16_SCALE)


@lru_cache(maxsize=100)
def real_sound(file: str, rate: int, seconds: float) -> Array:
    """The start of a file's first channel, at that rate."""
    channels, file_rate = next(decode_blocks(file, "", is_file=True))
    samples = channels[: round(seconds * file_rate), 0] / INT16_SCALE
    if not samples.any():
        raise UserError(f"{file}: is silent in its first {seconds:g} s; move it out of that folder")
    return resample(samples, file_rate, rate)


@lru_cache(maxsize=1000)
def real_room(file: str, rate: int) -> Array:
    """An impulse response, up to where its tail has fallen by 50 dB. What follows costs time, and is mostly noise."""
    response = real_sound(file, rate, 3)
    remaining = np.cumsum(np.square(response[::-1], dtype=np.float64))[::-1]
    return response[: np.count_nonzero(remaining > 1e-5 * remaining[0])]


def material_of(root: str, mfcc: Mapping[str, Any], voices: Any, noises: list[str], rooms: list[str]) -> Material:
    """Nothing is read until a scene needs it, since a folder such as MUSAN holds a hundred hours."""
    options = Mfcc(**mfcc)
    rate = round(options.sample_frequency)

    @cache
    def voice(utterance: str) -> Array:
        ((_, samples),) = openings({utterance: voices[utterance]}, root, options, 20)
        return samples if len(samples) else np.zeros(1, np.float32)

    return Material(
        rate,
        [partial(voice, utterance) for utterance in voices],
        [partial(real_sound, file, rate, 60) for file in noises],
        [partial(real_room, file, rate) for file in rooms],
    )
