#!/usr/bin/env python3
"""An exported system on short tests, and on real noises and rooms. DATA is a clean set of the LibriSpeech recipe.

Each speaker enrols 20 s of one chapter, and is tested on up to four pieces of the others. Strangers are of the same
sex. A refused recording accepts nobody.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import _environment  # noqa: F401
import numpy as np
import soundfile
from scipy import signal

import vcsvm
from vcsvm.arrays import Array, seeded
from vcsvm.data.material import real_room, real_sound
from vcsvm.errors import run_program
from vcsvm.io.text import read_table

RATE = 8000
Change = Callable[[Array], Array]


class Protocol:
    def __init__(self, system: Path, data: Path) -> None:
        self.system, self.sex = vcsvm.System.load(system), read_table(data / "spk2gender")
        chapters: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for utterance, file in read_table(data / "wav.scp").items():
            speaker, chapter, _ = utterance.split("-")
            chapters[speaker][chapter].append(file)
        self.enrolments, self.tests = {}, []
        for speaker, own in chapters.items():
            first, *others = own.values()
            self.enrolments[speaker] = soundfile.read(first[0])[0][: 20 * RATE]
            in_turn = [files[place] for place in range(4) for files in others if place < len(files)]
            self.tests += [(speaker, soundfile.read(file)[0]) for file in in_turn[:4]]

    def llrs(self, of_enrolment: Change, of_test: Change, seconds: int) -> tuple[Array, Array]:
        """The LLR of each trial, which is minus infinity if a side is refused, and whether it is a target."""
        enrolled, llrs, target = {}, [], []
        for name, samples in self.enrolments.items():
            with suppress(ValueError):
                enrolled[name] = self.system.enrol(of_enrolment(samples), RATE)
        everyone = vcsvm.System.load(self.system.path)
        everyone.costs = everyone.costs._replace(c_miss=1e12)  # So `identify` leaves out only LLRs below -23.
        for owner, samples in self.tests:
            found = {}
            with suppress(ValueError):
                accepted = everyone.identify(enrolled, of_test(samples[: seconds * RATE]), RATE)
                found = dict.fromkeys(enrolled, everyone.threshold) | dict(accepted)
            names = [name for name in self.enrolments if self.sex[name] == self.sex[owner]]
            llrs += [found.get(name, -np.inf) for name in names]
            target += [name == owner for name in names]
        return np.array(llrs), np.array(target)

    def errors(self, of_enrolment: Change, of_test: Change) -> list[float]:
        """Strangers accepted and owners missed on tests of 10 s, in percent."""
        llrs, target = self.llrs(of_enrolment, of_test, 10)
        accepted = llrs >= self.system.threshold
        return [100 * accepted[~target].mean(), 100 - 100 * accepted[target].mean()]


def unchanged(speech: Array) -> Array:
    return speech


def with_noise(noise: Array, speech: Array) -> Array:
    """Some stretch of the noise, 15 dB below the speech."""
    start = seeded("noise", float(speech.sum())).integers(len(noise))
    piece = np.resize(np.roll(noise, -start), len(speech))
    return np.clip(speech + piece * speech.std() / noise.std() * 10 ** (-15 / 20), -1, 1)


def in_room(response: Array, speech: Array) -> Array:
    wet = signal.fftconvolve(speech, response)[: len(speech)]
    return np.clip(wet * speech.std() / wet.std(), -1, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noises", type=Path, metavar="DIR", help="holds a file for each real noise")
    parser.add_argument("--rooms", type=Path, metavar="DIR", help="holds a file for each room's impulse response")
    parser.add_argument("system", type=Path, metavar="SYSTEM")
    parser.add_argument("data", type=Path, metavar="DATA")
    options = parser.parse_args()
    protocol = Protocol(options.system, options.data)
    for seconds in (3, 5, 10):
        llrs, target = protocol.llrs(unchanged, unchanged, seconds)
        judged = np.isfinite(llrs)
        cllr, least = (metric(llrs[judged], target[judged]) for metric in (vcsvm.cllr, vcsvm.min_cllr))
        print(
            f"{seconds} s: Cllr {cllr:.3f}, min {least:.3f}, ratio {cllr / least:.2f}; {1 - judged.mean():.0%} refused"
        )

    changes: dict[str, Change] = {}
    for file in sorted(options.noises.iterdir()) if options.noises else ():
        changes[file.stem] = partial(with_noise, real_sound(str(file), RATE, 60))
    for file in sorted(options.rooms.iterdir()) if options.rooms else ():
        changes[file.stem] = partial(in_room, real_room(str(file), RATE))
    print("percent", "shared: strangers", "missed", "test only: strangers", "missed", sep="\t")
    for name, change in changes.items():
        figures = protocol.errors(change, change) + protocol.errors(unchanged, change)
        print(name, *(f"{figure:.1f}" for figure in figures), sep="\t", flush=True)


if __name__ == "__main__":
    run_program(main)
