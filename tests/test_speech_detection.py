"""The speech detector, on LibriSpeech with known non-speech around it."""

import numpy as np
import pytest
import soundfile
from helpers import public_data
from scipy import signal

from vcsvm.conf.schema import Speech
from vcsvm.data.detection import detect

RATE = 8000
TIME = np.arange(6 * RATE) / RATE
RNG = np.random.default_rng(0)


def melody():
    notes = np.repeat(220 * 2 ** (RNG.choice([0, 2, 4, 5, 7, 9, 12], 20) / 12), len(TIME) // 20)
    phase = 2 * np.pi * np.cumsum(notes) / RATE
    return sum(np.sin(n * phase) / n for n in range(1, 7)) * np.exp(-6 * (TIME % 0.3))


NOT_SPEECH = {
    "a tone": np.sin(2 * np.pi * 1000 * TIME),
    "ringing": (np.sin(2 * np.pi * 440 * TIME) + np.sin(2 * np.pi * 480 * TIME)) * (TIME % 3 < 1),
    "a buzz": signal.sawtooth(2 * np.pi * 100 * TIME),
    "hiss": RNG.normal(size=len(TIME)),
    "rumble that swells": signal.lfilter([1], [1, -0.95], RNG.normal(size=len(TIME))) * (1.2 + np.sin(20 * TIME)),
    "ticking": RNG.normal(size=len(TIME)) * np.exp(-60 * (TIME % 0.25)),
    "a melody": melody(),
    "digital silence": 0 * TIME,
}


def found(samples):
    return detect([np.asarray(samples, np.float32) * 32768], Speech())


@pytest.fixture(scope="module")
def voices():
    files = sorted(public_data("LibriSpeech/dev-clean").rglob("*.flac"))
    long = [samples for file in files[::5] if len(samples := soundfile.read(file)[0]) > 6 * 16000]
    return [signal.resample_poly(samples[: 6 * 16000], 1, 2) for samples in long[:6]]


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_other_sounds_are_no_speech(name):
    assert found(0.1 * NOT_SPEECH[name]).seconds == 0


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_nor_are_they_before_speech(voices, name):
    for voice in voices:
        lead_in = NOT_SPEECH[name] * 2 * voice.std() / (NOT_SPEECH[name].std() or 1)
        before, during = np.split(found(np.concatenate([lead_in, voice])).frames, [300])
        assert before.sum() <= 5 and during.sum() > 0.75 * found(voice).frames.sum() > 100


def test_the_level_does_not_matter(voices):
    for voice in voices:
        usual, faint = found(voice), found(voice / 1024)
        assert np.array_equal(faint.frames, usual.frames) and faint.gain == pytest.approx(1024 * usual.gain)
        assert faint.quality == pytest.approx(usual.quality, abs=1e-4)
        spoken = np.repeat(usual.frames, 160)[80:][: len(voice)]
        assert np.sqrt(np.mean((32768 * usual.gain * voice[spoken]) ** 2)) == pytest.approx(2000, rel=0.15)


def test_noise_and_rooms_show_in_the_quality(voices):
    room = np.append(1, RNG.normal(0, 0.06, 4000) * 1000 ** -np.linspace(0, 1, 4000))
    for voice in voices:
        clean, noisy = found(voice).quality, found(voice + RNG.normal(0, voice.std() / 3, len(voice))).quality
        depth, falls = 1, 5  # Their places in features/quality.py.
        assert noisy[depth] < clean[depth] - 1 and found(signal.fftconvolve(voice, room)).quality[falls] > clean[falls]


def test_a_long_recording_in_any_pieces_and_one_with_no_length(voices):
    long = (np.tile(np.concatenate(voices), 5) * 32768).astype(np.float32)
    whole, pieces = detect([long], Speech()), detect(np.array_split(long, 37), Speech())
    assert len(whole.frames) == len(long) // 160 + 1 and np.array_equal(whole.frames, pieces.frames)
    assert whole.frames.mean() == pytest.approx(found(np.concatenate(voices)).frames.mean(), abs=0.02)
    assert [found(voices[0][:size]).seconds for size in (0, 1, 700)] == [0, 0, 0]
