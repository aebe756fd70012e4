"""Trial scores, with Z, T, ZT, S or adaptive S normalisation against a cohort.

An SVM pushes its own impostors to -1 or below, so their scores say nothing of how it treats
strangers. Here no SVM ever scores a speaker that it was trained against: the cohort's speakers are
dealt into folds, and each fold is scored by the model retrained without that fold. Likewise a
cohort model is trained without its own speaker among the impostors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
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
        taken[speakers[n]] = taken.get(speakers[n], 0) + 1
        turn[n] = taken[speakers[n]]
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
    others = model_speakers[:, None] != speakers
    counts = others.sum(axis=1)
    means = np.sum(scores, axis=1, where=others) / np.maximum(counts, 1)
    return np.stack([counts, means, np.sum((scores - means[:, None]) ** 2, axis=1, where=others)])


class Norm(NamedTuple):
    """One normalisation. The steps, the API and a trained system all normalise through it, for SVMs and for GMMs.

    Each side of a trial has moments: a (2, ...) array of means and deviations. The methods are given the cohort's
    scores as a function, which they call only if this normalisation needs them.
    """

    name: str
    top: int = 0
    floor: float = 1e-6

    @property
    def by_model(self) -> bool:
        return self.name not in ("none", "t")

    @property
    def by_test(self) -> bool:
        return self.name not in ("none", "z")

    def _moments(self, scores: Array) -> Array:
        return moments(scores, self.top if self.name == "as" else 0, self.floor)

    def of_models(self, count: int, on_cohort: Callable[[], Array]) -> Array:
        """The moments of `count` models, from their (models, cohort) scores."""
        return self._moments(on_cohort()) if self.by_model else neutral(count)

    def of_cohort(self, count: int, on_parts: Callable[[], Sequence[Array]]) -> Array:
        """The moments of the cohort's own models, from their `on_others` for each part of the cohort."""
        if self.name != "zt":
            return neutral(count)
        counts, means, squares = np.stack(on_parts(), axis=1)
        mean = np.average(means, 0, counts)
        variance = (squares + counts * (means - mean) ** 2).sum(axis=0) / counts.sum(axis=0)
        return np.stack([mean, np.maximum(np.sqrt(variance), self.floor)])

    def of_tests(self, count: int, by_cohort: Callable[[], tuple[Array, Array]]) -> Array:
        """The moments of `count` tests. `by_cohort` gives the (cohort, tests) scores and the cohort models' moments."""
        if not self.by_test:
            return neutral(count)
        scores, (means, deviations) = by_cohort()
        return self._moments((scores.T - means) / deviations if self.name == "zt" else scores.T)

    def __call__(self, scores: Array, model: Array, test: Array) -> Array:
        """The normalised scores, from the moments of both sides."""
        by_model = (scores - model[0]) / model[1]
        if self.name in ("s", "as"):
            return (by_model + (scores - test[0]) / test[1]) / 2
        return (by_model - test[0]) / test[1]


def neutral(count: int) -> Array:
    """Moments that change nothing."""
    return np.stack([np.zeros(count), np.ones(count)])


def _on_cohort(
    scorer: Scorer, cohort: Cohort, enrolments: Sequence[Array], models: Any, left_out: list[Array]
) -> Array:
    """(models, cohort) scores, each from a model that was not trained against that speaker.

    `left_out` has, for each model, the impostors that it is never trained against.
    """
    if not scorer.uses_impostors or not np.isin(cohort.speakers, cohort.impostor_speakers).any():
        return scorer.score(models, cohort.rows)
    scores = np.empty((len(enrolments), len(cohort.rows)))
    folds = encode(cohort.speakers.tolist()) % cohort.folds
    for fold in np.unique(folds):
        held_out = np.flatnonzero(np.isin(cohort.impostor_speakers, cohort.speakers[folds == fold]))
        excluded = [np.union1d(held_out, rows) if len(rows) else held_out for rows in left_out]
        retrained = scorer.enrol(enrolments, excluded, models)
        scores[:, folds == fold] = scorer.score(retrained, cohort.rows[folds == fold])
    return scores


