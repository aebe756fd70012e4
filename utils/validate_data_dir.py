#!/usr/bin/env python3
"""Check one data directory as stage 1 does, and report all its problems. Relative paths start here."""

import argparse
import os
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.conf.schema import Mfcc
from vcsvm.conf.settings import read_section
from vcsvm.data.contradictions import check_trials
from vcsvm.data.datadir import DataDir
from vcsvm.data.scan import scan
from vcsvm.data.trial_set import TrialSet
from vcsvm.data.trial_source import trials_in
from vcsvm.errors import Problems, run_program
from vcsvm.recipes import root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conf", type=Path, metavar="DIR", help="for the sample rate and channel in its mfcc.conf")
    parser.add_argument("data", type=Path, metavar="DATA")
    options, problems = parser.parse_args(), Problems()
    mfcc = read_section(Mfcc, [folder / "mfcc.conf" for folder in (root() / "conf", options.conf) if folder], problems)
    data = DataDir(Path(os.path.abspath(options.data)), os.getcwd())
    kinds = dict.fromkeys("vectors" if kind == "vectors" else "speech" for kind in data.scps)
    data.check_label_tables(problems)
    trial_set = TrialSet.in_directory(data) if trials_in(data.path).exists() else None
    for kind in kinds:
        with problems.noting():
            scan(data, data.required(kind), mfcc, problems)
        if trial_set:
            with problems.noting():
                trial_set.check_ids(kind)
                check_trials(trial_set, kind)
    problems.stop_if_any()
    count = len(data.required(next(iter(kinds))).entries)
    print(f"{options.data} is valid: {count} utterances, {len(set(data.utt2spk.values()))} speakers")


if __name__ == "__main__":
    run_program(main)
