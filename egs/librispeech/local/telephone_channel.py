"""A simulated telephone channel for 8 kHz speech. The numbers are part of the LibriSpeech protocol."""

import io

import numpy as np
import soundfile
from scipy import fft, interpolate, signal

from vcsvm.arrays import Array, seeded

RATE = 8000
_BAND = signal.butter(4, (300, 3400), "bandpass", fs=RATE, output="sos")


def _rms(samples: Array) -> float:
    return max(float(np.sqrt(np.mean(samples**2))), 1e-9)


def _colour(samples: Array, rng: np.random.Generator) -> Array:
    """A smooth zero-phase response through nine gains: a random walk of 2 dB steps, plus 3 dB independent."""
    gains_db = np.cumsum(rng.normal(0, 2, 9)) + rng.normal(0, 3, 9)
    size = fft.next_fast_len(len(samples) + 512, real=True)
    curve = interpolate.PchipInterpolator(np.linspace(0, 0.5, 9), gains_db)(fft.rfftfreq(size))
    return fft.irfft(fft.rfft(samples, size) * 10 ** (curve / 20), size)[: len(samples)]


def _through_codec(samples: Array, subtype: str) -> Array:
    coded = io.BytesIO()
    soundfile.write(coded, samples, RATE, format="WAV", subtype=subtype)
    coded.seek(0)
    return soundfile.read(coded)[0][: len(samples)]


def telephone_channel(samples: Array, utterance: str) -> tuple[Array, str]:
    """Send `samples` (in [-1, 1]) down the channel that belongs to the id `utterance`.

    Returns the audio, at its original level unless that would overload the codec, and one of
    four channel labels.
    """
    rng = seeded("telephone", utterance)
    level = _rms(samples)
    line = _colour(samples.astype(np.float64), rng)
    line /= _rms(line)
    clipped = rng.random() < 0.4
    if clipped:
        drive = rng.uniform(0.2, 0.8)
        line = np.tanh(drive * line) / drive
    pole, snr_db = rng.uniform(0, 0.95), rng.uniform(15, 35)
    noise = signal.lfilter([1], [1, -pole], rng.standard_normal(len(line)))
    line += noise * (_rms(line) / _rms(noise) * 10 ** (-snr_db / 20))
    line = signal.sosfilt(_BAND, line)
    line *= min(level / _rms(line), 0.99 / max(np.abs(line).max(), 1e-9))
    gsm = rng.random() < 0.4
    label = f"{'clipped' if clipped else 'linear'}-{'gsm' if gsm else 'ulaw'}"
    return _through_codec(line, "GSM610" if gsm else "ULAW"), label