def _model_blocks(count: int, cohort: Cohort) -> list[slice]:
    """Blocks of `count` models, small enough that their cohort scores and left-out impostors fit in memory."""
    values_per_model = max(len(cohort.rows), len(cohort.impostor_speakers) // cohort.folds)
    return blocks(count, max(1, _SCORES_AT_ONCE // values_per_model))


def model_moments(scorer: Scorer, cohort: Cohort | None, enrolments: Sequence[Array], models: Any, norm: Norm) -> Array:
    """The (2, models) means and deviations on the cohort."""
    if not cohort:
        return neutral(len(enrolments))
    none_left_out = [np.zeros(0, np.intp)] * len(enrolments)
    parts = []
    for part in _model_blocks(len(enrolments), cohort):
        on_cohort = partial(_on_cohort, scorer, cohort, enrolments[part], models[part], none_left_out[part])
        parts.append(norm.of_models(len(enrolments[part]), on_cohort))
    return np.hstack(parts)


def cohort_models(scorer: Scorer, cohort: Cohort, norm: Norm) -> tuple[Any, Array]:
    """A model for each cohort utterance, and their moments."""
    enrolments = list(cohort.rows[:, None])
    same_speaker = []
    if scorer.uses_impostors:
        rows_of = {
            speaker: np.flatnonzero(cohort.impostor_speakers == speaker) for speaker in set(cohort.speakers.tolist())
        }
        same_speaker = [rows_of[speaker] for speaker in cohort.speakers.tolist()]
    models = scorer.enrol(enrolments, same_speaker)

    def on_other_speakers() -> list[Array]:
        sums = []
        for part in _model_blocks(len(models), cohort):
            scores = _on_cohort(scorer, cohort, enrolments[part], models[part], same_speaker[part])
            sums.append(on_others(scores, cohort.speakers[part], cohort.speakers))
        return [np.hstack(sums)]

    return models, norm.of_cohort(len(enrolments), on_other_speakers)


def _test_moments(scorer: Scorer, cohort: Cohort, tests: Array, norm: Norm) -> Array:
    enrolled = cache(partial(cohort_models, scorer, cohort, norm))

    def by_cohort(rows: Array) -> tuple[Array, Array]:
        models, cohort_moments = enrolled()
        return scorer.score(models, rows), cohort_moments

    parts = blocks(len(tests), max(1, _SCORES_AT_ONCE // len(cohort.rows)))
    return np.hstack([norm.of_tests(len(tests[part]), partial(by_cohort, tests[part])) for part in parts])


def raw_scores(scorer: Scorer, models: Any, model: Array, test: Array) -> Array:
    """The score of each trial: `model` indexes `models`, and `test` is a row."""
    scores = np.empty(len(model))
    for part in blocks(len(models), _MODEL_BLOCK):
        chosen = np.flatnonzero((model >= part.start) & (model < part.stop))
        rows, column = np.unique(test[chosen], return_inverse=True)
        for columns in blocks(len(rows), _SCORES_AT_ONCE // _MODEL_BLOCK):
            here = (column >= columns.start) & (column < columns.stop)
            matrix = scorer.score(models[part], rows[columns])
            scores[chosen[here]] = matrix[model[chosen[here]] - part.start, column[here] - columns.start]
    return scores


def normalised(
    scores: Array,
    scorer: Scorer,
    enrolments: Sequence[Array],
    models: Any,
    model: Array,
    test: Array,
    norm: str,
    cohort: Cohort | None,
) -> Array:
    """The `raw_scores` of trials after a normalisation. The `models` were made from `enrolments`."""
    if norm == "none" or cohort is None:
        return scores
    normalise = Norm(norm, cohort.top, scorer.resolution)
    tests, column = np.unique(test, return_inverse=True)
    by_model = model_moments(scorer, cohort, enrolments, models, normalise)
    return normalise(scores, by_model[:, model], _test_moments(scorer, cohort, tests, normalise)[:, column])
