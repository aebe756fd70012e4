"""Trial scores, with Z, T, ZT, S or adaptive S normalisation against a cohort.

An SVM pushes its own impostors to -1 or below, so their scores say nothing of how it treats
strangers. Here no SVM ever scores a speaker that it was trained against: the cohort's speakers are
dealt into folds, and each fold is scored by the model retrained without that fold. Likewise a
cohort model is trained without its own speaker among the impostors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vcsvm.arrays import Array, blocks, encode, seed_of
from vcsvm.backend.scorers import Scorer

_MODEL_BLOCK = 256
_SCORES_AT_ONCE = 1 << 23


@dataclass(frozen=True)
class Cohort:
    rows: Array
    speakers: Array  # The speaker of each row, as a number.
    impostor_speakers: Array  # The same numbers for all impostors.
    folds: int
    top: int


def choose_cohort(utterances: Sequence[str], speakers: Sequence[object], size: int) -> list[int]:
    """Indices of `size` utterances (0 for all), taken from each speaker in turn, in a seeded order."""
    shuffled = sorted(range(len(utterances)), key=lambda n: seed_of("cohort", utterances[n]))
    taken: dict[object, int] = {}
    turn = {}
    for n in shuffled:
        turn[n] = taken[speakers[n]] = taken.get(speakers[n], 0) + 1
    return sorted(sorted(shuffled, key=turn.__getitem__)[: size or None])


def moments(scores: Array, top: int = 0, floor: float = 1e-6) -> Array:
    """(2, rows): the mean and deviation of each row, or of its `top` highest scores."""
    if 0 < top < scores.shape[1]:
        scores = np.array(scores, order="C")
        scores.partition(-top, axis=1)
        scores = scores[:, -top:]
    return np.stack([np.mean(scores, axis=1), np.maximum(np.std(scores, axis=1), floor)])


def on_others(scores: Array, model_speakers: Array, speakers: Array) -> Array:
    """(3, models): the count, the mean and the squared deviations of each model's scores on other speakers."""
    counts = (others := model_speakers[:, None] != speakers).sum(axis=1)
    means = np.sum(scores, axis=1, where=others) / np.maximum(counts, 1)
    return np.stack([counts, means, np.sum((scores - means[:, None]) ** 2, axis=1, where=others)])


class Norm(NamedTuple):
    """One normalisation. Each side of a trial has moments, as (2, ...) arrays of means and deviations."""

    name: str
    top: int = 0
    floor: float = 1e-6

    @property
    def by_model(self) -> bool:
        return self.name not in ("none", "t")

    @property
    def by_test(self) -> bool:
        return self.name not in ("none", "z")

    def of_models(self, on_cohort: Array) -> Array:
        """From (models, cohort) scores."""
        return moments(on_cohort, self.top * (self.name == "as"), self.floor)

    def of_cohort(self, parts: Sequence[Array]) -> Array:
        """For ZT-norm, from the `on_others` of the same models on each part of the cohort."""
        counts, means, squares = np.stack(parts, axis=1)
        mean = np.average(means, 0, counts)
        variance = (squares + counts * (means - mean) ** 2).sum(axis=0) / counts.sum(axis=0)
        return np.stack([mean, np.maximum(np.sqrt(variance), self.floor)])

    def of_tests(self, of_cohort: Array, own: Array) -> Array:
        """From the (cohort, tests) scores of the cohort's models, with their `own` moments."""
        return self.of_models((of_cohort.T - own[0]) / own[1] if self.name == "zt" else of_cohort.T)

    def __call__(self, scores: Array, model: Array, test: Array) -> Array:
        """The moments of a side that it does not use are `neutral`."""
        by_model = (scores - model[0]) / model[1]
        if self.name in ("s", "as"):
            return (by_model + (scores - test[0]) / test[1]) / 2
        return (by_model - test[0]) / test[1]


def neutral(count: int) -> Array:
    """Moments that change nothing."""
    return np.stack([np.zeros(count), np.ones(count)])


