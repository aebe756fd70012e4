#!/usr/bin/env python3
"""From audio to the i-vector/PLDA scores of dev and eval, beside Kaldi, with its sizes and passes. Two cores each."""

import argparse
import tempfile
from pathlib import Path

import _environment  # noqa: F401
from measuring import LIKE_KALDI, compare, conf_folder, recipe

from vcsvm.errors import run_program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the telephone data of egs/librispeech")
    parser.add_argument("kaldi", type=Path, help="what kaldi_ivector.sh made of it, on an otherwise idle machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        files = {"run": "--systems=ivector", "sweep": "--methods=plda", "sets": "--eval=eval"} | LIKE_KALDI
        files["ubm"] += " --init-frames=500000 --num-iters=4"
        conf = conf_folder(Path(name) / "conf", **files)
        seconds, memory = recipe(
            "--data", options.data, "--exp", Path(name) / "exp", "--conf", conf, "--nj", 2, "--stop-stage", 8
        )
    compare(
        f"audio to scores ({memory:.1f} GB)",
        lambda: seconds,
        lambda: float((options.kaldi / "seconds").read_text()),
        1,
    )


if __name__ == "__main__":
    run_program(main)
