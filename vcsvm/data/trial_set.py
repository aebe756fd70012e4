"""A trial list, with the data of its models and its tests."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array, encode
from vcsvm.data.datadir import DataDir
from vcsvm.errors import Problems, UserError, first_few
from vcsvm.io.text import read_lines, read_table, word_set
from vcsvm.io.trials import Trials, read_trials, require_both_classes


def trials_in(folder: Path) -> Path:
    """Where a directory's own trial list is, or would be."""
    plain, zipped = folder / "trials", folder / "trials.gz"
    return zipped if zipped.exists() and not plain.exists() else plain


@dataclass
class TrialSet:
    name: str
    data: DataDir
    trials_file: Path
    enroll_dir: DataDir | None = None
    model2utt_file: Path | None = None
    condition_names: Sequence[str] = ()
    note: str = ""

    @classmethod
    def in_directory(cls, data: DataDir) -> "TrialSet":
        """The set that a directory holds under the default names."""
        enroll, models = data.path.with_name(data.path.name + "_enroll"), data.path / "model2utt"
        enroll_dir = DataDir(enroll, data.root) if os.path.lexists(enroll) else None
        return cls(data.name, data, trials_in(data.path), enroll_dir, models if os.path.lexists(models) else None)

    @cached_property
    def trials(self) -> Trials:
        trials = read_trials(self.trials_file, self.condition_names)
        require_both_classes(trials, self.trials_file)
        return trials

    @cached_property
    def _model2utt(self) -> dict[str, list[str]]:
        table = read_table(self.model2utt_file, word_set) if self.model2utt_file else {}
        return {model: utterances.split() for model, utterances in table.items()}

    @cached_property
    def enrol_data(self) -> DataDir:
        """Where the enrolment utterances are."""
        if self.enroll_dir is None:
            return self.data
        listed = {utt for utts in self._model2utt.values() for utt in utts}
        known = self.enroll_dir.utt2spk
        return self.data if listed and known and listed.isdisjoint(known) else self.enroll_dir

    @cached_property
    def enrolments(self) -> list[list[str]]:
        """The utterances of each of `trials.models`."""
        if self.model2utt_file:
            return [self._model2utt.get(model, []) for model in self.trials.models]
        by_speaker = defaultdict(list)
        for utterance, speaker in self.enroll_dir.utt2spk.items() if self.enroll_dir else ():
            by_speaker[speaker].append(utterance)
        return [by_speaker.get(model, [model]) for model in self.trials.models]

    def _unknown(self, what: str, ids: list[str], place: object) -> str:
        line = next((n for n, text in read_lines(self.trials_file) if ids[0] in text.split()), "")
        return (
            f"{self.trials_file}:{line}: {len(ids)} {what} no data in {place}: {first_few(ids)}; "
            "add the data, or remove those trials"
        )

    def check_ids(self, system: str) -> None:
        """Every model and every test must have data."""
        problems, enrolled, tests = Problems(), self.enrol_data.input_for(system), self.data.input_for(system)
        if lost := [test for test in self.trials.tests if test not in tests.entries]:
            problems.add(self._unknown("tests have", lost, tests.scp))
        models = list(zip(self.trials.models, self.enrolments, strict=True))
        if lost := [model for model, utts in models if not any(utt in enrolled.entries for utt in utts)]:
            place = self.model2utt_file or (self.enroll_dir.path if self.enroll_dir else enrolled.scp)
            problems.add(self._unknown("models have", lost, place))
        elif self.model2utt_file and (lost := [u for _, utts in models for u in utts if u not in enrolled.entries]):
            problems.add(f"{self.model2utt_file}: {len(lost)} utterances are not in {enrolled.scp}: {first_few(lost)}")
        problems.stop_if_any()

    @cached_property
    def model_people(self) -> list[str | None]:
        """Who each model is, where a table says so."""
        named = self.data.model2spk | self.enrol_data.model2spk
        models = zip(self.trials.models, self.enrolments, strict=True)
        return [named.get(model) or (self.enrol_data.person(utts[0]) if utts else None) for model, utts in models]

    @cached_property
    def test_people(self) -> list[str | None]:
        return [self.data.person(test) for test in self.trials.tests]

    def linked_people(self) -> tuple[Array, Array]:
        """A person's number for each model and each test. One label, or a target trial, makes two the same person."""
        from vcsvm.evaluation.bootstrap import linked_speakers  # Loads scipy, which jobs must not wait for.

        trials = self.trials
        # Without a label, a model and a test that are the same utterance are still the same person.
        names = [utts[0] if utts else model for model, utts in zip(trials.models, self.enrolments, strict=True)]
        known = zip([*self.model_people, *self.test_people], [*names, *trials.tests], strict=True)
        labels = [person or (utterance,) for person, utterance in known]
        label_links = np.stack([np.arange(len(labels)), len(labels) + encode(labels)])
        target_links = np.stack([trials.model, len(trials.models) + trials.test])[:, trials.target]
        people = linked_speakers(2 * len(labels), np.hstack([label_links, target_links]))
        return people[: len(trials.models)], people[len(trials.models) : len(labels)]

    @property
    def knows_people(self) -> bool:
        """Whether the labels name people: all are there, and the two sides of each target trial agree."""
        codes = encode([*self.model_people, *self.test_people])
        same = codes[self.trials.model] == codes[len(self.trials.models) + self.trials.test]
        return None not in (*self.model_people, *self.test_people) and bool(same[self.trials.target].all())

    def shared_with(self, background: DataDir, utterances: Sequence[str]) -> list[str]:
        """Those of `utterances` of `background` that are in these trials, or whose speakers are."""
        people = {*self.model_people, *self.test_people} - {None}
        used = {*self.trials.tests, *(utt for utts in self.enrolments for utt in utts)}
        return [utt for utt in utterances if utt in used or background.person(utt) in people]

    @cached_property
    def conditions(self) -> dict[str, Array]:
        """A mask of trials for each condition: all, the model's sex, and the list's further columns."""
        conditions = {"all": np.ones(len(self.trials), bool)}
        genders = self.data.spk2gender | self.enrol_data.spk2gender
        if genders:
            speakers = [self.enrol_data.utt2spk.get(utts[0]) if utts else None for utts in self.enrolments]
            names = zip(self.trials.models, speakers, self.model_people, strict=True)
            sex = np.array([next((genders[name] for name in known if name in genders), "?") for known in names])
            conditions |= {name: (sex == name[0])[self.trials.model] for name in ("female", "male")}
        if "all" in self.trials.conditions:
            raise UserError(f"{self.trials_file}: a condition cannot be called 'all'")
        return conditions | self.trials.conditions
