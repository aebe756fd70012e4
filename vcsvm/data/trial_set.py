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
        speakers = {model: data.spk2utt[model] for model in self.trials.models if model in data.spk2utt}
        for kind in data.scps if speakers and not self.enroll_dir else ():  # There, a mean vector goes first.
            speakers = {model: own for model, own in speakers.items() if model not in data.required(kind).entries}
        return [speakers.get(model, [model]) for model in self.trials.models]

    @cached_property
    def sizes(self) -> Array:
        """How many utterances each model has that have data, and speech."""
        data = self.enrol_data
        usable = data.required("vectors" if "vectors" in data.scps else "speech").entries.keys() - data.silent
        return np.array([len(usable.intersection(own)) for own in self.enrolments])

    @property
    def sides(self) -> list[tuple[DataDir, list[str]]]:
        """The utterances that the trials use, with their directories: the tests, then the enrolment."""
        return [(self.data, self.trials.tests), (self.enrol_data, sorted({u for own in self.enrolments for u in own}))]

    def _require(
        self, ids: list[str], have: Collection[str], lack: str, elsewhere: Mapping[str, Container[str]]
    ) -> None:
        """`elsewhere` has the ids that other places know, under the advice for ids that are there."""
        if lost := [name for name in ids if name not in have]:
            line = next((n for n, text in read_lines(self.trials_file) if lost[0] in words_in(text)), "")
            cures = (cure for cure, known in elsewhere.items() if 2 * sum(name in known for name in lost) > len(lost))
            cure = (
                "add the data, or remove those trials" if len(lost) < len(ids) else "check that the list is this set's"
            )
            cure = next(cures, "") or near_miss(lost, set(have).difference(ids)) or cure
            raise UserError(f"{self.trials_file}:{line}: {len(lost)} {lack}: {first_few(lost)}; {cure}")

    def check_ids(self, kind: str) -> None:
        """Every model and every test must have data. `kind` is what the systems read: speech or vectors."""
        problems, enrolled, tests = Problems(), self.enrol_data.required(kind), self.data.required(kind)
        utterances, testable = ({*table.entries, *table.silent} for table in (enrolled, tests))
        trials, enrollable = self.trials, {*utterances, *self.enrol_data.spk2utt}
        models = set(self._model2utt) if self.model2utt_file else enrollable

        def found(model_ids: list[str], test_ids: list[str]) -> int:
            return sum(name in models for name in model_ids) + sum(name in testable for name in test_ids)

        if found(trials.tests, trials.models) > found(trials.models, trials.tests):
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
                firsts = [own[0] for own in self.enrolments if utterances.isdisjoint(own)]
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
        """Masks of the trials whose two sides the tables give to one person, and to two.

        If no trial has one label on both sides, the labels are no people, but NIST's model ids or the like.
        """
        trials, named = self.trials, self.data.model2spk | self.enrol_data.model2spk
        models = zip(trials.models, self.enrolments, strict=True)
        people = [named.get(model) or (self.enrol_data.stated_person(own[0]) if own else None) for model, own in models]
        codes = encode([None, *people, *map(self.data.stated_person, trials.tests)])[1:]
        model, test = codes[trials.model], codes[len(people) + trials.test]
        same = (model == test) & (model > 0)
        return same, (model != test) & (model > 0) & (test > 0) & same.any()

    def linked(self, links: Array) -> tuple[Array, Array]:
        """A number for each model and each test, shared by those that a label, utt2uniq or a trial in `links` joins."""
        trials = self.trials
        firsts = [own[0] if own else model for model, own in zip(trials.models, self.enrolments, strict=True)]
        sides = (self.enrol_data, firsts), (self.data, trials.tests)
        sources = [(data, data.utt2uniq.get(utterance, utterance)) for data, names in sides for utterance in names]
        people = [person or n for n, person in enumerate([*self.model_people, *self.test_people])]
        label_links = np.stack([np.tile(np.arange(len(people)), 2), len(people) + encode([*people, *sources])])
        trial_links = np.stack([trials.model, len(firsts) + trials.test])[:, links]
        groups = components(3 * len(people), np.hstack([label_links, trial_links]))
        return groups[: len(firsts)], groups[len(firsts) : len(people)]

    def linked_people(self) -> tuple[Array, Array]:
        """A person's number for each model and each test. Wrong labels in a list that is kept as it is merge nobody."""
        trials, (same, different) = self.trials, self.labels_say
        links = trials.target & ~different
        models, tests = self.linked(links)
        if not (~trials.target & ~same & (models[trials.model] == tests[trials.test])).any():
            return models, tests
        # The list contradicts itself, so a test joins only the first of its models.
        first = np.flatnonzero(links)[np.unique(trials.test[links], return_index=True)[1]]
        return self.linked(np.isin(np.arange(len(trials)), first))

    def bootstrap(self, draws: int, mask: Array | slice = slice(None)) -> "SpeakerBootstrap":
        """Of all trials, or some."""

        (models, tests), trials = self.linked_people(), self.trials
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
        own: Any = self.trials.conditions
        return ChainMap(own, conditions)
