"""A simulated telephone channel for 8 kHz speech. The numbers are part of the LibriSpeech protocol."""

import numpy as np
from scipy import signal

from vcsvm.arrays import Array, seeded
from vcsvm.distortion.effects import add_noise, at_level, band_pass, clip_softly, colour, rms, through_codec

RATE = 8000


def telephone_channel(samples: Array, utterance: str) -> tuple[Array, str]:
    """Send `samples` (in [-1, 1]) down the channel that belongs to the id `utterance`.

    Returns the audio, at its original level unless that would overload the codec, and one of
    four channel labels.
    """
    rng = seeded("telephone", utterance)
    level = rms(samples)
    gains_db = np.cumsum(rng.normal(0, 2, 9)) + rng.normal(0, 3, 9)  # A random walk, plus 3 dB independent.
    line = colour(samples.astype(np.float64), gains_db)
    clipped = rng.random() < 0.4
    if clipped:
        line = clip_softly(line, drive=rng.uniform(0.2, 0.8))
    pole, snr_db = rng.uniform(0, 0.95), rng.uniform(15, 35)
    noise = signal.lfilter([1], [1, -pole], rng.standard_normal(len(line)))
    line = band_pass(add_noise(line, noise, snr_db), RATE, 300, 3400)
    line = at_level(line, level)
    gsm = rng.random() < 0.4
    label = f"{'clipped' if clipped else 'linear'}-{'gsm' if gsm else 'ulaw'}"
    return through_codec(line, RATE, "GSM610" if gsm else "ULAW"), label
