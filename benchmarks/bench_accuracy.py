#!/usr/bin/env python3
"""Our EER over Kaldi's on the same trials, with each side's system chosen on dev and a paired interval."""

import argparse
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.errors import UserError, run_program
from vcsvm.evaluation.bootstrap import interval
from vcsvm.report.formats import Table, number, with_interval
from vcsvm.report.results import FUSION, Results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exp", type=Path, help="a finished experiment")
    parser.add_argument("kaldi", type=Path, help="what tune_kaldi.py made of its data")
    options, rows = parser.parse_args(), []
    ours, kaldi = (Results.of_report(exp / "report") for exp in (options.exp, options.kaldi / "exp"))
    for key in dict.fromkeys([ours.winners[0], next(key for key in ours.winners if key.system != FUSION)]):
        for own, other in zip(ours.sets[:2], kaldi.sets, strict=True):
            if (
                ours.dirs[next(iter(ours.dirs))][own.name].index["pairs"]
                != kaldi.dirs["vectors"][other.name].index["pairs"]
            ):
                raise UserError(f"the two experiments differ in the trials of {own.name}")
            eer = next(row.eer for row in ours.on(own) if row.key == key)
            theirs = ours.bootstrap(own).estimate(kaldi.best(other)[0].scores)
            ratio = with_interval(eer.value / theirs.value, *interval(eer.draws / theirs.draws))
            rows.append([f"{key.system} {key.label}", own.name, number(eer.value), number(theirs.value), ratio])
    print(f"Kaldi's best on dev: {kaldi.winners[0].label}")
    print(Table("", "", "", ["our system", "set", "our EER", "Kaldi's", "ratio"], rows, 2).markdown())


if __name__ == "__main__":
    run_program(main)
