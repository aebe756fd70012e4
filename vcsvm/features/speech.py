"""A speech detector that works on the audio, and that a recording's level does not affect.

Speech is told from other sounds by how it changes within about a second: it has a pitch, the pitch glides, and the
shape of the spectrum keeps moving. Tones and music hold their partials still, and noise has no pitch. Within such
stretches, the frames that stand out from the background are speech.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from vcsvm.arrays import Array

RATE = 8000  # The sample rate of the detector's input.
HOP = 160  # Samples from frame to frame: 20 ms.
_LENGTH = 512  # Samples in a frame: 64 ms, which resolves the harmonics of a low voice.
_WINDOW = np.hanning(_LENGTH + 2)[1:-1].astype(np.float32)
_BAND_EDGES = np.array([5, 12, 20, 30, 40, 52, 64, 80, 100, 124, 150, 180, 210, 240])  # FFT bins: 78 to 3,750 Hz.
_PERIODS = slice(20, 125)  # The pitch periods of a voice, in samples: 400 to 64 Hz.
_BLOCK = 3000  # Frames that share one estimate of the steady background: a minute.
_CONTEXT = 61  # Frames over which the evidence for speech is averaged.
_TINY = 1e-20


class Measures(NamedTuple):
    """What is measured of a recording. `energy` and the three after it leave out the steady background."""

    bands: Array  # (frames, 13): the energy in each band.
    energy: Array  # (frames,)
    steadiness: Array  # (frames,): the correlation of the spectrum's fine structure over 100 ms.
    log_period: Array  # (frames,): the place of the highest cepstral peak.
    harmonicity: Array  # (frames,): its height.
    background: Array  # (minutes, bins): the power spectrum of the steady background.


class SpeechMasks(NamedTuple):
    frames: Array  # (frames,): true where somebody speaks.
    stretches: Array  # (frames,): the same with the pauses between and around the words.


def _blocks(pieces: Iterable[Array]) -> Iterator[Array]:
    """Regroup the samples so that each frame is whole in exactly one block. Frame n is centred on sample n * HOP."""
    margin = np.zeros(_LENGTH // 2, np.float32)
    held = margin
    for piece in pieces:
        held = np.concatenate([held, piece], dtype=np.float32)
        while len(held) > 1.5 * _BLOCK * HOP:  # So the last block is never short.
            yield held[: (_BLOCK - 1) * HOP + _LENGTH]
            held = held[_BLOCK * HOP :]
    yield np.concatenate([held, margin])


def _steady_background(power: Array) -> Array:
    """The power in each bin when it is at its quietest. Digital silence is no part of the background."""
    sounding = power[power[:, -1] > 0]
    if len(sounding) < 4:
        return power.mean(axis=0)
    groups = sounding[: len(sounding) // 4 * 4].reshape(-1, 4, power.shape[1]).mean(axis=1)
    return np.sort(groups.T, axis=1)[:, int(0.15 * len(groups))]


def _measure_block(samples: Array) -> Measures:
    frames = sliding_window_view(samples, _LENGTH)[::HOP]
    power = np.abs(scipy.fft.rfft(frames * _WINDOW)[:, : _BAND_EDGES[-1]]) ** 2
    power[:, : _BAND_EDGES[0]] = 0
    background = _steady_background(power)
    excess = np.maximum(power - 4 * background, 0)

    # The fine structure is the harmonics without the envelope. The fourth root lets the weak ones count too.
    fine = np.sqrt(np.sqrt(excess))
    fine -= scipy.ndimage.uniform_filter1d(fine, 13, axis=1)
    fine /= np.sqrt(np.vecdot(fine, fine))[:, None] + _TINY
    steadiness = np.zeros(len(fine), np.float32)
    steadiness[2:-3] = np.vecdot(fine[:-5], fine[5:])
    cepstrum = scipy.fft.dct(fine, n=_LENGTH // 2)[:, _PERIODS] / 32
    log_period = np.log(_PERIODS.start + cepstrum.argmax(axis=1), dtype=np.float32)

    bands = np.add.reduceat(power, _BAND_EDGES[:-1], axis=1)
    return Measures(bands, excess.sum(axis=1), steadiness, log_period, cepstrum.max(axis=1), background[None])


def measure(pieces: Iterable[Array]) -> Measures:
    """Measure consecutive pieces of samples at RATE, on the int16 scale. About a minute is in memory at a time."""
    blocks = [_measure_block(samples) for samples in _blocks(pieces)]
    return Measures(*(np.concatenate(parts) for parts in zip(*blocks, strict=True)))


def change_since(values: Array, frames: int) -> Array:
    """Each frame's value minus the value `frames` frames earlier."""
    return values - values[np.maximum(np.arange(len(values)) - frames, 0)]


