"""Recordings that a system cannot score. Two of them would match each other, since they are unusual in the same way."""

import numpy as np
import scipy

from vcsvm.arrays import Array
from vcsvm.conf.schema import Mfcc
from vcsvm.errors import UserError
from vcsvm.gmm.model import DiagGmm
from vcsvm.trained.recordings import Recording
from vcsvm.trained.sources import Embeddings, Supervectors

_UPPER_BAND = 0.6  # It starts at this share of the mel filters' upper edge.
_EMPTY_DB = -55  # That band's share of the power. Speech has -15 to -45, and resampling leaves -70 or less.
_MOST_FRAMES = 1000  # The frames that are examined are spread over the recording.
_LEAST_SPEECH = 0.1  # Of the frames that the energy VAD takes, the share that the detector must find.
# How far the log-likelihood may lie from the UBM's own, for each dimension. Distorted speech stays within 0.7.
_FARTHEST = 0.9


class Refusal(UserError):
    def __init__(self, recording: Recording, cause: str, advice: str) -> None:
        super().__init__(f"{recording.name}: {cause}; {advice}")
        self.cause = cause


def _spread_out(rows: Array) -> Array:
    return rows[:: 1 + len(rows) // _MOST_FRAMES]


def has_upper_band(samples: Array, mfcc: Mfcc) -> bool:
    """False for audio that has been through a much lower rate than the front end's."""
    size = 256
    frames = _spread_out(samples[: len(samples) // size * size].reshape(-1, size))
    frames = (frames - frames.mean(axis=1, keepdims=True)) * np.blackman(size).astype(np.float32)
    power = (np.abs(scipy.fft.rfft(frames)) ** 2).sum(axis=0)
    hertz = scipy.fft.rfftfreq(size, 1 / mfcc.sample_frequency)
    upper = (hertz > _UPPER_BAND * mfcc.upper_edge) & (hertz <= mfcc.upper_edge)
    return bool(power[upper].sum() >= power.sum() * 10 ** (_EMPTY_DB / 10))


def distance_from(ubm: DiagGmm, speech: Array) -> float:
    """The frames' mean log-likelihood minus that of samples from the UBM itself, per dimension."""
    frames = _spread_out(speech)
    expected = ubm.weights @ (np.log(ubm.weights) - 0.5 * np.log(2 * np.pi * np.e * ubm.variances).sum(axis=1))
    return float(ubm.top_gaussians(frames, 1)[1].mean() - expected) / speech.shape[1]


def _check_upper_band(recording: Recording, reading: Mfcc) -> None:
    assert recording.samples
    if not has_upper_band(recording.samples(reading), reading):
        edge = _UPPER_BAND * reading.upper_edge
        advice = "if it was recorded at a lower rate, it needs a system that was trained on audio like it"
        raise Refusal(recording, f"has an empty upper band, with no sound above {edge:.0f} Hz", advice)


def _check_for_network(recording: Recording, source: Embeddings, needs_upper_band: bool) -> None:
    if needs_upper_band:
        _check_upper_band(recording, source.reading)
    if not source.speech_frames(recording):
        raise Refusal(recording, "holds no speech", "tones, noise and music do not count")


def check_speech(recording: Recording, source: Supervectors | Embeddings, needs_upper_band: bool) -> None:
    """For a recording that has a vector. None of this needs training."""
    if isinstance(source, Embeddings):
        _check_for_network(recording, source, needs_upper_band)
    elif source.speech_frames(recording):
        _check_for_ubm(recording, source, needs_upper_band)


def _check_for_ubm(recording: Recording, source: Supervectors, needs_upper_band: bool) -> None:
    if recording.samples and source.mfcc:
        if needs_upper_band:
            _check_upper_band(recording, source.mfcc)
        seconds = source.speech_frames(recording) * source.mfcc.frame_shift / 1000
        if not source.detects and source.detection(recording).seconds < _LEAST_SPEECH * seconds:
            raise Refusal(recording, "holds no speech", "tones, noise and music do not count")
    if abs(distance_from(source.ubm, source.speech(recording))) > _FARTHEST:
        kind = "audio" if recording.samples else "features"
        advice = "check that it is speech at its stated rate" if recording.samples else "check their front end"
        raise Refusal(recording, f"is far from all {kind} that this system was trained on", advice)


def check_length(recording: Recording, vector: Array, mean: Array) -> None:
    """What can be told from the training vectors' mean alone: they are hardly ever shorter than that."""
    length, least = np.linalg.norm(vector), np.linalg.norm(mean)
    if length < least / 2:
        advice = f"its length is {length:.3g}, and theirs was over {least:.3g}. Scale it as they were scaled"
        raise Refusal(recording, "is far shorter than the training vectors", advice)
