"""Trial scores, with Z, T, ZT, S or adaptive S normalisation against a cohort.

An SVM pushes its own impostors to -1 or below, so their scores say nothing of how it treats
strangers. Here no SVM ever scores a speaker that it was trained against: the cohort's speakers are
dealt into folds, and each fold is scored by the model retrained without that fold. Likewise a
cohort model is trained without its own speaker among the impostors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
    """(2, rows): the mean and deviation of each row, or of its `top` highest scores. NaN is left out."""
    if 0 < top < scores.shape[1]:
        scores = np.partition(scores, -top, axis=1)[:, -top:]
    return np.stack([np.nanmean(scores, axis=1), np.maximum(np.nanstd(scores, axis=1), floor)])


def _on_cohort(scorer: Scorer, cohort: Cohort, enrolments: Sequence[Array], models: Any, own: list[Array]) -> Array:
    """(models, cohort) scores, each from a model that was not trained against that speaker."""
    if not scorer.uses_impostors or not np.isin(cohort.speakers, cohort.impostor_speakers).any():
        return scorer.score(models, cohort.rows)
    scores = np.empty((len(enrolments), len(cohort.rows)))
    folds = encode(cohort.speakers.tolist()) % cohort.folds
    for fold in np.unique(folds):
        held_out = np.flatnonzero(np.isin(cohort.impostor_speakers, cohort.speakers[folds == fold]))
        retrained = scorer.enrol(enrolments, [np.union1d(held_out, rows) for rows in own], models)
        scores[:, folds == fold] = scorer.score(retrained, cohort.rows[folds == fold])
    return scores


def _test_moments(scorer: Scorer, cohort: Cohort, tests: Array, norm: str, top: int) -> Array:
    """(2, tests) moments of the cohort models' scores. For ZT-norm those are Z-normalised first."""
    enrolments = list(cohort.rows[:, None])
    own = [np.flatnonzero(cohort.impostor_speakers == s) for s in cohort.speakers] if scorer.uses_impostors else []
    models = scorer.enrol(enrolments, own)
    mean, deviation = np.zeros((1, 1)), np.ones((1, 1))
    if norm == "zt":
        among = _on_cohort(scorer, cohort, enrolments, models, own)
        among[cohort.speakers[:, None] == cohort.speakers] = np.nan
        mean, deviation = moments(among, 0, scorer.resolution)[:, :, None]
    parts = blocks(len(tests), max(1, _SCORES_AT_ONCE // len(cohort.rows)))
    return np.hstack(
        [moments(((scorer.score(models, tests[part]) - mean) / deviation).T, top, scorer.resolution) for part in parts]
    )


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
    top = cohort.top if norm == "as" else 0
    by_model = scores
    if norm != "t":
        nobody = [np.zeros(0, np.intp)] * len(enrolments)
        mean, deviation = moments(_on_cohort(scorer, cohort, enrolments, models, nobody), top, scorer.resolution)[
            :, model
        ]
        by_model = (scores - mean) / deviation
    if norm == "z":
        return by_model
    tests, column = np.unique(test, return_inverse=True)
    mean, deviation = _test_moments(scorer, cohort, tests, norm, top)[:, column]
    if norm in ("t", "zt"):
        return (by_model - mean) / deviation
    return (by_model + (scores - mean) / deviation) / 2
