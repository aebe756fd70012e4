"""Trials with fewer and more enrolment utterances than a list has, made from that list alone.

Enrolment and test swap sides. A new model is enrolled from some target tests of one of the list's models, and is
tested on the list's enrolment utterances. So a target trial joins only utterances that the list joins, and keeps
whatever rule the list has about sessions.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np

from vcsvm.arrays import Array, seed_of, seeded
from vcsvm.data.trial_set import TrialSet
from vcsvm.io.trials import Trials

SIZES = (1, 2, 3, 5, 8, 16)
_DRAWS = 2  # The most models of one size for one speaker.
_MODELS = 480  # The most models in all.
_TESTS = 200  # The most target tests, and the most non-target tests, for one model.


def _grouped(keys: Array, values: Array, count: int) -> list[Array]:
    """Return the sorted `values` for each key from 0 to count - 1."""
    order = np.lexsort((values, keys))
    return np.split(values[order], np.searchsorted(keys[order], np.arange(1, count)))


def _enrolments(trials: Trials) -> Iterator[Array]:
    """Yield the enrolment of each new model, as indices into `trials.tests`."""
    pools = _grouped(trials.model[trials.target], trials.test[trials.target], len(trials.models))
    names = {" ".join(trials.tests[test] for test in pool): pool for pool in pools}
    for draw, name in product(range(_DRAWS), sorted(names, key=lambda name: seed_of("varied", name))):
        for size in SIZES:
            if size <= len(names[name]) - draw:
                yield np.sort(seeded("varied", draw, size, name).choice(names[name], size, replace=False))


def with_varied_enrolment(original: TrialSet) -> TrialSet:
    """Return the set of new trials, whose models have each of SIZES enrolment utterances."""
    trials = original.trials
    target, nontarget = trials.target, ~trials.target
    # For each test of the list: the models with which it has a target trial, and a non-target trial.
    same = _grouped(trials.test[target], trials.model[target], len(trials.tests))
    different = _grouped(trials.test[nontarget], trials.model[nontarget], len(trials.tests))
    enrolments: dict[str, list[str]] = {}
    pairs: dict[tuple[str, str], bool] = {}
    for number, tests in enumerate(islice(_enrolments(trials), _MODELS)):
        model = f"{number:04d}-{len(tests)}"
        enrolments[model] = [trials.tests[test] for test in tests]
        linked = [set(same[test].tolist()) for test in tests]
        strangers = set(np.concatenate([different[test] for test in tests]).tolist()).difference(*linked)
        sides: list[tuple[Collection[int], bool]] = [(strangers, False), (set.intersection(*linked), True)]
        for original_models, is_target in sides:
            utterances = {utterance for n in original_models for utterance in original.enrolments[n]}
            candidates = sorted(utterances.difference(enrolments[model]))
            for n in seeded("varied", model).permutation(len(candidates))[:_TESTS]:
                pairs[model, candidates[n]] = is_target
    models, model_of = np.unique([model for model, _ in pairs], return_inverse=True)
    used, test_of = np.unique([test for _, test in pairs], return_inverse=True)
    made = replace(original, data=original.enrol_data, enroll_dir=original.data, model2utt_file=None)
    made.trials = Trials(models.tolist(), used.tolist(), model_of, test_of, np.array([*pairs.values()], bool))
    made.enrolments = [enrolments[model] for model in made.trials.models]
    return made