def _widened(mask: Array, frames: int) -> Array:
    """Extend each true stretch of the mask by `frames` on each side."""
    return scipy.ndimage.maximum_filter1d(mask, 2 * frames + 1)


def _local_mean(values: Array, weights: Array) -> Array:
    total = scipy.ndimage.uniform_filter1d(weights, _CONTEXT, mode="constant")
    return scipy.ndimage.uniform_filter1d(values * weights, _CONTEXT, mode="constant") / np.maximum(total, 0.01)


def _in_tones(steadiness: Array) -> Array:
    """The frames of sounds that stay the same for a quarter of a second, with their onsets and ends."""
    return _widened(scipy.ndimage.minimum_filter1d(steadiness > 0.9, 7), 9)


def _evidence(measures: Measures, usable: Array) -> Array:
    """The log odds that the sound around each frame is speech."""
    energy = measures.energy * usable
    loudness = energy / (scipy.ndimage.maximum_filter1d(energy, 2 * _CONTEXT) + _TINY)
    audible = (loudness > 0.003).astype(np.float64)
    weights = np.sqrt(np.minimum(3 * loudness, 1)) * audible

    step = np.abs(change_since(measures.log_period, 1))
    drift = np.abs(change_since(measures.log_period, 3))
    has_pitch = step < 0.06
    glides = (step < 0.08) & (drift > 0.015) & (drift < 0.25)

    broad_bands = np.add.reduceat(measures.bands, np.arange(0, 12, 2), axis=1)
    log_bands = np.log(broad_bands + 1e-3 * broad_bands.mean(axis=0) + _TINY)
    shape_change = np.minimum(change_since(log_bands, 4).std(axis=1), 1)

    # The weights are those of a logistic regression: LibriSpeech's dev, clean and distorted, against music and noise.
    per_frame = 12 * has_pitch + 10.5 * glides - 13.5 * measures.steadiness
    return _local_mean(per_frame, weights) + 8.5 * _local_mean(shape_change, audible) - 12


def _spoken_stretches(measures: Measures, usable: Array) -> Array:
    """A stretch that may be speech counts if a quarter of it surely is, and if it has some clearly voiced frames."""
    evidence = _evidence(measures, usable)
    numbers, _ = scipy.ndimage.label(evidence > -1.5)
    is_sure = np.bincount(numbers, evidence > 1.5) >= np.maximum(10, 0.25 * np.bincount(numbers))
    loud = usable & (measures.energy > 0.01 * scipy.ndimage.maximum_filter1d(measures.energy * usable, 2 * _CONTEXT))
    voiced = loud & (measures.harmonicity > 0.24) & (np.abs(change_since(measures.log_period, 1)) < 0.06)
    is_voiced = np.bincount(numbers, voiced) > 0.1 * np.bincount(numbers, loud)
    return (is_sure & is_voiced)[numbers] & (numbers > 0) & usable


def find_speech(measures: Measures, dynamic_range_db: float) -> SpeechMasks:
    """Frames count only if they lie within `dynamic_range_db` of the loud speech."""
    usable = ~_in_tones(measures.steadiness) & (measures.bands[:, -1] > 0)
    spoken = _spoken_stretches(measures, usable)
    if spoken.any():
        level = np.quantile(measures.energy[spoken], 0.9)
        # The evidence blurs the edges, so a stretch loses 0.4 s wherever it borders on some other loud sound.
        other_sound = usable & ~spoken & (measures.energy > 0.03 * level)
        near_other_sound = _widened(other_sound, 20)
        usable &= ~near_other_sound
        spoken &= ~near_other_sound
    if not spoken.any():
        return SpeechMasks(spoken, spoken)
    floor = np.quantile(measures.bands[_widened(spoken, 15) & usable], 0.1, axis=0)
    stands_out = np.minimum(measures.bands / (floor + _TINY), 30).mean(axis=1) > 4
    frames = spoken & stands_out & (measures.energy > level * 10 ** (-dynamic_range_db / 10))
    return SpeechMasks(frames, _widened(frames, 15) & usable)


def speech_level(measures: Measures, speech: SpeechMasks) -> float:
    """The root mean square of the speech, on the scale of the samples. Zero if there is none."""
    if not speech.frames.any():
        return 0.0
    power = measures.bands[speech.frames].sum(axis=1).mean(dtype=np.float64)
    return float(np.sqrt(2 * power / (_LENGTH * (_WINDOW @ _WINDOW))))
