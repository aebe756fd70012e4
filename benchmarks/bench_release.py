#!/usr/bin/env python3
"""Whole commands beside those of commit ce39661, on the same input and with two cores each."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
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
_INSTALLED = _PLAIN | {"VCSVM_PYTHON": sys.executable}
_LARGE = "--methods=vcsvm-weighted --corank=256"


@dataclass
class Side:
    name: str
    home: Path  # Its checkout.
    folder: Path  # For its experiment and conf files.

    def run_sh(self, data: Path, sweep: str, *options: object) -> list[object]:
        """The command, with its conf file written."""
        conf = conf_folder(self.folder / "conf", sweep=sweep)
        return [self.home / "run.sh", "--data", data, "--exp", self.folder / "exp", "--conf", conf, *options]


def seconds(command: list[object], environment: dict[str, str] = _INSTALLED) -> float:
    """Memory is not sampled meanwhile, as that would slow the command down."""
    started = time.perf_counter()
    subprocess.run([str(word) for word in command], env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def sweep(data: Path, sides: list[Side]) -> None:
    many_supervectors(data, 40_000)
    for side in sides:
        seconds(side.run_sh(data, f"{_LARGE} --xi=3", "--stop-stage", 6))
        for xi in ("3", "1,10,30,100"):
            command = side.run_sh(data, f"{_LARGE} --xi={xi}", "--stage", 7, "--stop-stage", 7)
            print(f"{side.name}: ξ {xi} in {seconds(command):.0f} s", flush=True)
        shutil.rmtree(side.folder)


def memory(data: Path, sides: list[Side]) -> None:
    many_supervectors(data, 150_000)
    for side in sides:
        took, gigabytes = watch(*side.run_sh(data, f"{_LARGE} --xi=3,22"), environment=_INSTALLED)
        print(f"{side.name}: {took:.0f} s, {gigabytes:.2f} GB", flush=True)
        shutil.rmtree(side.folder)


def clone(_: Path, sides: list[Side]) -> None:
    def first_run(side: Side) -> float:
        subprocess.run(["git", "clone", "--quiet", side.home, side.folder], check=True, capture_output=True)
        took = seconds([side.folder / "run.sh"], _PLAIN)
        shutil.rmtree(side.folder)
        return took

    compare("a fresh clone", partial(first_run, sides[0]), partial(first_run, sides[1]), repeats=1)


def rerun(data: Path, sides: list[Side]) -> None:
    voxceleb_size(data, 150_000, 1.0)
    ours, release = (partial(seconds, s.run_sh(data, "--methods=vcsvm-weighted --corank=64 --xi=3")) for s in sides)
    compare("the first run", ours, release, repeats=1)
    compare("nothing to do", ours, release)


def metrics(data: Path, sides: list[Side]) -> None:
    data.mkdir()
    files = scored_trials(data, 5_000_000)
    for side in sides:
        runs = [watch(side.home / "utils/compute_metrics.py", *files, environment=_INSTALLED) for _ in range(3)]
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
