#!/usr/bin/env python3
"""Split a data directory into speaker-disjoint train, dev and eval, ready for run.sh --data OUTPUT.

Without --trials, cross-session trials are made. With it, the people of that list are dealt to dev
and eval, trials between the two halves are dropped, and everyone else becomes train.
DATA may also be a tree of audio files, as make_data_dir.py takes it.
"""

import argparse
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import _environment  # noqa: F401
import numpy as np

from vcsvm.conf.options import positive
from vcsvm.data.audio_tree import tables_of_tree
from vcsvm.data.contradictions import without_trial_speakers
from vcsvm.data.datadir import DataDir
from vcsvm.data.split import cross_session_trials, merged, sessions_of, shuffled, with_two_sessions
from vcsvm.data.tables import Tables, read_tables, restricted, utterances
from vcsvm.data.trial_set import TrialSet
from vcsvm.data.writing import write_data_dir, write_some_trials, write_trials
from vcsvm.errors import UserError, run_program
from vcsvm.io.files import new_directory

_FEWEST_HELD_OUT = 4  # Speakers: two each for dev and eval.


def write_set(path: Path, tables: Tables, keep: list[str]) -> None:
    write_data_dir(path, restricted(tables, keep))
    print(f"{path.name}: {len(keep)} utterances")


def check_classes(name: str, targets: int, total: int) -> None:
    if not 0 < targets < total:
        raise UserError(
            f"{name} would have {targets} target and {total - targets} non-target trials; try another --seed"
        )
    print(f"{name}: {targets} target and {total - targets} non-target trials")


def check_enough_speakers(place: Path, size: int, candidates: int, total: int) -> None:
    """dev and eval each take `size` of the `candidates`, who have two sessions, and train needs two speakers."""
    most = min(candidates, total - 2) // 2
    if size <= most:
        return
    if 2 * most >= _FEWEST_HELD_OUT:
        cure = f"give --test-share {most / total:.3g}, or add data"
    elif total < _FEWEST_HELD_OUT + 2:
        cure = "add speakers"
    else:
        cure = "add a second recording of some speakers, or cut long ones into pieces with a `segments` file"
    raise UserError(
        f"{place}: dev and eval need {2 * size} speakers with two sessions and train two more, but there are "
        f"{candidates} among {total}; {cure}"
    )


