#!/usr/bin/env python3
"""Tune Kaldi's i-vectors on dev, one setting after another, and score eval with the best.

Kaldi has no score normalisation, so its i-vectors go to our `plda` and `cosine`, which bench_plda.py shows to be its.
Writes OUT/exp, a finished experiment. A run that was interrupted goes on where it stopped.
"""

import argparse
import os
import subprocess
from pathlib import Path

import _environment  # noqa: F401
from measuring import climb, conf_folder, recipe

from vcsvm.dirs.scores import ScoreDir
from vcsvm.errors import run_program
from vcsvm.evaluation.metrics import Roc

START = {"num_gauss": 128, "ivector_dim": 100, "posterior_scale": 1.0}
START |= {"cmn_window": 300, "vad_threshold": 5.5, "delta_window": 3}
LADDERS = ["num_gauss=64/32", "num_gauss=256/512", "ivector_dim=200/400", "ivector_dim=50"]
LADDERS += ["posterior_scale=0.3/0.1/0.03", "cmn_window=100000", "vad_threshold=3.5,delta_window=2"]
BACK_ENDS = {"sweep": "--methods=cosine,plda --lda=0,50,70,90", "svm": "--score-norm=none,s,as --cohort-size=0"}


def score(data: Path, out: Path, settings: dict[str, float], last_stage: int) -> float:
    """The lowest dev EER of these i-vectors."""
    folder = out / "-".join(f"{value:g}" for value in settings.values())
    if not (folder / "scores" / "eval.lda90").exists():
        environment = os.environ | {name: f"{value:g}" for name, value in settings.items()}
        script = Path(__file__).with_name("kaldi_ivector.sh")
        subprocess.run([script, data, folder, out / "work"], env=environment, check=True)
    scps = " ".join(f"--{name}.scp={folder}/{name}.ivector.scp" for name in ("train", "dev", "eval"))
    conf = conf_folder(out / "conf", sets=f"--eval=eval {scps}", **BACK_ENDS)
    recipe("--data", data, "--exp", out / "exp", "--conf", conf, "--stop-stage", last_stage)
    dev = ScoreDir(out / "exp" / "vectors" / "scores" / "dev")
    return min(Roc.of(dev.scores(point), dev.trial_set.trials.target).eer() for point in dev.points)


def ladder(text: str) -> list[dict[str, float]]:
    lists = dict(part.split("=") for part in text.split(","))
    if lists.keys() - START:
        raise ValueError
    rungs = zip(*(map(float, values.split("/")) for values in lists.values()), strict=True)
    return [dict(zip(lists, rung, strict=True)) for rung in rungs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data of one condition of egs/librispeech")
    parser.add_argument("out", type=Path)
    about = f"what to try, in this order (default: {' '.join(LADDERS)})"
    parser.add_argument("ladders", type=ladder, nargs="*", default=[*map(ladder, LADDERS)], help=about)
    options = parser.parse_args()
    data, out = options.data.absolute(), options.out.absolute()
    score(data, out, climb(lambda settings: score(data, out, settings, 7), START, options.ladders), 9)


if __name__ == "__main__":
    run_program(main)
