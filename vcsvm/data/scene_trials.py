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
_PEOPLE, _TESTS = 3, 2  # In each scene; and the tests of each of them, beside one enrolment.
# Of a large dev only a part is used, so that the same pairs of utterances recur in other scenes.
_MOST_PEOPLE, _MOST_MODELS, _MOST_TESTS = 100, 6, 20  # In all; for each person; for each model.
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
    number: int  # Of its model or its test, in dev's list.


def speaker_name(person: int) -> str:
    return f"scenes-person{person:05d}"


def _some(items: Array, most: int, rng: np.random.Generator) -> list[int]:
    return rng.permutation(items)[:most].tolist()


class ScenePlan:
    def __init__(self, dev: TrialSet, scenes: int) -> None:
        self._dev, self._scenes, self._rng = dev, scenes, seeded("scenes")
        trials, (self._model_person, test_person) = dev.trials, dev.linked_people()
        strangers = np.stack([self._model_person[trials.model], test_person[trials.test]])[:, ~trials.target]
        self._circle = components(max(self._model_person.max(), test_person.max()) + 1, strangers)
        self._targets = np.unique(np.stack([trials.model, trials.test])[:, trials.target], axis=1)
        self.takes = self._cast(self._usable_pairs())

    def _usable_pairs(self) -> dict[int, dict[int, list[int]]]:
        """For each person some models, each with some of its target tests."""
        (model, test), rng, pairs = self._targets, self._rng, {}
        person = self._model_person[model]
        for someone in _some(np.unique(person), _MOST_PEOPLE, rng):
            models = _some(np.unique(model[person == someone]), _MOST_MODELS, rng)
            pairs[someone] = {own: _some(test[model == own], _MOST_TESTS, rng) for own in models}
        return pairs

    def _cast(self, pairs: dict[int, dict[int, list[int]]]) -> list[Take]:
        dev, rng, people, takes = self._dev, self._rng, np.array([*pairs]), []
        enrollable = dev.enrol_data.required("speech").entries
        # People count as they do in dev's error rates: by their number of target trials.
        shares = np.bincount(self._model_person[self._targets[0]])[people]
        for scene in range(self._scenes):
            kind, first = _SCENE_KINDS[scene % len(_SCENE_KINDS)], rng.choice(people, p=shares / shares.sum())
            chances = shares * (self._circle[people] == self._circle[first])
            count = min(_PEOPLE, int(np.count_nonzero(chances)))
            for person in rng.choice(people, count, replace=False, p=chances / chances.sum()).tolist():
                model, name = int(rng.choice([*pairs[person]])), f"{speaker_name(person)}-scene{scene:04d}"
                utterance = str(rng.choice([u for u in dev.enrolments[model] if u in enrollable]))
                takes.append(Take(f"{name}-model", scene, kind, person, True, utterance, model))
                for n, test in enumerate(rng.choice(pairs[person][model], _TESTS).tolist(), 1):
                    takes.append(Take(f"{name}-test{n}", scene, kind, person, False, dev.trials.tests[test], test))
        return takes

    def trials(self) -> list[tuple[str, str, bool]]:
        models, tests = ([take for take in self.takes if take.is_enrolment == side] for side in (True, False))

        def sides(field: str) -> tuple[Array, Array]:
            """That field as a column for the models, and as a row for the tests."""
            column, row = (np.array([getattr(take, field) for take in takes]) for takes in (models, tests))
            return column[:, None], row

        (model, test), (claimed, speaking), count = sides("number"), sides("person"), len(self._dev.trials.tests)
        same_person = claimed == speaking
        target = same_person & np.isin(model * count + test, self._targets[0] * count + self._targets[1])
        nontarget = ~same_person & (self._circle[claimed] == self._circle[speaking])
        (model_kind, test_kind), (model_scene, test_scene) = sides("kind"), sides("scene")
        distorted = sides_distorted(model_kind != CLEAN, test_kind != CLEAN, model_scene == test_scene)

        chosen = [np.flatnonzero((target | nontarget) & (distorted == BOTH))]
        for which, per_scene in _TARGETS_PER_SCENE.items():
            for mask, most in ((target, per_scene), (nontarget, _NONTARGETS_PER_TARGET * per_scene)):
                pairs = np.flatnonzero(mask & (distorted == which))
                chosen.append(self._rng.choice(pairs, min(len(pairs), most * self._scenes), replace=False))
        rows, columns = np.divmod(np.concatenate(chosen), len(tests))
        return sorted((models[m].name, tests[t].name, bool(target[m, t])) for m, t in zip(rows, columns, strict=True))
