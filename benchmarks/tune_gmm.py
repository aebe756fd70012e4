#!/usr/bin/env python3
"""Tune the GMM-UBM baseline on dev, one setting after another, on the UBM of an experiment. eval is never scored."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import _environment  # noqa: F401
from measuring import climb

from vcsvm.dirs.scores import ScoreDir
from vcsvm.errors import run_program
from vcsvm.evaluation.metrics import Roc
from vcsvm.recipes import root

START = {"score-norm": "t", "relevance-factor": 16, "top-gaussians": 5, "cohort-size": 200}
LADDERS: list[list[dict[str, object]]] = [
    [{"score-norm": norm} for norm in ("as", "zt")],
    [{"relevance-factor": factor} for factor in (8, 4, 2, 1)],
    [{"relevance-factor": factor} for factor in (32, 64, 128, 256)],
    [{"top-gaussians": count} for count in (10, 20)],
    [{"cohort-size": size} for size in (500, 1000)],
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data of one condition of egs/librispeech")
    parser.add_argument("exp", type=Path, help="its experiment, run to stage 3 at least")
    options = parser.parse_args()

    def eer(settings: dict[str, object]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            words = [f"--{name}={value}" for name, value in settings.items()] + [f"--cohort={options.exp}/vad/train"]
            places = options.exp / "ubm", options.exp / "vad/dev", options.data / "dev/trials", Path(folder, "dev")
            subprocess.run([root() / "steps/score_gmm.py", *words, *places], check=True, stdout=subprocess.DEVNULL)
            dev = ScoreDir(places[-1])
            return Roc.of(dev.scores(*dev.points), dev.trial_set.trials.target).eer()

    climb(eer, START, LADDERS)


if __name__ == "__main__":
    run_program(main)
