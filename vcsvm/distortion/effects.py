"""Single distortions. Each takes samples, and returns them in the same precision."""

import io
import math

import numpy as np
import scipy
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from vcsvm.arrays import Array


def rms(samples: Array) -> float:
    """The root mean square. It is never zero, so that one can divide by it."""
    return max(math.sqrt(np.vecdot(samples, samples) / len(samples)), 1e-9)


def at_level(samples: Array, level: float) -> Array:
    """Scale to this root mean square, or to less if the peaks would then pass full scale."""
    peak = max(float(samples.max()), -float(samples.min()), 1e-9)
    return samples * min(level / rms(samples), 0.99 / peak)


def add_noise(samples: Array, noise: Array, snr_db: float) -> Array:
    """Add `noise`, which is as long as the samples, at this signal-to-noise ratio."""
    return samples + noise * (rms(samples) / rms(noise) * 10 ** (-snr_db / 20))


def reverberate(samples: Array, response: Array) -> Array:
    """Convolve with a room's impulse response. Its strongest tap has no delay, so the speech stays in place."""
    start = int(np.argmax(np.abs(response)))
    convolve = (
        scipy.signal.oaconvolve if len(samples) > 40 * len(response) else scipy.signal.fftconvolve
    )  # The quicker one.
    return convolve(samples, response.astype(samples.dtype))[start : start + len(samples)]


def gain_curve(gains_db: Array, size: int) -> Array:
    """A smooth magnitude response through gains that are evenly spaced up to half the rate, for an rfft of `size`."""
    curve_db = scipy.interpolate.PchipInterpolator(np.linspace(0, 0.5, len(gains_db)), gains_db)(
        scipy.fft.rfftfreq(size)
    )
    return 10 ** (curve_db / 20)


def colour(samples: Array, gains_db: Array) -> Array:
    """Filter by the response that `gain_curve` makes of `gains_db`, with zero phase."""
    size = scipy.fft.next_fast_len(len(samples) + 512, real=True)
    spectrum = scipy.fft.rfft(samples, size)
    spectrum *= gain_curve(gains_db, size)
    return scipy.fft.irfft(spectrum, size)[: len(samples)]


def band_pass(samples: Array, rate: float, low: float, high: float, order: int = 4) -> Array:
    """A Butterworth filter, with its edges in Hz."""
    sections = scipy.signal.butter(order, (low, high), "bandpass", fs=rate, output="sos")
    return scipy.signal.sosfilt(sections.astype(samples.dtype), samples)


def clip_hard(samples: Array, limit: float) -> Array:
    """Cut the samples off at `limit` times their root mean square, as an overdriven recorder does."""
    bound = limit * rms(samples)
    return np.clip(samples, -bound, bound)


def clip_softly(samples: Array, drive: float) -> Array:
    """tanh(drive x) / drive, where x are the samples at a root mean square of one."""
    return np.tanh(drive * (samples / rms(samples))) / drive


def change_dynamics(samples: Array, rate: int, threshold_db: float, slope: float) -> Array:
    """Below a threshold, relative to the overall level, each dB less of input changes the gain by -`slope` dB.

    A positive slope is a noise gate, and a negative one an automatic gain control.
    """
    block = rate // 100
    padded = np.pad(samples, (0, -len(samples) % block)).reshape(-1, block)
    power = scipy.ndimage.uniform_filter1d(np.vecdot(padded, padded) / block, 5) / rms(samples) ** 2
    gains = np.clip(power / 10 ** (threshold_db / 10), 1e-5, 1) ** (slope / 2)
    smooth = scipy.ndimage.uniform_filter1d(np.repeat(gains, block), block)
    return samples * smooth[: len(samples)].astype(samples.dtype)


def suppress_noise(samples: Array, rate: int, strength: float, echo: float) -> Array:
    """Spectral subtraction, as in phones and meeting software.

    It takes away `strength` times the steady noise, and `echo` times the sound of 50 ms before.
    """
    hop = scipy.fft.next_fast_len(rate // 64, real=True)
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=samples.dtype) + 0.5) / (2 * hop))
    frames = sliding_window_view(np.pad(samples, (hop, 2 * hop)), 2 * hop)[::hop]
    spectra = scipy.fft.rfft(frames * window)
    power = np.abs(spectra) ** 2 + 1e-20
    unwanted = strength * np.quantile(power[::8], 0.2, axis=0) + echo * np.roll(power, 3, axis=0)
    frames = scipy.fft.irfft(spectra * np.maximum(power / (power + unwanted), 0.03)) * window
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[: len(samples)]


def through_codec(samples: Array, rate: int, subtype: str) -> Array:
    """Encode and decode by libsndfile. `subtype` is its name of a WAV codec, such as GSM610 or ULAW."""
    coded = io.BytesIO()
    soundfile.write(coded, samples, rate, format="WAV", subtype=subtype)
    coded.seek(0)
    return soundfile.read(coded, dtype=samples.dtype.name)[0][: len(samples)]