def split_speakers(data: DataDir, tables: Tables, options: argparse.Namespace, folder: Path) -> None:
    if "utt2spk" not in tables:
        raise UserError(f"{data.path}: has no utt2spk, so it can be split only along --trials")
    people = merged({utterance: data.person(utterance) or "" for utterance in utterances(tables)[0]}, data.utt2uniq)
    tables = {name: table for name, table in tables.items() if name != "model2utt"}
    sessions = sessions_of(tables, list(people))
    if len(set(sessions.values())) == len(sessions):
        print("each utterance is taken for a session of its own; if some share one, say so in utt2session")
    elif len(with_two_sessions(people, sessions)) < _FEWEST_HELD_OUT:
        print(
            "hardly anybody has two sessions, so target trials lie within one. Their error rates will be far too low, "
            "and the report will say so; a second session for some speakers would give a real test"
        )
        sessions = merged({utterance: utterance for utterance in people}, data.utt2uniq)
    candidates = shuffled(with_two_sessions(people, sessions), options.seed)
    total = len(set(people.values()))
    genders = {people[u]: sex for u in people if (sex := data.spk2gender.get(data.utt2spk[u]))}
    candidates.sort(key=lambda person: genders.get(person, ""))
    size = max(2, round(options.test_share * total))
    check_enough_speakers(options.data, size, len(candidates), total)
    # Evenly through the list, so that both sets get their share of each sex.
    held_out = [candidates[n * len(candidates) // (2 * size)] for n in range(2 * size)]
    for name, set_people in (("dev", set(held_out[::2])), ("eval", set(held_out[1::2]))):
        part = {utterance: person for utterance, person in people.items() if person in set_people}
        renamed = {data.utt2spk[u]: person for u, person in part.items() if person != data.utt2spk[u]}
        write_set(folder / name, tables | {"model2spk": renamed}, list(part))
        originals = {data.utt2uniq.get(u, u): u for u in reversed(part)}.values()  # Copies stay out of the trials.
        spoken_by = {utterance: part[utterance] for utterance in originals}
        sizes = options.models_per_speaker, options.trials_per_model, options.seed
        trials = cross_session_trials(spoken_by, sessions, genders, *sizes)
        if all(target for _, _, target in trials) and genders:
            print(f"{name} has no two speakers of one sex, so its non-target trials join both sexes")
            trials = cross_session_trials(spoken_by, sessions, {}, *sizes)
        check_classes(name, sum(target for _, _, target in trials), len(trials))
        write_trials(folder / name / "trials", trials)
    rest = set(people.values()).difference(held_out)
    write_set(folder / "train", tables, [utterance for utterance, person in people.items() if person in rest])


def split_trials(data: DataDir, tables: Tables, options: argparse.Namespace, folder: Path) -> None:
    trial_set = TrialSet.in_directory(data)
    trial_set.trials_file = options.trials
    trial_set.require_labels("a split")
    trials = trial_set.trials
    model_person, test_person = trial_set.linked_people()
    people = shuffled(np.unique(model_person).tolist(), options.seed)
    people += shuffled(np.setdiff1d(test_person, model_person).tolist(), options.seed)
    sessions = sessions_of(tables, [*trials.tests, *(utt for utts in trial_set.enrolments for utt in utts)])
    enrolled = [{sessions[utterance] for utterance in utts} for utts in trial_set.enrolments]
    pairs = zip(trials.model.tolist(), trials.test.tolist(), strict=True)
    same_session = trials.target & np.array([sessions[trials.tests[t]] in enrolled[m] for m, t in pairs])
    if same_session.sum() == trials.target.sum():
        print("every target trial lies within one session. They are kept, but their error rates will be far too low")
        same_session[:] = False
    dropped = len(trials)
    for name, set_people in (("dev", people[::2]), ("eval", people[1::2])):
        both_in_set = np.isin(model_person, set_people)[trials.model] & np.isin(test_person, set_people)[trials.test]
        keep = both_in_set & ~same_session
        check_classes(name, trials.target[keep].sum(), keep.sum())
        enrolment = {utt for model in np.unique(trials.model[keep]) for utt in trial_set.enrolments[model]}
        used = {trials.tests[test] for test in np.unique(trials.test[keep])}
        if trial_set.enrol_data is not data:
            write_set(folder / f"{name}_enroll", read_tables(trial_set.enrol_data.path), sorted(enrolment))
        write_set(folder / name, tables, sorted(used | enrolment if trial_set.enrol_data is data else used))
        write_some_trials(folder / name / "trials", trials, keep)
        dropped -= keep.sum()
    print(f"{dropped} trials are dropped: {same_session.sum()} within one session, the rest between dev and eval")
    everything = utterances(tables)[0]
    if "utt2spk" in tables and (rest := without_trial_speakers(data, [trial_set], everything)):
        write_set(folder / "train", tables, sorted(rest))
    else:
        print("no labelled speaker is left for train; name another directory in sets.conf, or put one beside these")


def is_tree(folder: Path) -> bool:
    return folder.is_dir() and not any(any(folder.glob(name)) for name in ("*.scp*", "*.ark", "utt2spk", "spk2utt"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=Path, metavar="FILE", help="split this list, and make no trials")
    parser.add_argument(
        "--test-share", type=float, default=0.2, metavar="X", help="of speakers, for each of dev and eval (%(default)s)"
    )
    parser.add_argument("--models-per-speaker", type=positive, default=4, metavar="N", help="at most (%(default)s)")
    parser.add_argument(
        "--trials-per-model", type=positive, default=300, metavar="N", help="of each class, at most (%(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    options = parser.parse_args()
    if not 0 < options.test_share < 0.5:
        parser.error("--test-share must lie between 0 and 0.5")
    with ExitStack() as stack:
        place = Path(os.path.abspath(options.data))
        if is_tree(place):
            place = Path(stack.enter_context(TemporaryDirectory()), place.name)
            write_data_dir(place, tables_of_tree(options.data))
        data, tables = DataDir(place, os.getcwd()), read_tables(place)
        if partial := utterances(tables)[1]:
            raise UserError(
                f"{options.data}: {len(partial)} utterances are missing from some table; run utils/fix_data_dir.py"
            )
        with new_directory(options.output) as folder:
            if options.trials:
                split_trials(data, tables, options, folder)
            else:
                split_speakers(data, tables, options, folder)


if __name__ == "__main__":
    run_program(main)
