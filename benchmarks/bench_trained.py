#!/usr/bin/env python3
"""The speed of an exported system on one audio file: as whole processes, and warm."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import _environment  # noqa: F401
import soundfile

from vcsvm import Speakers, System
from vcsvm.errors import run_program

MANY = 1000


def best_times(*jobs: Callable[[], object]) -> list[float]:
    """They take turns, and each counts with the best of seven."""

    def seconds(job: Callable[[], object]) -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return [min(times) for times in zip(*([*map(seconds, jobs)] for _ in range(7)), strict=True)]


def process(*command: object) -> Callable[[], object]:
    return lambda: subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", type=Path)
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    system, file = System.load(options.system), options.file
    speaker = system.enrol(file)
    with tempfile.TemporaryDirectory() as folder:
        one, many = Speakers(Path(folder, "one")), Speakers(Path(folder, "many"))
        one["0"] = speaker
        many.update({str(number): speaker for number in range(MANY)})  # The time does not depend on who they are.
        imports, verify, enrol, of_one, of_many = best_times(
            process(sys.executable, "-c", "import numpy, scipy.linalg, soundfile"),
            process("vcsvm", "verify", system.path, one.path, "0", file),
            process("vcsvm", "enrol", system.path, one.path, "0", file),
            *(process("vcsvm", "identify", system.path, store.path, file) for store in (one, many)),
        )
        score, warm_one, warm_many = best_times(
            lambda: system.score(speaker, file), lambda: system.identify(one, file), lambda: system.identify(many, file)
        )
    print(f"vcsvm verify: {verify:.2f} s, {verify / imports:.1f} times the imports' {imports:.2f} s")
    print(f"vcsvm enrol: {enrol:.2f} s")
    print(f"vcsvm identify among {MANY}: {of_many:.2f} s, {of_many / of_one:.1f} times that among one")
    print(f"System.score: {1000 * score:.0f} ms, {soundfile.info(file).duration / score:.0f} times real time")
    print(f"System.identify among {MANY}: {1000 * warm_many:.0f} ms, {warm_many / warm_one:.1f} times that among one")


if __name__ == "__main__":
    run_program(main)
