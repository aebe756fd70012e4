"""What the speech detector makes of an utterance, and how the MFCCs use that. The steps and a system share it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.conf.schema import Mfcc, Speech
from vcsvm.features import speech
from vcsvm.features.mfcc import MfccExtractor
from vcsvm.features.quality import quality_of

_LEVEL = 2000  # The root mean square that speech is brought to, on the int16 scale: 24 dB below full scale.


class Detection(NamedTuple):
    frames: Array  # True for each 20 ms of speech.
    gain: float  # The factor that brings that speech to _LEVEL.
    quality: Array  # See features/quality.py.

    @property
    def seconds(self) -> float:
        return int(self.frames.sum()) * speech.HOP / speech.RATE


def detector_input(channel: int) -> Mfcc:
    """The settings with which audio is read for the detector."""
    return Mfcc(sample_frequency=speech.RATE, channel=channel, allow_upsample=True)


def detect(pieces: Iterable[Array], options: Speech) -> Detection:
    """Detect speech in consecutive pieces of samples, which were read with the settings of `detector_input`."""
    measures = speech.measure(pieces)
    masks = speech.find_speech(measures, options.dynamic_range)
    gain = _LEVEL / speech.speech_level(measures, masks) if masks.frames.any() else 1.0
    return Detection(masks.frames, gain, quality_of(measures, masks))


def levelled_cepstra(
    extractor: MfccExtractor, pieces: Iterable[Array], rng: np.random.Generator, frames: Array, gain: float
) -> tuple[Array, Array]:
    """Return the (frames, num_ceps) cepstra of the samples times `gain`, and which of them are speech.

    `frames` and `gain` come from the utterance's Detection.
    """
    cepstra = extractor.of_pieces((piece * np.float32(gain) for piece in pieces), rng)
    first_centre = extractor.length / 2 if extractor.snip_edges else extractor.shift / 2
    seconds = (first_centre + extractor.shift * np.arange(len(cepstra))) / extractor.sample_frequency
    nearest = np.rint(seconds * speech.RATE / speech.HOP).astype(np.intp)
    return cepstra, frames[np.minimum(nearest, len(frames) - 1)] != 0
