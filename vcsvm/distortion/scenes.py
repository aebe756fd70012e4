"""A scene is the circumstances of a recording: its room, its background, and the line or recorder.

It is drawn once. Several recordings can then be made in it, as on several days in one office.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from vcsvm.arrays import Array
from vcsvm.distortion import effects, sounds
from vcsvm.distortion.kinds import BACKGROUNDS, LEAD_IN, LINES, MIXED

_CODECS = ("GSM610", "ULAW", "IMA_ADPCM", "MS_ADPCM")


@dataclass
class Material:
    """The real audio that scenes can use. Each item is a function that reads samples at the `rate`."""

    rate: int
    voices: Sequence[Callable[[], Array]]
    noises: Sequence[Callable[[], Array]] = ()
    rooms: Sequence[Callable[[], Array]] = ()


@dataclass
class Scene:
    """The distortions of one scene. They are applied in the order of these fields."""

    room: Array | None = None  # An impulse response.
    background: Array | None = None  # A sound that is looped.
    snr_db: float = 0.0
    lead_in: Array | None = None  # A sound before the speech, scaled for speech with a root mean square of one.
    line: list[Callable[[Array], Array]] = field(default_factory=list)

    def record(self, samples: Array, rng: np.random.Generator) -> Array:
        """Speech as it is heard in this scene. It keeps its level, unless it would then pass full scale."""
        if not len(samples):
            return samples
        level = effects.rms(samples)
        if self.room is not None:
            samples = effects.reverberate(samples, self.room)
        if self.background is not None:
            samples = effects.add_noise(samples, sounds.looped(self.background, len(samples), rng), self.snr_db)
        if self.lead_in is not None:
            samples = np.concatenate([self.lead_in * level, samples])
        for distort in self.line:
            samples = distort(effects.at_level(samples, level))
        return effects.at_level(samples, level)


def one_of[T](choices: Sequence[T], rng: np.random.Generator) -> T:
    return choices[int(rng.integers(len(choices)))]


def _sound(kind: str, material: Material, rng: np.random.Generator) -> Array:
    """If there are real noises, they stand in for half of the simulated ones."""
    if material.noises and rng.random() < 0.5:
        return one_of(material.noises, rng)()
    if kind == "babble":
        return sounds.babble([one_of(material.voices, rng)() for _ in range(rng.integers(2, 8))], material.rate, rng)
    simulators = {"noise": sounds.steady_noise, "hum": sounds.hum, "clatter": sounds.clatter, "music": sounds.music}
    return simulators.get(kind, sounds.signal_tones)(material.rate, rng)


def _room(material: Material, rng: np.random.Generator) -> Array:
    """Likewise, real rooms stand in for half of the simulated ones."""
    if material.rooms and rng.random() < 0.5:
        return one_of(material.rooms, rng)()
    return sounds.room_response(material.rate, rng)


def _line(kind: str, rate: int, rng: np.random.Generator) -> list[Callable[[Array], Array]]:
    if kind == "clipping":
        if rng.random() < 0.5:
            return [partial(effects.clip_hard, limit=rng.uniform(0.5, 3))]
        return [partial(effects.clip_softly, drive=rng.uniform(0.3, 2))]
    if kind == "gate":
        slope = rng.uniform(0.5, 4) if rng.random() < 0.7 else -rng.uniform(0.2, 0.6)
        return [partial(effects.change_dynamics, rate=rate, threshold_db=rng.uniform(-25, 0), slope=slope)]
    if kind == "denoiser":
        return [partial(effects.suppress_noise, rate=rate, strength=10 ** rng.uniform(0, 2), echo=rng.uniform(0, 1))]
    high = rng.uniform(min(2600, 0.32 * rate), 0.49 * rate)
    low = rng.uniform(60, min(450, high / 2))
    band = partial(effects.band_pass, rate=rate, low=low, high=high, order=int(rng.integers(2, 7)))
    if kind == "filter":
        return [partial(effects.reverberate, response=sounds.microphone_response(rate, rng)), band]
    codec = partial(effects.through_codec, rate=rate, subtype=one_of(_CODECS, rng))
    return [band, codec] if rng.random() < 0.5 else [codec]


def draw_scene(kind: str, material: Material, rng: np.random.Generator) -> Scene:
    """`kind` is one of those in kinds.py."""
    scene = Scene()
    rate = material.rate
    parts = [kind]
    if kind == MIXED:
        parts = ["room", one_of([*BACKGROUNDS], rng)]
        if rng.random() < 0.5:
            parts.append(one_of(LINES, rng))
    for part in parts:
        if part == "room":
            scene.room = _room(material, rng)
        elif part in BACKGROUNDS:
            scene.background = _sound(part, material, rng)
            scene.snr_db = rng.uniform(*BACKGROUNDS[part])
        elif part in LINES:
            scene.line = _line(part, rate, rng)
        elif part == LEAD_IN:
            sound = _sound(one_of(("tones", "music", "clatter", "noise", "babble"), rng), material, rng)
            sound = sounds.looped(sound, int(rng.uniform(0.5, 6) * rate), rng)
            scene.lead_in = sound * (10 ** (rng.uniform(-15, 6) / 20) / effects.rms(sound))
    return scene


def excerpt(samples: Array, rate: int, shortest: float, longest: float, rng: np.random.Generator) -> Array:
    """A random part, whose length in seconds is drawn evenly on a log scale; or all, if there is no more."""
    size = min(len(samples), round(rate * np.exp(rng.uniform(np.log(shortest), np.log(longest)))))
    start = rng.integers(len(samples) - size + 1)
    return samples[start : start + size]
