#!/usr/bin/env python3
"""Whole commands beside those of commit ce39661, on the same input and with two cores each."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import _environment  # noqa: F401
from generated_data import many_supervectors, scored_trials, voxceleb_size
from measuring import compare, conf_folder, watch

from vcsvm.errors import run_program
from vcsvm.recipes import root

# As in a shell that has sourced no path.sh.
_PLAIN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VCSVM_", "ARROW_"))}
_PLAIN["PATH"] = os.environ["PATH"].replace(f"{root()}/utils/bin:{root()}/utils:", "")
_LARGE = "--methods=vcsvm-weighted --corank=256"


@dataclass
class Side:
    name: str
    home: Path  # Its checkout.
    folder: Path  # For its experiment and conf files.

    def call(self, program: str, *arguments: object) -> tuple[float, float]:
        """Seconds and GB."""
        return watch(self.home / program, *arguments, environment=_PLAIN | {"VCSVM_PYTHON": sys.executable})

    def run(self, data: Path, sweep: str, *options: object) -> tuple[float, float]:
        conf = conf_folder(self.folder / "conf", sweep=sweep)
        return self.call("run.sh", "--data", data, "--exp", self.folder / "exp", "--conf", conf, *options)


def sweep(data: Path, sides: list[Side]) -> None:
    """Two points, and then four others. The difference is free of what a run does only once."""
    many_supervectors(data, 40_000)
    for side in sides:
        side.run(data, f"{_LARGE} --xi=3,22", "--stop-stage", 6)
        two, _ = side.run(data, f"{_LARGE} --xi=3,22", "--stage", 7, "--stop-stage", 7)
        four, _ = side.run(data, f"{_LARGE} --xi=1,10,30,100", "--stage", 7, "--stop-stage", 7)
        print(f"{side.name}: two points {two:.0f} s, four {four:.0f} s, a further one {(four - two) / 2:.1f} s")
        shutil.rmtree(side.folder)


def memory(data: Path, sides: list[Side]) -> None:
    many_supervectors(data, 150_000)
    for side in sides:
        seconds, gigabytes = side.run(data, f"{_LARGE} --xi=3,22")
        print(f"{side.name}: {seconds:.0f} s, {gigabytes:.2f} GB")
        shutil.rmtree(side.folder)


def clone(_: Path, sides: list[Side]) -> None:
    def first_run(side: Side) -> float:
        subprocess.run(["git", "clone", "--quiet", side.home, side.folder], check=True, capture_output=True)
        seconds, _ = watch(side.folder / "run.sh", environment=_PLAIN)
        shutil.rmtree(side.folder)
        return seconds

    compare("a fresh clone", partial(first_run, sides[0]), partial(first_run, sides[1]), repeats=2)


def rerun(data: Path, sides: list[Side]) -> None:
    def seconds(side: Side) -> float:
        return side.run(data, "--methods=vcsvm-weighted --corank=64 --xi=3")[0]

    voxceleb_size(data, 150_000, 1.0)
    for side in sides:
        print(f"{side.name}: the first run takes {seconds(side):.0f} s")
    compare("nothing to do", partial(seconds, sides[0]), partial(seconds, sides[1]))


def metrics(data: Path, sides: list[Side]) -> None:
    data.mkdir()
    files = scored_trials(data, 5_000_000)
    for side in sides:
        runs = [side.call("utils/compute_metrics.py", *files) for _ in range(3)]
        print(f"{side.name}: {min(run[0] for run in runs):.1f} s, {max(run[1] for run in runs):.2f} GB")


def main() -> None:
    works = {work.__name__: work for work in (sweep, memory, clone, rerun, metrics)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=works)
    parser.add_argument("release", type=Path, help="a checkout of commit ce39661")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sides = [Side("ours", root(), folder / "ours"), Side("release", options.release.resolve(), folder / "release")]
        works[options.work](folder / "data", sides)


if __name__ == "__main__":
    run_program(main)
