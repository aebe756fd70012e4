#!/usr/bin/env python3
"""Whole commands beside release 0.1.0, with that release's settings on both sides. Two cores each."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

import _environment  # noqa: F401
from generated_data import scored_trials
from measuring import AS_RECORDED, LIKE_KALDI, compare, conf_folder

from vcsvm.conf.options import flag
from vcsvm.conf.schema import PAPERS_METHODS
from vcsvm.errors import run_program
from vcsvm.jobs.tasks import import_file
from vcsvm.recipes import root

SWEEP = f"--methods={','.join(PAPERS_METHODS)} --xi=0.3,1,3,10,22,100"


def seconds(home: Path, program: str, *arguments: object) -> float:
    """Of a program in this tree or the release's, started as from a shell that has sourced no path.sh."""
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VCSVM_ROOT")}
    if home == root() and "--data" in arguments:
        arguments = (*AS_RECORDED, *arguments)
    command, started = [str(word) for word in (home / program, *arguments)], time.perf_counter()
    subprocess.run(command, env=environment | {"VCSVM_PYTHON": sys.executable}, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def rerun(folder: Path, release: Path) -> None:
    conf = conf_folder(folder / "conf", sweep=SWEEP, **LIKE_KALDI)
    confs = {root(): conf, release: conf_folder(folder / "release_conf", sweep=SWEEP)}
    seconds(root(), "run.sh", "--recipe", root(), "--data", folder / "data", "--exp", folder / "0", "--stop-stage", 0)
    runs, xis = {}, {home: [SWEEP] for home in confs}
    for home, exp in zip(confs, (folder / "ours", folder / "release"), strict=True):
        seconds(home, "run.sh", "--data", folder / "data", "--exp", exp, "--conf", confs[home])
        runs[home] = partial(seconds, home, "run.sh", "--exp", exp, "--stage", 7)

    def one_more(home: Path) -> float:
        xis[home].append(str(30 + 10 * len(xis[home])))
        conf_folder(confs[home], sweep=",".join(xis[home]))
        return runs[home]()

    compare("one more ξ", partial(one_more, root()), partial(one_more, release))
    compare("nothing to do", runs[root()], runs[release])


def telephone(folder: Path, release: Path, data: Path) -> None:
    changed = import_file(root() / "utils/_kept_conf.py").CHANGED_IN_LIBRISPEECH
    files = {file.stem: file.read_text().split("\n") for file in (root() / "egs/librispeech/conf").glob("*.conf")}
    files = {name: [line for line in own if line.startswith("--")] for name, own in files.items()}
    for name, options in (
        *LIKE_KALDI.items(),
        *((Path(n).name, f"{flag(k)}={v[0]}") for n in changed for k, v in changed[n].items()),
    ):
        files.setdefault(name, []).append(options)
    del files["librispeech"]
    confs = conf_folder(folder / "conf", **{name: " ".join(own) for name, own in files.items()})
    numbers = count()

    def run(home: Path, conf: Path) -> float:
        return seconds(home, "run.sh", "--data", data, "--exp", folder / str(next(numbers)), "--conf", conf)

    compare("telephone", partial(run, root(), confs), partial(run, release, release / "egs/librispeech/conf"), 1)


def metrics(folder: Path, release: Path) -> None:
    files = scored_trials(folder, 3_000_000)
    ours, theirs = (partial(seconds, home, "utils/compute_metrics.py", *files) for home in (root(), release))
    compare("metrics", ours, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("rerun", "telephone", "metrics"))
    parser.add_argument("release", type=Path, help="a checkout of commit d9a3ef0")
    parser.add_argument("data", type=Path, nargs="?", help="telephone: that data of egs/librispeech")
    options = parser.parse_args()
    if (options.work == "telephone") != bool(options.data):
        parser.error("telephone needs the data, and the others take none")
    with tempfile.TemporaryDirectory() as name:
        globals()[options.work](Path(name), options.release.resolve(), *filter(None, [options.data]))


if __name__ == "__main__":
    run_program(main)
