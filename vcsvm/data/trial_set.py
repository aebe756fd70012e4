"""A trial list, with the data of its models and its tests."""

from collections import ChainMap
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vcsvm.arrays import Array, components, encode
from vcsvm.data.datadir import DataDir, require_all
from vcsvm.data.trial_source import TrialSource
from vcsvm.errors import Problems, UserError, first_few, near_miss
from vcsvm.evaluation.bootstrap import SpeakerBootstrap
from vcsvm.io.text import read_lines, words_in
from vcsvm.io.trials import Columns, Trials, read_trials, require_both_classes


@dataclass
class TrialSet(TrialSource):
    def __post_init__(self) -> None:
        (self.enroll_dir or self.data).model_lists.append(lambda: self.trials.models)

    @cached_property
    def trials(self) -> Trials:
        if self.trials_file.is_dir():
            lists = first_few(sorted(path.name for path in self.trials_file.iterdir())) or "nothing"
            cure = f"name one list with --{self.name}.trials in sets.conf"
            raise UserError(f"{self.trials_file}: is a folder, which holds {lists}; {cure}")
        columns = Columns(self.columns, self._naming)
        trials = read_trials(self.trials_file, self.condition_names, columns, need_labels=False)
        if trials.labelled and self.needs_both_classes:
            require_both_classes(trials, self.trials_file)
        return trials

    @property
    def _naming(self) -> str:
        return self.columns_option or f"--{self.name}.columns in sets.conf"

    def require_labels(self, user: str) -> None:
        if not self.trials.labelled:
            raise UserError(f"{self.trials_file}: has no labels such as target and nontarget, which {user} needs")

    @cached_property
    def enrolments(self) -> list[list[str]]:
        """The utterances of each of `trials.models`."""
        if self.model2utt_file:
            return [self._model2utt.get(model, []) for model in self.trials.models]
        data = self.enroll_dir or self.data
        spk2utt = {model: data.spk2utt[model] for model in self.trials.models if model in data.spk2utt}
        if spk2utt and not self.enroll_dir:
            # An entry under a speaker's name is a mean vector. It is used in place of the speaker's utterances.
            for kind in data.scps:
                spk2utt = {model: utts for model, utts in spk2utt.items() if model not in data.required(kind).entries}
        return [spk2utt.get(model, [model]) for model in self.trials.models]

    @cached_property
    def sizes(self) -> Array:
        """(models,): the number of enrolment utterances that have data and are not silent."""
        data = self.enrol_data
        usable = data.required("vectors" if "vectors" in data.scps else "speech").entries.keys() - data.silent
        return np.array([len(usable.intersection(utterances)) for utterances in self.enrolments])

    @property
    def sides(self) -> list[tuple[DataDir, list[str]]]:
        """The utterances that the trials use, with their directories: the tests, then the enrolment."""
        enrolled = {utterance for utterances in self.enrolments for utterance in utterances}
        return [(self.data, self.trials.tests), (self.enrol_data, sorted(enrolled))]

    def _require(
        self, ids: list[str], have: Collection[str], lack: str, elsewhere: Mapping[str, Container[str]]
    ) -> None:
        """Raise if some `ids` are not in `have`. `elsewhere` maps advice to the ids for which it is right."""
        lost = [name for name in ids if name not in have]
        if not lost:
            return
        line = next((n for n, text in read_lines(self.trials_file) if lost[0] in words_in(text)), "")
        for advice, known in elsewhere.items():
            if 2 * sum(name in known for name in lost) > len(lost):
                cure = advice
                break
        else:
            cure = near_miss(lost, set(have).difference(ids))
        if not cure and len(lost) < len(ids):
            cure = "add the data, or remove those trials"
        elif not cure:
            cure = "check that the list is this set's"
        raise UserError(f"{self.trials_file}:{line}: {len(lost)} {lack}: {first_few(lost)}; {cure}")

    def check_ids(self, kind: str) -> None:
        """Every model and every test must have data. `kind` is what the systems read: speech or vectors."""
        problems = Problems()
        enrolled, tests = self.enrol_data.required(kind), self.data.required(kind)
        utterances = {*enrolled.entries, *enrolled.silent}
        testable = {*tests.entries, *tests.silent}
        trials = self.trials
        enrollable = {*utterances, *self.enrol_data.spk2utt}
        models = set(self._model2utt) if self.model2utt_file else enrollable

        def count_known(model_ids: list[str], test_ids: list[str]) -> int:
            return sum(name in models for name in model_ids) + sum(name in testable for name in test_ids)

        if count_known(trials.tests, trials.models) > count_known(trials.models, trials.tests):
            raise UserError(
                f"{self.trials_file}: its two columns of ids are swapped, as in '{trials.pair(0)}': the model comes "
                f"before the test. Swap them, or name them with {self._naming}"
            )
        with problems.noting():
            others: dict[str, Container[str]] = {
                f"they are in {enrolled.scp}, but tests must be in the set itself": enrolled.entries,
                "they are recordings, but a test is an utterance of segments": self.data.table("wav.scp", str),
                "they are speakers, but a test is one utterance": self.data.spk2utt,
            }
            self._require(trials.tests, testable, f"tests have no data in {tests.scp}", others)
        with problems.noting():
            place = self.model2utt_file or (self.enroll_dir.path if self.enroll_dir else enrolled.scp)
            others = {
                "the data has them, so enrol them in model2utt": {*enrollable, *tests.entries, *self.data.spk2utt}
            }
            self._require(trials.models, models, f"models have no data in {place}", others)
            if self.model2utt_file:
                require_all(self.sides[1][1], utterances, place, f"utterances are not in {enrolled.scp}", "add them")
            else:  # An scp kept elsewhere may lack some utterances of a speaker, but not all.
                firsts = [utts[0] for utts in self.enrolments if utterances.isdisjoint(utts)]
                require_all(firsts, utterances, enrolled.scp, "models have none of their utterances", "add them")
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

    @cached_property
    def labels_say(self) -> tuple[Array, Array]:
        """Return two masks of trials: the tables say that model and test are the same person, or different people.

        If no trial has the same label on both sides, the labels are not people but, say, NIST's model ids. Then both
        masks are all false.
        """
        trials = self.trials
        named = self.data.model2spk | self.enrol_data.model2spk
        people = []
        for name, utts in zip(trials.models, self.enrolments, strict=True):
            people.append(named.get(name) or (self.enrol_data.stated_person(utts[0]) if utts else None))
        codes = encode([None, *people, *map(self.data.stated_person, trials.tests)])[1:]  # 0 is an unknown person.
        model, test = codes[trials.model], codes[len(people) + trials.test]
        same = (model == test) & (model > 0)
        return same, (model != test) & (model > 0) & (test > 0) & same.any()

    def linked(self, links: Array) -> tuple[Array, Array]:
        """Return a group number for each model and for each test.

        Two are in one group if they have the same person, are copies by utt2uniq, or meet in a trial of the mask
        `links`.
        """
        trials = self.trials
        firsts = [utts[0] if utts else model for model, utts in zip(trials.models, self.enrolments, strict=True)]
        sides = (self.enrol_data, firsts), (self.data, trials.tests)
        sources = [(data, data.utt2uniq.get(utterance, utterance)) for data, names in sides for utterance in names]
        people = [person or n for n, person in enumerate([*self.model_people, *self.test_people])]
        # The nodes of the graph are the models and the tests, and after them their people and source recordings.
        label_links = np.stack([np.tile(np.arange(len(people)), 2), len(people) + encode([*people, *sources])])
        trial_links = np.stack([trials.model, len(firsts) + trials.test])[:, links]
        groups = components(3 * len(people), np.hstack([label_links, trial_links]))
        return groups[: len(firsts)], groups[len(firsts) : len(people)]

    def linked_people(self) -> tuple[Array, Array]:
        """Return a person's number for each model and each test. Wrong labels in an as-is list merge no people."""
        trials = self.trials
        same, different = self.labels_say
        links = trials.target & ~different
        models, tests = self.linked(links)
        if not (~trials.target & ~same & (models[trials.model] == tests[trials.test])).any():
            return models, tests
        # The list contradicts itself, so a test joins only the first of its models.
        first = np.flatnonzero(links)[np.unique(trials.test[links], return_index=True)[1]]
        return self.linked(np.isin(np.arange(len(trials)), first))

    def bootstrap(self, draws: int, mask: Array | slice = slice(None)) -> SpeakerBootstrap:
        """Return the bootstrap over the speakers of the trials in `mask`."""
        models, tests = self.linked_people()
        trials = self.trials
        return SpeakerBootstrap(models[trials.model][mask], tests[trials.test][mask], trials.target[mask], draws)

    @property
    def knows_people(self) -> bool:
        """Whether the labels name the people on both sides of every trial."""
        return bool(np.logical_or(*self.labels_say).all())

    def selection_mask(self, name: str) -> Array:
        """The trials of the condition that chooses the best points."""
        self.require_labels("a set that tunes and calibrates")
        if name not in self.conditions:
            raise UserError(f"sweep.conf: --select-condition={name} is not one of {', '.join(self.conditions)}")
        if len(set(self.trials.target[self.conditions[name]].tolist())) < 2:
            raise UserError(f"sweep.conf: --select-condition={name} lacks target or non-target trials in {self.name}")
        return self.conditions[name]

    @cached_property
    def conditions(self) -> Mapping[str, Array]:
        """A mask of trials for each condition: all, the model's sex, and the list's further columns."""
        conditions = {"all": np.ones(len(self.trials), bool)}
        genders = self.data.spk2gender | self.enrol_data.spk2gender
        if genders:
            speakers = [self.enrol_data.utt2spk.get(utts[0]) if utts else None for utts in self.enrolments]
            names = zip(self.trials.models, speakers, self.model_people, strict=True)
            sex = np.array([next((genders[name] for name in known if name in genders), "?") for known in names])
            conditions |= {name: (sex == name[0])[self.trials.model] for name in ("female", "male")}
        from_columns: Any = self.trials.conditions
        return ChainMap(from_columns, conditions)
