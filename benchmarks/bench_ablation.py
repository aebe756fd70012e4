#!/usr/bin/env python3
"""What each setting is worth on dev, for the system gsv. eval is never scored."""

import argparse
import shutil
import tempfile
from pathlib import Path

import _environment  # noqa: F401
import pandas as pd
from measuring import LIKE_KALDI, conf_folder, recipe

from vcsvm.errors import run_program
from vcsvm.recipes import root
from vcsvm.report.formats import Table, number

METHODS = ["none", "nap", "vcsvm-weighted", "cosine-vcsvm"]
COMMON = {
    "sets": "--eval=",
    "sweep": f"--methods={','.join(METHODS)} --corank=64,256 --xi=3,22",
    "svm": "--baseline-score-norm=as --cohort-size=0",
    "report": "--resamples=100",
}
RELEVANCE = {"map": "--relevance-factor=4"}
PAPER = "the papers' settings"
VARIANTS: dict[str, dict[str, str]] = {
    PAPER: {},
    "Kaldi's front end": {},
    "+ relevance factor 4": RELEVANCE,
    "that, without S-norm": RELEVANCE | {"svm": "--baseline-score-norm=none"},
    "that, with renorm": RELEVANCE | {"svm": COMMON["svm"] + " --renorm=true"},
    "that, with VAD threshold 3.5 and delta window 2": RELEVANCE
    | {"vad": "--vad-energy-threshold=3.5", "features": "--delta-window=2"},
    "that, with another UBM seed": RELEVANCE | {"ubm": "--seed=1"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data of one condition of egs/librispeech")
    data, rows = parser.parse_args().data, []
    with tempfile.TemporaryDirectory() as folder:
        for n, (name, files) in enumerate(VARIANTS.items()):
            own = {file: f"{LIKE_KALDI.get(file, '')} {options}" for file, options in (COMMON | files).items()}
            conf, exp = conf_folder(Path(folder) / f"conf{n}", **LIKE_KALDI | own), Path(folder) / "exp"
            if name == PAPER:
                shutil.copytree(root() / "conf" / "paper", conf, dirs_exist_ok=True)
            recipe("--data", data, "--exp", exp, "--conf", conf)
            eers = pd.read_csv(exp / "report" / "results.tsv", sep="\t").query("selected").set_index("method")["eer"]
            rows.append([name, *(number(eers[method]) for method in METHODS)])
    print(Table("", "", "", ["setting", *METHODS], rows, 1).markdown())


if __name__ == "__main__":
    run_program(main)
