#!/usr/bin/env python3
"""Time each tool and API call of the manual on simulated embeddings. Run it at two sizes to see what grows badly."""

import argparse
import os
import shlex
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import _environment  # noqa: F401
import numpy as np
from generated_data import scored_trials, voxceleb_size
from measuring import watch

import vcsvm
from vcsvm.data.datadir import DataDir
from vcsvm.errors import run_program
from vcsvm.io.ark import read_matrix
from vcsvm.io.files import write_lines
from vcsvm.recipes import root

_RUN = "run.sh --data data --set sweep.methods=nap,plda --set sweep.corank=64"
COMMANDS = f"""
utils/validate_data_dir.py data/train
utils/import_vectors.py --ids ids vectors.npy imported
utils/fix_data_dir.py imported
utils/subset_data_dir.py --per-spk 10 data/train subset
utils/split_data_dir.py data/train split
utils/combine_data_dirs.py split/train split/dev combined
utils/remove_trial_speakers.py data/train data/dev removed
{_RUN} --exp exp
run.sh --exp exp
run.sh --exp other --reuse exp --set svm.c=1
utils/compare_experiments.py exp other compared
utils/bin/vcsvm export --method nap exp system
utils/bin/vcsvm score system data/dev data/dev/trials llrs
utils/bin/vcsvm enrol system speakers ann one.npy
utils/bin/vcsvm verify system speakers ann one.npy
utils/bin/vcsvm identify system speakers one.npy
utils/compute_metrics.py scores trials
utils/calibrate_scores.py --dev scores --trials trials calibrated
utils/plot_det.py --curve one scores trials det.png
"""


def timed[T](name: str, call: Callable[[], T]) -> T:
    started, result = time.perf_counter(), call()
    print(f"{time.perf_counter() - started:7.2f} s           {name}", flush=True)
    return result


def api(vectors: np.ndarray, speakers: list[str], trials: int) -> None:
    backend = timed("Backend().fit", lambda: vcsvm.Backend().fit(vectors[1000:], speakers[1000:]))
    models = timed("enrol 200", lambda: backend.enrol(vectors[:1000:5]))
    timed("score them on all", lambda: backend.score(models, vectors))
    timed("transform all", lambda: backend.transform(vectors))
    timed("save", lambda: backend.save("backend.npz"))
    timed("load", lambda: vcsvm.Backend.load("backend.npz"))
    target = np.arange(trials) % 20 == 0
    scores = np.random.default_rng(0).normal(3 * target)
    metrics = vcsvm.eer, vcsvm.min_dcf, vcsvm.act_dcf, vcsvm.cllr, vcsvm.min_cllr, vcsvm.det_curve
    timed("all six metrics", lambda: [metric(scores, target) for metric in metrics])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of 150,000 utterances and 3,000,000 scores")
    share = parser.parse_args().share
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        voxceleb_size(Path(folder, "data"), round(150_000 * share), max(share, 0.1))
        scored_trials(Path(), trials := round(3_000_000 * share))
        train = DataDir(Path("data/train"), folder)
        np.save("vectors.npy", vectors := read_matrix(train.vectors.entries, list(train.utt2spk), folder))
        np.save("one.npy", vectors[0])
        write_lines(Path("ids"), map(" ".join, train.utt2spk.items()))
        for line in COMMANDS.strip().splitlines():
            program, *arguments = shlex.split(line)
            seconds, memory = watch(root() / program, *arguments)
            print(f"{seconds:7.2f} s {memory:5.2f} GB  {line}", flush=True)
        api(vectors, list(train.utt2spk.values()), trials)


if __name__ == "__main__":
    run_program(main)
