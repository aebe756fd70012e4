"""Who is recorded in which scene, and the trials between those recordings. All of it follows from dev's list.

A target trial joins only utterances that the list joins, so it keeps whatever rule the list has about sessions. A
non-target trial joins people whom the list's non-target trials connect, so it keeps a rule about sex or language.
"""

from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array, components, seeded
from vcsvm.data.trial_set import TrialSet
from vcsvm.distortion.kinds import CLEAN, KINDS, LEAD_IN
from vcsvm.evaluation.sides import BOTH, DIFFERENT, NEITHER, ONE, sides_distorted

_SCENE_KINDS = (CLEAN, *KINDS[:8], CLEAN, *KINDS[8:], CLEAN, LEAD_IN)  # They take turns.
_PEOPLE = 3  # In each scene.
_TESTS = 2  # For each person in a scene, who also has one enrolment there.
# Of a large dev only a part is used, so that the same pairs of utterances recur in other scenes.
_MOST_PEOPLE = 100  # In all.
_MOST_MODELS = 6  # For each person.
_MOST_TESTS = 20  # For each model.
_TARGETS_PER_SCENE = {NEITHER: 6, ONE: 6, DIFFERENT: 3}  # Trials that are drawn. Those within a scene are all taken.
_NONTARGETS_PER_TARGET = 2


class Take(NamedTuple):
    """One recording in a scene."""

    name: str
    scene: int
    kind: str
    person: int
    is_enrolment: bool
    utterance: str
    number: int  # The index of its model or its test, in dev's list.


def speaker_name(person: int) -> str:
    return f"scenes-person{person:05d}"


def _some(items: Array, most: int, rng: np.random.Generator) -> list[int]:
    return rng.permutation(items)[:most].tolist()


class ScenePlan:
    def __init__(self, dev: TrialSet, scenes: int) -> None:
        self._dev = dev
        self._scenes = scenes
        self._rng = seeded("scenes")
        trials = dev.trials
        self._model_person, test_person = dev.linked_people()
        strangers = np.stack([self._model_person[trials.model], test_person[trials.test]])[:, ~trials.target]
        # (people,): people whom non-target trials connect are in one group, such as the speakers of one sex.
        self._group = components(max(self._model_person.max(), test_person.max()) + 1, strangers)
        # (2, target trials): the model and the test of each.
        self._targets = np.unique(np.stack([trials.model, trials.test])[:, trials.target], axis=1)
        self.takes = self._draw_takes(self._usable_pairs())

    def _usable_pairs(self) -> dict[int, dict[int, list[int]]]:
        """Draw some people, some models of each, and some target tests of each model, as {person: {model: tests}}."""
        rng = self._rng
        trial_model, trial_test = self._targets
        trial_person = self._model_person[trial_model]
        pairs = {}
        for person in _some(np.unique(trial_person), _MOST_PEOPLE, rng):
            models = _some(np.unique(trial_model[trial_person == person]), _MOST_MODELS, rng)
            pairs[person] = {model: _some(trial_test[trial_model == model], _MOST_TESTS, rng) for model in models}
        return pairs

    def _draw_takes(self, pairs: dict[int, dict[int, list[int]]]) -> list[Take]:
        dev, rng = self._dev, self._rng
        people = np.array(list(pairs))
        takes = []
        enrollable = dev.enrol_data.required("speech").entries
        # People count as they do in dev's error rates: by their number of target trials.
        shares = np.bincount(self._model_person[self._targets[0]])[people]
        for scene in range(self._scenes):
            kind = _SCENE_KINDS[scene % len(_SCENE_KINDS)]
            first = rng.choice(people, p=shares / shares.sum())
            chances = shares * (self._group[people] == self._group[first])
            count = min(_PEOPLE, int(np.count_nonzero(chances)))
            for person in rng.choice(people, count, replace=False, p=chances / chances.sum()).tolist():
                name = f"{speaker_name(person)}-scene{scene:04d}"
                model = int(rng.choice(list(pairs[person])))
                utterance = str(rng.choice([u for u in dev.enrolments[model] if u in enrollable]))
                takes.append(Take(f"{name}-model", scene, kind, person, True, utterance, model))
                for n, test in enumerate(rng.choice(pairs[person][model], _TESTS).tolist(), 1):
                    takes.append(Take(f"{name}-test{n}", scene, kind, person, False, dev.trials.tests[test], test))
        return takes

    def trials(self) -> list[tuple[str, str, bool]]:
        models = [take for take in self.takes if take.is_enrolment]
        tests = [take for take in self.takes if not take.is_enrolment]

        def sides(field: str) -> tuple[Array, Array]:
            """That field as a column for the models, and as a row for the tests."""
            column = np.array([getattr(take, field) for take in models])
            row = np.array([getattr(take, field) for take in tests])
            return column[:, None], row

        model, test = sides("number")
        claimed, speaking = sides("person")
        count = len(self._dev.trials.tests)
        same_person = claimed == speaking
        target = same_person & np.isin(model * count + test, self._targets[0] * count + self._targets[1])
        nontarget = ~same_person & (self._group[claimed] == self._group[speaking])
        model_kind, test_kind = sides("kind")
        model_scene, test_scene = sides("scene")
        distorted = sides_distorted(model_kind != CLEAN, test_kind != CLEAN, model_scene == test_scene)

        chosen = [np.flatnonzero((target | nontarget) & (distorted == BOTH))]
        for which, per_scene in _TARGETS_PER_SCENE.items():
            for mask, most in ((target, per_scene), (nontarget, _NONTARGETS_PER_TARGET * per_scene)):
                pairs = np.flatnonzero(mask & (distorted == which))
                chosen.append(self._rng.choice(pairs, min(len(pairs), most * self._scenes), replace=False))
        rows, columns = np.divmod(np.concatenate(chosen), len(tests))
        return sorted((models[m].name, tests[t].name, bool(target[m, t])) for m, t in zip(rows, columns, strict=True))
