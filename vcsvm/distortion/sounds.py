"""Simulated sounds and rooms, drawn at random. A sound is a few seconds of float32 that can be played in a loop."""

from collections.abc import Sequence

import numpy as np
import scipy

from vcsvm.arrays import Array
from vcsvm.distortion.effects import gain_curve, rms

LOOP_SECONDS = 4
_MAJOR_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])  # Semitones.


def looped(sound: Array, size: int, rng: np.random.Generator) -> Array:
    """`size` samples of a sound that repeats, from a random place in it."""
    start = int(rng.integers(len(sound)))
    if start + size <= len(sound):
        return sound[start : start + size]
    return np.tile(sound, 1 + (start + size) // len(sound))[start : start + size]


def _with_spectrum(magnitudes: Array, size: int, rng: np.random.Generator) -> Array:
    """Gaussian noise with these magnitudes of its rfft."""
    white = rng.standard_normal(2 * len(magnitudes), np.float32).view(np.complex64)
    noise = scipy.fft.irfft(white * magnitudes.astype(np.float32), size)
    return noise / rms(noise)


def _random_colour(size: int, rate: int, rng: np.random.Generator) -> Array:
    """Magnitudes that fall like those of white to brown noise, with some broad bumps."""
    hertz = np.maximum(scipy.fft.rfftfreq(size, 1 / rate), rng.uniform(40, 300))
    return hertz ** -max(0, rng.uniform(-0.3, 1)) * gain_curve(rng.normal(0, rng.uniform(0, 5), 9), size)


def steady_noise(rate: int, rng: np.random.Generator) -> Array:
    """Hiss or rumble, as of a fan or a street. Some of them swell and fade."""
    size = LOOP_SECONDS * rate
    noise = _with_spectrum(_random_colour(size, rate, rng), size, rng)
    if rng.random() < 0.3:
        phase = 2 * np.pi * int(rng.integers(1, 20)) * np.linspace(0, 1, size, endpoint=False, dtype=np.float32)
        noise *= 1 + rng.uniform(0.2, 0.9) * np.sin(phase)
    return noise


def _harmonics(pitch: float, strengths: Array, size: int, rate: int) -> Array:
    """A periodic tone. `strengths` are the amplitudes of its harmonics; those above half the rate are left out."""
    spectrum = np.zeros(size // 2 + 1, np.complex64)
    bins = np.rint(pitch * size / rate * np.arange(1, len(strengths) + 1)).astype(int)
    audible = bins < len(spectrum)
    spectrum[bins[audible]] = strengths[audible]
    return scipy.fft.irfft(spectrum, size) * size


def hum(rate: int, rng: np.random.Generator) -> Array:
    """The mains, or the whine of a machine."""
    pitch = float(rng.choice([50.0, 60.0, rng.uniform(70, 0.15 * rate)]))
    count = int(rng.integers(2, 30))
    strengths = np.arange(1, count + 1) ** -rng.uniform(0, 2) * rng.lognormal(0, 1, count)
    return _harmonics(pitch, strengths * np.exp(2j * np.pi * rng.random(count)), rate, rate)


def _knock(rate: int, rng: np.random.Generator) -> Array:
    """A click or a thud that dies away, and may ring."""
    size = scipy.fft.next_fast_len(int(np.exp(rng.uniform(np.log(0.02), np.log(0.5))) * rate), real=True)
    magnitudes = gain_curve(rng.normal(0, 10, int(rng.integers(4, 30))), size)
    return _with_spectrum(magnitudes, size, rng) * np.exp(np.linspace(0, -6, size, dtype=np.float32))


def _call(rate: int, rng: np.random.Generator) -> Array:
    """A chirp, a squeak or a bark: a short tone with harmonics, whose pitch slides."""
    place = np.linspace(0, 1, int(np.exp(rng.uniform(np.log(0.05), np.log(0.5))) * rate))
    slide = np.interp(place, np.linspace(0, 1, 4), rng.normal(0, 0.15, 4))
    pitch = np.exp(rng.uniform(np.log(200), np.log(3000)) + slide)
    numbers = np.arange(1, max(1, min(10, int(rate / 2 / pitch.max()))) + 1)
    phases = np.outer(numbers, 2 * np.pi * np.cumsum(pitch) / rate).astype(np.float32)
    tone = rng.lognormal(0, 1, len(numbers)) @ np.sin(phases)
    tone += rng.normal(0, rng.uniform(0, 0.5) * rms(tone), len(tone))
    return (tone * np.sin(np.pi * place) / rms(tone)).astype(np.float32)


def _beep(rate: int, rng: np.random.Generator) -> Array:
    """A short steady tone, as of an appliance, or one that dies away, as of a glass or a clock."""
    place = np.linspace(0, 1, int(rng.uniform(0.04, 0.3) * rate), dtype=np.float32)
    tone = np.sin(2 * np.pi * rng.uniform(0.03, 0.45) * np.arange(len(place), dtype=np.float32))
    return tone * np.exp(-rng.choice([0, 6]).item() * place)


def _add_at(loop: Array, sound: Array, start: int) -> None:
    """Add a sound in place. What runs past the end of the loop is lost."""
    part = loop[start : start + len(sound)]
    part += sound[: len(part)]


def clatter(rate: int, rng: np.random.Generator) -> Array:
    """A few short sounds that recur, either regularly like a clock, or at random like keys and birds."""
    loop = np.zeros(LOOP_SECONDS * rate, np.float32)
    draw = (_knock, _knock, _call, _call, _beep)[rng.integers(5)]
    events = [draw(rate, rng) for _ in range(rng.integers(1, 5))]
    count = int(np.exp(rng.uniform(np.log(3), np.log(40))))
    is_regular = rng.random() < 0.4
    for number in range(count):
        event = events[number % len(events)]
        if is_regular:
            _add_at(loop, event, number * len(loop) // count)
        else:
            _add_at(loop, rng.lognormal(0, 0.5) * event, int(rng.integers(len(loop))))
    return loop


def music(rate: int, rng: np.random.Generator) -> Array:
    """A few instruments that play notes of one scale, often with a drum."""
    loop = np.zeros(2 * LOOP_SECONDS * rate, np.float32)
    beat = int(rng.uniform(0.12, 0.4) * rate)  # In samples.
    key = 65 * 2 ** rng.random()  # In Hz.
    for _ in range(rng.integers(1, 5)):
        length = beat * int(rng.choice([1, 1, 2, 4]))
        lowest = key * 2 ** rng.integers(4)
        size = scipy.fft.next_fast_len(length, real=True)
        strengths = np.arange(1, 16) ** -rng.uniform(0.5, 2.5) * rng.lognormal(0, 0.7, 15) * rng.lognormal(0, 0.5)
        place = np.linspace(0, 1, size, dtype=np.float32)
        envelope = np.minimum(1, 40 * np.minimum(place, 1 - place)) * np.exp(-rng.uniform(0, 5) * place)
        pitches = lowest * 2 ** (_MAJOR_SCALE / 12)
        notes = [_harmonics(pitch, strengths, size, rate) * envelope for pitch in pitches]
        for start in range(0, len(loop), length):
            _add_at(loop, notes[rng.integers(len(notes))], start)
    if rng.random() < 0.5:
        drum = _knock(rate, rng) * rms(loop) * rng.uniform(0.5, 4)
        for start in range(0, len(loop), 2 * beat):
            _add_at(loop, drum, start)
    return loop


def signal_tones(rate: int, rng: np.random.Generator) -> Array:
    """Beeps or ringing: one or two sines that go on and off."""
    on = int(rng.uniform(0.15, 1.5) * rate)
    off = int(rng.uniform(0.15, 1.5) * rate)
    pitches = rng.uniform(0.04, 0.25, int(rng.integers(1, 3))) * rate
    tones = np.sin(2 * np.pi * np.outer(pitches, np.arange(on) / rate)).sum(axis=0)
    return np.pad(tones.astype(np.float32), (0, off))


def babble(voices: Sequence[Array], rate: int, rng: np.random.Generator) -> Array:
    """Mix the voices, all equally loud."""
    loop = np.zeros(2 * LOOP_SECONDS * rate, np.float32)
    for whole in voices:
        voice = looped(whole, len(loop), rng)
        loop += voice / rms(voice)
    return loop


def microphone_response(rate: int, rng: np.random.Generator) -> Array:
    """The impulse response of a filter with random bumps and dips."""
    size = 2 * (rate // 64)
    gains_db = rng.normal(0, rng.uniform(0, 8), rng.integers(5, 30))
    return scipy.fft.fftshift(scipy.fft.irfft(gain_curve(gains_db, size), size)) * np.hanning(size)


def room_response(rate: int, rng: np.random.Generator) -> Array:
    """The direct sound, some early reflections, and a tail of noise whose high frequencies die first."""
    decay_time = np.exp(rng.uniform(np.log(0.15), np.log(1.5)))  # Seconds to fall by 60 dB.
    size = scipy.fft.next_fast_len(int(0.8 * decay_time * rate), real=True)
    fall = -3 * np.log(10) * np.arange(size, dtype=np.float32) / np.float32(decay_time * rate)
    magnitudes = gain_curve(rng.normal(0, 3, 9), size)
    low_share = 1 / (1 + (scipy.fft.rfftfreq(size, 1 / rate) / rng.uniform(300, 2000)) ** 2)
    tail = _with_spectrum(magnitudes * low_share, size, rng) * np.exp(fall) * rng.uniform(0.3, 1.5)
    tail += _with_spectrum(magnitudes * (1 - low_share), size, rng) * np.exp(fall * rng.uniform(1, 1.8))
    reflections = rng.integers(1, min(size, rate // 20), rng.integers(0, 12))
    tail[reflections] += rng.normal(0, 6, len(reflections))
    direct_to_tail_db = rng.uniform(-18, 8)
    tail *= 10 ** (-direct_to_tail_db / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return tail
