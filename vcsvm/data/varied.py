"""Trials with fewer and more enrolment utterances than a list has, made from that list alone.

The two sides change places. A model is some of the target tests of one of the list's models, and is tried on the
list's enrolment utterances. So a target trial joins only utterances that the list joins, and so keeps whatever rule
the list has about sessions.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np

from vcsvm.arrays import Array, seed_of, seeded
from vcsvm.data.trial_set import TrialSet
from vcsvm.io.trials import Trials

SIZES = (1, 2, 3, 5, 8, 16)
_DRAWS, _MODELS, _TESTS = 2, 480, 200  # At most: for each size of one speaker; in all; of each class for one model.


def _grouped(keys: Array, values: Array, count: int) -> list[Array]:
    order = np.lexsort((values, keys))
    return np.split(values[order], np.searchsorted(keys[order], np.arange(1, count)))


def _enrolments(trials: Trials) -> Iterator[Array]:
    """Numbers of tests."""
    pools = _grouped(trials.model[trials.target], trials.test[trials.target], len(trials.models))
    names = {" ".join(trials.tests[test] for test in pool): pool for pool in pools}
    for draw, name in product(range(_DRAWS), sorted(names, key=lambda name: seed_of("varied", name))):
        for size in SIZES:
            if size <= len(names[name]) - draw:
                yield np.sort(seeded("varied", draw, size, name).choice(names[name], size, replace=False))


def varied(original: TrialSet) -> TrialSet:
    trials, names, utterances = original.trials, original.trials.tests, original.enrolments
    same, different = (_grouped(trials.test[c], trials.model[c], len(names)) for c in (trials.target, ~trials.target))
    enrolments, pairs = dict[str, list[str]](), dict[tuple[str, str], bool]()
    for number, tests in enumerate(islice(_enrolments(trials), _MODELS)):
        enrolments[model := f"{number:04d}-{len(tests)}"] = own = [names[test] for test in tests]
        linked = [set(same[test].tolist()) for test in tests]
        strangers = set(np.concatenate([different[test] for test in tests]).tolist()).difference(*linked)
        sides: list[tuple[Collection[int], bool]] = [(strangers, False), (set.intersection(*linked), True)]
        for models, target in sides:
            found = sorted({utterance for n in models for utterance in utterances[n]}.difference(own))
            pairs |= {(model, found[n]): target for n in seeded("varied", model).permutation(len(found))[:_TESTS]}
    (models, model_of), (used, test_of) = (np.unique([p[n] for p in pairs], return_inverse=True) for n in (0, 1))
    made = replace(original, data=original.enrol_data, enroll_dir=original.data, model2utt_file=None)
    made.trials = Trials(models.tolist(), used.tolist(), model_of, test_of, np.array([*pairs.values()], bool))
    made.enrolments = [enrolments[model] for model in made.trials.models]
    return made
