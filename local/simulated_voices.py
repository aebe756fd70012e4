"""Simulated voices: a pulse train and noise through formant filters, then a changing channel.

A speaker has a sex, a pitch, and a way of colouring each sound. Each session adds a colouring of
its own, then a response, distortion and noise. The sessions' colourings lie in a few directions
that all speakers share, which is the variability that NAP and VCSVM are meant to remove.
"""

from functools import cache
from pathlib import Path

import numpy as np
import scipy

from vcsvm.arrays import Array, seeded
from vcsvm.io.audio import write_wav

RATE = 8000
_HOP = 128
_HERTZ = scipy.fft.rfftfreq(2 * _HOP, 1 / RATE)
_PHONES = 400
_BANDS = 10
_SESSION_DB = 1.4

_language = seeded("language")
_FORMANTS = np.log(_language.uniform((280, 900, 2100, 3100), (800, 2100, 2900, 3600), (_PHONES, 4)))
_VOICING = np.where(np.arange(_PHONES) % 4, 0.8, 0.1)
# Finer than the formants, so a colouring moves frames within their Gaussians more than between them.
_RIPPLES = np.cos(np.pi * np.outer(np.arange(8, _BANDS + 8), np.log1p(_HERTZ / 700) / np.log1p(RATE / 1400)))


def _colourings(count: int) -> Array:
    """(count, phones, frequencies) in dB. Each differs from phone to phone, so no mean normalisation removes it."""
    traits = (_FORMANTS - _FORMANTS.mean(axis=0)) / _FORMANTS.std(axis=0)
    return traits @ _language.normal(0, (2 * _BANDS * count) ** -0.5, (count, 4, _BANDS)) @ _RIPPLES


_VOICES, _SESSIONS = _colourings(40), _colourings(3)


def is_female(speaker: int) -> bool:
    return speaker % 2 == 1


@cache
def _envelopes(female: bool) -> Array:
    """(phones, frequencies) magnitudes of four resonators in a row, each phone at unit power."""
    formants = np.exp(_FORMANTS + (0.04 if female else -0.04))
    ratio = _HERTZ / formants[:, :, None]
    magnitude = np.prod(1 / np.hypot(1 - ratio**2, ratio * 110 / formants[:, :, None]), axis=1) ** 0.5
    magnitude *= (1 + _HERTZ / 500) ** -0.3
    return magnitude / np.sqrt(np.mean(magnitude**2, axis=1, keepdims=True))


def _speech(speaker: int, seconds: float, seed: int, voice_db: float, session: np.random.Generator) -> Array:
    voice, female = seeded("voice", seed, speaker), is_female(speaker)
    colour_db = voice_db * np.tensordot(voice.standard_normal(len(_VOICES)), _VOICES, 1)
    colour_db += _SESSION_DB * np.tensordot(session.standard_normal(len(_SESSIONS)), _SESSIONS, 1)
    envelopes = _envelopes(female) * 10 ** (colour_db / 20)
    frames = int(seconds * RATE / _HOP)
    durations = session.integers(3, 8, frames)
    phone = np.repeat(session.integers(_PHONES, size=frames), durations)[:frames]
    loudness = np.repeat(session.lognormal(0, 0.25, frames) * (session.random(frames) > 0.1), durations)[:frames]
    wander = np.interp(np.arange((frames + 1) * _HOP), np.arange(frames) * 16 * _HOP, session.normal(0, 0.15, frames))
    pitch = (190 if female else 115) * np.exp(voice.normal(0, 0.04) + session.normal(0, 0.02) + wander)
    pulses = np.diff(np.floor(np.cumsum(pitch / RATE)), prepend=0) * np.sqrt(RATE / pitch)
    voicing = np.repeat(_VOICING[np.append(phone, 0)], _HOP)
    source = voicing * pulses + (1.05 - voicing) * session.standard_normal(len(pulses))
    window = np.sin(np.pi * (np.arange(2 * _HOP) + 0.5) / (2 * _HOP))
    pieces = np.lib.stride_tricks.sliding_window_view(source, 2 * _HOP)[::_HOP] * window
    pieces = scipy.fft.irfft(scipy.fft.rfft(pieces) * envelopes[phone] * loudness[:, None]) * window
    return (pieces[1:, :_HOP] + pieces[:-1, _HOP:]).ravel()


def _channel(speech: Array, session: np.random.Generator) -> tuple[Array, str]:
    size = scipy.fft.next_fast_len(len(speech), real=True)
    gains_db = np.interp(np.linspace(0, 6, size // 2 + 1), np.arange(7), session.normal(0, 3, 7))
    line = scipy.fft.irfft(scipy.fft.rfft(speech, size) * 10 ** (gains_db / 20), size)[: len(speech)]
    line /= line.std()
    distorted = session.random() < 0.4
    if distorted:
        line = np.tanh(0.1 * line) / 0.1
    line += session.standard_normal(len(line)) * 10 ** (-session.uniform(32, 40) / 20)
    return line * session.uniform(0.02, 0.06), "distorted" if distorted else "linear"


def render_sessions(
    folder: Path, _: str, seconds: float, seed: int, voice_db: float, speakers: dict[str, int]
) -> dict[str, str]:
    """Write a WAV file for each utterance in `speakers`. Returns their channel labels."""
    labels = {}
    for utterance, speaker in speakers.items():
        session = seeded("session", seed, utterance)
        samples, labels[utterance] = _channel(_speech(speaker, seconds, seed, voice_db, session), session)
        write_wav(folder / "wav" / f"{utterance}.wav", samples, RATE)
    return labels
