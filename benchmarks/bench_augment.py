#!/usr/bin/env python3
"""Distortions beside audiomentations, on the same audio, from files to WAV files, with one thread each."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import _environment  # noqa: F401
import audiomentations
import numpy as np
import soundfile
from measuring import compare
from threadpoolctl import threadpool_limits

from vcsvm.arrays import seeded
from vcsvm.conf.schema import Mfcc
from vcsvm.data.datadir import DataDir
from vcsvm.data.material import material_of, openings
from vcsvm.distortion import effects, sounds
from vcsvm.distortion.scenes import Scene, one_of
from vcsvm.errors import run_program
from vcsvm.io.audio import write_wav

RATE = 8000


def pairs(noises: Path, rooms: Path) -> dict[str, tuple[Callable[[np.random.Generator], Scene], Any]]:
    """For each distortion, what draws our scene, and the peer's transform."""
    files = ([str(file) for file in sorted(folder.glob("*.wav"))] for folder in (noises, rooms))
    real = material_of("", vars(Mfcc()), {}, *files)

    def band(rng: np.random.Generator) -> Scene:
        low, high = rng.uniform(60, 450), rng.uniform(2600, 3900)
        return Scene(line=[partial(effects.band_pass, rate=RATE, low=low, high=high, order=3)])

    return {
        "coloured noise": (
            lambda rng: Scene(background=sounds.steady_noise(RATE, rng), snr_db=10),
            audiomentations.AddColorNoise(p=1),
        ),
        "a real noise": (
            lambda rng: Scene(background=one_of(real.noises, rng)(), snr_db=10),
            audiomentations.AddBackgroundNoise(noises, p=1),
        ),
        "a real room": (
            lambda rng: Scene(room=one_of(real.rooms, rng)()),
            audiomentations.ApplyImpulseResponse(rooms, p=1),
        ),
        "a band-pass": (band, audiomentations.BandPassFilter(800, 1500, min_rolloff=18, max_rolloff=18, p=1)),
        "clipping": (
            lambda rng: Scene(line=[partial(effects.clip_hard, limit=rng.uniform(0.5, 4))]),
            audiomentations.ClippingDistortion(p=1),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data dir of 8 kHz WAV files, of which 200 are used")
    parser.add_argument("noises", type=Path, help="a folder of WAV files")
    parser.add_argument("rooms", type=Path, help="likewise")
    options = parser.parse_args()
    cuts = dict(islice(DataDir(options.data, "").speech.entries.items(), 200))
    distortions = pairs(options.noises, options.rooms)

    def ours(folder: Path, names: list[str]) -> float:
        started = time.perf_counter()
        for utterance, samples in openings(cuts, "", Mfcc(), 300):
            for name in names:
                rng = seeded(utterance, name)
                write_wav(folder / f"{name}.wav", distortions[name][0](rng).record(samples, rng), RATE)
        return time.perf_counter() - started

    def theirs(folder: Path, names: list[str]) -> float:
        started = time.perf_counter()
        for cut in cuts.values():
            samples = soundfile.read(cut.audio, dtype="float32")[0]
            for name in names:
                soundfile.write(folder / f"{name}.wav", distortions[name][1](samples, RATE), RATE)
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for work, names in ({name: [name] for name in distortions} | {"one copy of each": [*distortions]}).items():
            compare(work, partial(ours, Path(folder), names), partial(theirs, Path(folder), names))


if __name__ == "__main__":
    run_program(main)
