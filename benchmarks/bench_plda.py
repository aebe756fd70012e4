#!/usr/bin/env python3
"""Our PLDA beside ivector-plda-scoring, both on Kaldi's own i-vectors."""

import argparse
import tempfile
from pathlib import Path

import _environment  # noqa: F401
from measuring import conf_folder, recipe

from vcsvm.errors import run_program
from vcsvm.evaluation.metrics import Roc
from vcsvm.io.trials import read_scored_trials

LDA_SIZES = (0, 50, 70, 90)


def eer(scores: Path, trial_list: Path) -> float:
    trials, values = read_scored_trials(scores, trial_list)
    return Roc.of(values, trials.target).eer()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data of one condition of egs/librispeech")
    parser.add_argument("kaldi", type=Path, help="what kaldi_ivector.sh made of it")
    options = parser.parse_args()
    scps = " ".join(f"--{name}.scp={options.kaldi.absolute()}/{name}.ivector.scp" for name in ("train", "dev"))
    sweep = f"--methods=plda --lda={','.join(map(str, LDA_SIZES))}"
    with tempfile.TemporaryDirectory() as folder:
        conf, exp = conf_folder(Path(folder) / "conf", sets=f"--eval= {scps}", sweep=sweep), Path(folder) / "exp"
        recipe("--data", options.data, "--exp", exp, "--conf", conf, "--stop-stage", 7)
        for lda in LDA_SIZES:
            files = exp / f"vectors/scores/dev/plda_lda{lda}/scores", options.kaldi / f"scores/dev.lda{lda}"
            ours, theirs = (eer(path, options.data / "dev/trials") for path in files)
            print(f"dev EER with LDA {lda}: ours {ours:.2f}, Kaldi's {theirs:.2f}, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    run_program(main)
