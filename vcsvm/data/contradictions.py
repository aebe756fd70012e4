"""Trials that the data contradicts, and sets that overlap. Either would flatter or wreck the results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.data.copies import Recordings, copies
from vcsvm.data.datadir import DataDir
from vcsvm.data.scan import scan_arks
from vcsvm.data.split import merged
from vcsvm.data.trial_set import TrialSet
from vcsvm.errors import Problems, UserError, first_few


class Contradiction(NamedTuple):
    trials: Array  # (trials,): true for those that are contradicted.
    what: str
    cure: str


def _enrolment_tested(trial_set: TrialSet, kind: str) -> Array:
    """Return a mask of the trials whose test is an enrolment utterance of the model, or a copy of one."""
    trials, data, enrol = trial_set.trials, trial_set.data, trial_set.enrol_data
    models_of = defaultdict(list)
    for number, utterances in enumerate(trial_set.enrolments):
        for utterance in utterances:
            models_of[utterance].append(number)
    # Within one directory, equal values under two entries are duplicates, which the back end can bear.
    by_value = data is not enrol
    tests = Recordings(data, data.required(kind), by_value)
    enrolled = Recordings(enrol, enrol.required(kind), by_value)
    copies_of = copies(tests, trials.tests, enrolled, models_of)
    pairs = []
    for number, test in enumerate(trials.tests):
        same_recording = set(copies_of.get(test, ()))
        if data is enrol:
            same_recording.add(test)
        for utterance in same_recording:
            for model in models_of.get(utterance, ()):
                pairs.append(model * len(trials.tests) + number)
    return np.isin(trials.pair_codes, pairs)


def contradictions(trial_set: TrialSet, kind: str) -> list[Contradiction]:
    """`kind` is the input that the systems read: speech or vectors."""
    trials = trial_set.trials
    same, different = trial_set.labels_say
    enrolment_tested = _enrolment_tested(trial_set, kind)
    people = [set(map(trial_set.enrol_data.stated_person, utts)) - {None} for utts in trial_set.enrolments]
    mixed = np.array([len(names) > 1 for names in people])[trials.model] & same.any()
    apart = f"remove them, or enrol the models without their tests, in model2utt or {trial_set.name}_enroll"
    mend = "mend the labels, or utt2spk; if that holds no people, name them in model2spk"
    enrolment = Contradiction(enrolment_tested, "test a model on its own enrolment", apart)
    of_labels = [
        Contradiction(same & ~trials.target & trials.labelled, "are non-targets but join one speaker of utt2spk", mend),
        Contradiction(different & trials.target, "are targets but join two speakers of utt2spk", mend),
        Contradiction(mixed, "have a model that is enrolled from several speakers", "mend model2utt, or utt2spk"),
    ]
    if trials.labelled and not any(contradiction.trials.any() for contradiction in of_labels):
        models, tests = trial_set.linked(trials.target)
        joined = ~trials.target & (models[trials.model] == tests[trials.test])
        of_labels.append(
            Contradiction(joined, "are non-targets, yet target trials link their two sides", "mend the labels")
        )
    return [contradiction for contradiction in [enrolment, *of_labels] if contradiction.trials.any()]


def check_trials(trial_set: TrialSet, kind: str) -> None:
    def message(trials: Array, what: str, cure: str) -> str:
        return (
            f"{trial_set.trials_file}: {trials.sum()} trials {what}, the first being "
            f"{trial_set.trials.pair(int(trials.argmax()))}; {cure}. {_as_is_advice(trial_set)}"
        )

    if not trial_set.as_is and (contradicted := contradictions(trial_set, kind)):
        raise UserError(*(message(*contradiction) for contradiction in contradicted))


def _as_is_advice(trial_set: TrialSet) -> str:
    return f"--{trial_set.name}.as-is=true in sets.conf keeps an official list as it is"


def _copies_in_trials(data: DataDir, utterances: list[str], trial_set: TrialSet, kind: str) -> dict[str, list[str]]:
    recordings = Recordings(data, data.required(kind))
    copies_of: dict[str, list[str]] = {}
    for side, used in trial_set.sides:
        copies_of |= copies(recordings, utterances, Recordings(side, side.required(kind)), used)
    return copies_of


def named_in_trials(trial_set: TrialSet, background: Mapping[str, str | None]) -> dict[str, str]:
    """Return the background utterances that are in the trials, or whose speaker is.

    `background` maps each utterance to its speaker. So does the result, but to the utterance if that is unknown.
    """
    people = {*trial_set.model_people, *trial_set.test_people} - {None}
    used = {utterance for _, side in trial_set.sides for utterance in side}
    return {u: person or u for u, person in background.items() if u in used or person in people}


def shared_with(trial_set: TrialSet, background: DataDir, kind: str | None) -> dict[str, str]:
    """The utterances of `background` that are in the trials, or whose speakers are, each with a name for messages."""
    utterances = list(background.required(kind).entries if kind else background.utt2spk)
    same = _copies_in_trials(background, utterances, trial_set, kind) if kind else {}
    named = named_in_trials(trial_set, {utterance: background.person(utterance) for utterance in utterances})
    return {utterance: f"{utterance} (as {others[0]})" for utterance, others in same.items()} | named


def without_trial_speakers(data: DataDir, trial_sets: Sequence[TrialSet], utterances: Sequence[str]) -> list[str]:
    """Return `utterances` without the speakers that stage 1 would find in the trials, also through a copy."""
    shared: set[str] = set()
    for trial_set in trial_sets:
        shared.update(shared_with(trial_set, data, None))
        for kind in ("speech", "vectors"):
            with suppress(UserError):  # Labels alone must do for an input that is not there.
                for table in [directory.required(kind) for directory in (data, trial_set.data, trial_set.enrol_data)]:
                    if table.kind != "audio" and not table.values:
                        scan_arks(table, Problems())
                shared.update(shared_with(trial_set, data, kind))
    people = merged({utterance: data.person(utterance) or utterance for utterance in utterances}, data.utt2uniq)
    gone = {people[utterance] for utterance in shared if utterance in people}
    return [utterance for utterance in utterances if people[utterance] not in gone]


def refuse_overlap(trial_set: TrialSet, background: Path, shared: Mapping[str, str]) -> None:
    if shared:
        raise UserError(
            f"{background}: {len(shared)} of its utterances, or their speakers, are also in the trials of "
            f"{trial_set.name}: {first_few(dict.fromkeys(shared.values()))}; "
            "utils/remove_trial_speakers.py removes them"
        )


def repeats_of_dev(trial_set: TrialSet, dev: TrialSet, kind: str) -> str:
    """Return a message if most of an eval set repeats dev, else "". They may share a directory if the trials differ."""
    trials, dev_trials = trial_set.trials, dev.trials
    if trial_set.data is not dev.data:
        count = len(_copies_in_trials(trial_set.data, trials.tests, dev, kind))
        if 2 * count > len(trials.tests):
            return f"{count} of its {len(trials.tests)} tests are recordings of {dev.name}"
        return ""
    models = {tuple(utterances): n for n, utterances in enumerate(dev.enrolments)}
    tests = {test: n for n, test in enumerate(dev_trials.tests)}
    # For each trial, dev's numbers of its model and its test. -1 if dev has no such model or test.
    model = np.array([models.get(tuple(utterances), -1) for utterances in trial_set.enrolments])[trials.model]
    test = np.array([tests.get(name, -1) for name in trials.tests])[trials.test]
    count = int(((test >= 0) & np.isin(model * len(tests) + test, dev_trials.pair_codes)).sum())
    if 2 * count > len(trials):
        return f"{count} of its {len(trials)} trials are trials of {dev.name}"
    return ""


def check_independent(trial_set: TrialSet, dev: TrialSet, kind: str) -> None:
    if not trial_set.as_is and (how := repeats_of_dev(trial_set, dev, kind)):
        raise UserError(
            f"{trial_set.name} is no test of what {dev.name} tunes: {how}. Give it other speakers "
            f"(utils/split_data_dir.py --trials), or set --eval= in sets.conf. {_as_is_advice(trial_set)}"
        )
