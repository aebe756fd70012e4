#!/usr/bin/env python3
"""Copy part of a data directory. Options narrow it in the order shown; its trials are cut to match."""

import argparse
from collections import Counter
from pathlib import Path

import _environment  # noqa: F401
import numpy as np

from vcsvm.arrays import Array
from vcsvm.conf.options import positive
from vcsvm.data.datadir import DataDir
from vcsvm.data.split import shuffled
from vcsvm.data.tables import Tables, read_tables, restricted, utterances
from vcsvm.data.trial_set import TrialSet
from vcsvm.data.trial_source import trials_in
from vcsvm.data.writing import write_data_dir, write_some_trials
from vcsvm.errors import UserError, near_miss, run_program
from vcsvm.io.files import new_directory
from vcsvm.io.text import read_lines


def listed(path: Path, known: list[str]) -> list[str]:
    """Those of the known ids that are in the file's first column."""
    wanted = {line.split()[0] for _, line in read_lines(path)}
    if wanted.isdisjoint(known) and (cause := near_miss(sorted(wanted), known)):
        raise UserError(f"{path}: none of its ids is in the data; {cause}")
    return [name for name in known if name in wanted]


def choose(tables: Tables, options: argparse.Namespace) -> list[str]:
    keep = shuffled(utterances(tables)[0], options.seed)
    speaker = tables.get("utt2spk", {})
    if not speaker and (options.spk_list or options.gender or options.speakers or options.per_spk):
        raise UserError(f"{options.data}: has no utt2spk to choose speakers by")
    if options.utt_list:
        keep = listed(options.utt_list, keep)
    speakers = sorted({speaker[utterance] for utterance in keep}) if speaker else []
    if options.spk_list:
        speakers = listed(options.spk_list, speakers)
    if options.gender:
        speakers = [name for name in speakers if tables.get("spk2gender", {}).get(name) == options.gender]
    wanted = set(shuffled(speakers, options.seed)[: options.speakers])
    taken: Counter[str] = Counter()
    chosen = []
    for utterance in keep:
        if not speaker or speaker[utterance] in wanted:
            name = speaker.get(utterance, "")
            taken[name] += 1
            if taken[name] <= (options.per_spk or len(keep)):
                chosen.append(utterance)
    return chosen[: options.utts]


def kept_trials(trial_set: TrialSet, keep: set[str], everything: set[str], gender: str | None) -> Array:
    """Return a mask of the trials to keep. A model enrolled in another directory is kept with its speaker, or sex."""
    trials, data = trial_set.trials, trial_set.data
    if trial_set.enrol_data is data:
        models = [not keep.isdisjoint(utts) or everything.isdisjoint(utts) for utts in trial_set.enrolments]
    else:
        gone = set(map(data.person, everything)) - set(map(data.person, keep))
        models = [person not in gone for person in trial_set.model_people]
    tests = [test in keep or test not in everything for test in trials.tests]
    same_sex = trial_set.conditions.get({"f": "female", "m": "male"}.get(gender or "", "all"), True)
    return np.array(models)[trials.model] & np.array(tests)[trials.test] & same_sex


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utt-list", type=Path, metavar="FILE", help="keep the utterances in its first column")
    parser.add_argument("--spk-list", type=Path, metavar="FILE", help="keep the speakers in its first column")
    parser.add_argument("--gender", choices=("f", "m"), help="keep one sex, by spk2gender")
    parser.add_argument("--speakers", type=positive, metavar="N", help="keep N speakers")
    parser.add_argument("--per-spk", type=positive, metavar="N", help="keep N utterances of each speaker")
    parser.add_argument("--utts", type=positive, metavar="N", help="keep N utterances")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    options = parser.parse_args()
    tables = read_tables(options.data)
    keep = choose(tables, options)
    if not keep:
        raise UserError(f"no utterance of {options.data} is left")
    part = restricted(tables, keep)
    everything = set().union(*utterances(tables))
    with new_directory(options.output) as folder:
        write_data_dir(folder, part)
        if trials_in(options.data).exists():
            trial_set = TrialSet.in_directory(DataDir(options.data.resolve(), ""))
            trials = trial_set.trials
            kept = kept_trials(trial_set, set(keep), everything, options.gender)
            write_some_trials(folder / "trials", trials, kept)
            print(f"{options.output}: {kept.sum()} of {len(trials)} trials")
    print(f"{options.output}: {len(keep)} of {len(everything)} utterances")


if __name__ == "__main__":
    run_program(main)
