"""What a recording is like apart from the voice: its length, noise and reverberation, and its background.

None of this changes with the recording's level, and little with a microphone's response. The calibration reads it.
"""

import numpy as np
import scipy

from vcsvm.arrays import Array
from vcsvm.evaluation.conditions import QUALITY_SIZE
from vcsvm.features.speech import Measures, SpeechMasks, change_since


def _quantiles(values: Array, *shares: float) -> Array:
    """Return the quantiles of (frames, bands) values over the frames, as (shares, bands)."""
    return np.sort(values.T, axis=1)[:, (np.array(shares) * (len(values) - 1)).astype(int)].T


def _background_peaks(measures: Measures) -> Array:
    """The narrow peaks of the steady background, at unit length. A hum or a machine is recognised by them."""
    spectrum = measures.background.mean(axis=0)
    log_spectrum = np.log(spectrum + 1e-9 * spectrum.mean() + 1e-20)[5:]
    peaks = (log_spectrum - scipy.ndimage.uniform_filter1d(log_spectrum, 15))[5:-5]
    return peaks / (np.linalg.norm(peaks) + 1e-9)


def quality_of(measures: Measures, speech: SpeechMasks) -> Array:
    """One float32 vector, laid out as evaluation/conditions.py says. It is all zeros if there is no speech."""
    if not speech.frames.any():
        return np.zeros(QUALITY_SIZE, np.float32)
    spoken, around = speech
    levels = measures.bands[spoken].mean(axis=0)
    levels += 1e-8 * levels.max()
    bands = measures.bands / levels
    log_bands, log_levels = np.log(bands + 1e-5), np.log(levels)

    # Noise fills the valleys, and clicks or barks add peaks.
    low, middle, upper, high, top = _quantiles(log_bands[around], 0.1, 0.5, 0.75, 0.9, 0.98)
    depth, peaks = high - low, top - upper
    quiet = around & (measures.energy <= np.quantile(measures.energy[around], 0.25))
    unvoiced = spoken & (measures.harmonicity <= np.quantile(measures.harmonicity[spoken], 0.35))
    in_pauses, in_unvoiced = (np.log(bands[mask].mean(axis=0) + 1e-6) for mask in (quiet, unvoiced))

    # Reverberation slows the changes from one moment to the next, and most of all the falls.
    change = change_since(log_bands, 4)[around]
    falls, rises = _quantiles(change, 0.1, 0.93)
    movement = np.abs(change).mean(axis=0)
    sharpest_onsets = np.quantile(change_since(log_bands.mean(axis=1), 1)[around], 0.98)

    curves = np.stack([depth, peaks, in_pauses, in_unvoiced, falls, rises, movement])
    numbers = [
        np.log(spoken.sum()),
        *curves.mean(axis=1),
        depth[:5].mean(),  # Below 800 Hz.
        depth[8:].mean(),  # Above 1,600 Hz.
        np.sort(depth)[:3].mean(),
        (high - middle).mean(),
        change.std(axis=1).mean(),
        sharpest_onsets,
        measures.steadiness[spoken].mean(),  # Music and rooms raise it.
        measures.harmonicity[spoken].mean(),
        spoken.sum() / around.sum(),
        *np.minimum(log_levels[[0, -1]] - log_levels[2:6].mean(), [-1, -6]),  # Only a band that is cut off shows.
    ]
    return np.concatenate([numbers, curves.ravel(), _background_peaks(measures)], dtype=np.float32)