def _on_cohort(scorer: Scorer, cohort: Cohort, enrolments: Sequence[Array], models: Any, own: list[Array]) -> Array:
    """(models, cohort) scores, each from a model that was not trained against that speaker."""
    if not scorer.uses_impostors or not np.isin(cohort.speakers, cohort.impostor_speakers).any():
        return scorer.score(models, cohort.rows)
    scores = np.empty((len(enrolments), len(cohort.rows)))
    folds = encode(cohort.speakers.tolist()) % cohort.folds
    for fold in np.unique(folds):
        held_out = np.flatnonzero(np.isin(cohort.impostor_speakers, cohort.speakers[folds == fold]))
        excluded = [np.union1d(held_out, rows) if len(rows) else held_out for rows in own]
        retrained = scorer.enrol(enrolments, excluded, models)
        scores[:, folds == fold] = scorer.score(retrained, cohort.rows[folds == fold])
    return scores


def _shares(count: int, cohort: Cohort) -> list[slice]:
    """Of models, so that their scores on the cohort, and the impostors left out, take a bounded memory."""
    return blocks(
        count, max(1, _SCORES_AT_ONCE // max(len(cohort.rows), len(cohort.impostor_speakers) // cohort.folds))
    )


def model_moments(scorer: Scorer, cohort: Cohort | None, enrolments: Sequence[Array], models: Any, norm: Norm) -> Array:
    if not (cohort and norm.by_model):
        return neutral(len(enrolments))
    own = [np.zeros(0, np.intp)] * len(enrolments)
    scores = (_on_cohort(scorer, cohort, enrolments[p], models[p], own[p]) for p in _shares(len(own), cohort))
    return np.hstack([*map(norm.of_models, scores)])


def cohort_models(scorer: Scorer, cohort: Cohort, norm: Norm) -> tuple[Any, Array]:
    """A model for each cohort utterance, and their moments."""
    enrolments, speakers = list(cohort.rows[:, None]), cohort.speakers.tolist()
    rows = {s: np.flatnonzero(cohort.impostor_speakers == s) for s in set(speakers) if scorer.uses_impostors}
    own = [rows[speaker] for speaker in speakers if rows]
    models = scorer.enrol(enrolments, own)
    if norm.name != "zt":
        return models, neutral(len(enrolments))
    scores = ((_on_cohort(scorer, cohort, enrolments[p], models[p], own[p]), p) for p in _shares(len(models), cohort))
    parts = (on_others(among, cohort.speakers[part], cohort.speakers) for among, part in scores)
    return models, norm.of_cohort([np.hstack([*parts])])


def _test_moments(scorer: Scorer, cohort: Cohort | None, tests: Array, norm: Norm) -> Array:
    if not (cohort and norm.by_test):
        return neutral(len(tests))
    models, own = cohort_models(scorer, cohort, norm)
    parts = blocks(len(tests), max(1, _SCORES_AT_ONCE // len(cohort.rows)))
    return np.hstack([norm.of_tests(scorer.score(models, tests[part]), own) for part in parts])


def _raw_scores(scorer: Scorer, models: Any, model: Array, test: Array) -> Array:
    scores = np.empty(len(model))
    for part in blocks(len(models), _MODEL_BLOCK):
        chosen = np.flatnonzero((model >= part.start) & (model < part.stop))
        rows, column = np.unique(test[chosen], return_inverse=True)
        for columns in blocks(len(rows), _SCORES_AT_ONCE // _MODEL_BLOCK):
            here = (column >= columns.start) & (column < columns.stop)
            matrix = scorer.score(models[part], rows[columns])
            scores[chosen[here]] = matrix[model[chosen[here]] - part.start, column[here] - columns.start]
    return scores


def score_trials(
    scorer: Scorer,
    enrolments: Sequence[Array],
    models: Any,
    model: Array,
    test: Array,
    norm: str,
    cohort: Cohort | None,
) -> Array:
    """The score of each trial: `model` indexes `models`, which were made from `enrolments`, and `test` is a row."""
    scores = _raw_scores(scorer, models, model, test)
    if norm == "none" or cohort is None:
        return scores
    normalise, (tests, column) = Norm(norm, cohort.top, scorer.resolution), np.unique(test, return_inverse=True)
    by_model = model_moments(scorer, cohort, enrolments, models, normalise)
    return normalise(scores, by_model[:, model], _test_moments(scorer, cohort, tests, normalise)[:, column])
