#!/usr/bin/env python3
"""Our EER over Kaldi's on the same trials, with each side's system chosen on dev and a paired interval."""

import argparse
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.data.trial_set import TrialSet
from vcsvm.errors import run_program
from vcsvm.evaluation.bootstrap import interval
from vcsvm.evaluation.metrics import Roc
from vcsvm.io.trials import read_scores
from vcsvm.report.formats import Table, number, with_interval
from vcsvm.report.results import FUSION, Results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exp", type=Path, help="a finished experiment")
    parser.add_argument("kaldi", type=Path, nargs="+", help="what kaldi_ivector.sh made of its data, in any settings")
    options = parser.parse_args()
    results = Results.of_report(options.exp / "report")
    dev = results.sets[0]

    def eer(path: Path, trial_set: TrialSet) -> float:
        return Roc.of(read_scores(path, trial_set.trials), trial_set.trials.target).eer()

    chosen = min(
        (path for folder in options.kaldi for path in folder.glob("scores/dev.*")), key=lambda path: eer(path, dev)
    )
    ranked = [row.key for row in sorted(results.best(dev), key=lambda row: row.figures["eer"])]
    rows = []
    for key in dict.fromkeys([ranked[0], next(key for key in ranked if key.system != FUSION)]):
        for trial_set in results.sets[:2]:
            ours, path = next(row for row in results.on(trial_set) if row.key == key), chosen.with_stem(trial_set.name)
            theirs, draws = eer(path, trial_set), results.bootstrap(trial_set).eers(read_scores(path, trial_set.trials))
            ratio = with_interval(ours.figures["eer"] / theirs, *interval(ours.draws / draws))
            rows.append(
                [f"{key.system} {ours.label}", trial_set.name, number(ours.figures["eer"]), number(theirs), ratio]
            )
    print(f"Kaldi's best on dev: {chosen}")
    print(Table("", "", "", ["our system", "set", "our EER", "Kaldi's", "ratio"], rows, 2).markdown())


if __name__ == "__main__":
    run_program(main)
