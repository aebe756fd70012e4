#!/usr/bin/env python3
"""From audio to eval scores at one sweep point, beside Kaldi's i-vector/PLDA recipe. Two cores each."""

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
        conf = conf_folder(
            Path(name) / "conf", sweep="--methods=vcsvm-weighted --corank=256 --xi=3", sets="--eval=eval", **LIKE_KALDI
        )
        seconds, memory = recipe(
            "--data", options.data, "--exp", Path(name) / "exp", "--conf", conf, "--nj", 2, "--stop-stage", 8
        )
    compare(
        f"audio to eval scores ({memory:.1f} GB)",
        lambda: seconds,
        lambda: float((options.kaldi / "seconds").read_text()),
        1,
    )


if __name__ == "__main__":
    run_program(main)
