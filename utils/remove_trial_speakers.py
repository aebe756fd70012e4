#!/usr/bin/env python3
"""Copy a training directory without the speakers and utterances that occur in the trials of other directories."""

import argparse
import os
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.data.contradictions import without_trial_speakers
from vcsvm.data.datadir import DataDir
from vcsvm.data.tables import read_tables, restricted, utterances
from vcsvm.data.trial_set import TrialSet
from vcsvm.data.writing import write_data_dir
from vcsvm.errors import UserError, first_few, run_program
from vcsvm.io.files import new_directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--trials", type=Path, action="append", metavar="FILE", help="each SET's list, if not SET/trials"
    )
    parser.add_argument("train", type=Path, metavar="TRAIN")
    parser.add_argument("sets", type=Path, nargs="+", metavar="SET", help="a directory with trials, such as dev")
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    options = parser.parse_args()
    if options.trials and len(options.trials) != len(options.sets):
        parser.error("give --trials once for each SET, or not at all")
    tables, train = read_tables(options.train), DataDir(options.train, os.getcwd())
    everything = utterances(tables)[0]
    sets = [TrialSet.in_directory(DataDir(Path(os.path.abspath(path)), os.getcwd())) for path in options.sets]
    for trial_set, path in zip(sets, options.trials or (), strict=False):
        trial_set.trials_file = path
    keep = without_trial_speakers(train, sets, everything)
    people = {train.person(utterance) or utterance for utterance in set(everything).difference(keep)}
    if not keep:
        raise UserError(
            f"every speaker of {options.train} is in the trials; utils/split_data_dir.py makes disjoint sets"
        )
    with new_directory(options.output) as folder:
        write_data_dir(folder, restricted(tables, keep))
    print(
        f"{options.output}: {len(keep)} of {len(everything)} utterances; {len(people)} speakers removed",
        first_few(sorted(people)),
    )


if __name__ == "__main__":
    run_program(main)
