"""The jobs of score_trials.py: what all points share on one trial set, and some points for one share of the models."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.backend.score_norm import Cohort, normalised, raw_scores
from vcsvm.backend.trial_vectors import TrialVectors
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.models import ModelDir
from vcsvm.dirs.shared import KEYS, borrow, column_keys
from vcsvm.errors import UserError
from vcsvm.evaluation.metrics import REJECT
from vcsvm.io import npy
from vcsvm.io.ark import read_matrix
from vcsvm.io.output import read_stamp, scratch
from vcsvm.io.text import read_lines
from vcsvm.svm.limits import NotOptimalError

_PROBES = 32  # Vectors of the background, and as many tests, that show whether a model is constant.


def number_vectors(folder: Path, trial_set: TrialSet, first: int) -> list[dict[str, str]]:
    """Store the rows of the models and the tests, which follow the background's. Returns the entries of both."""
    trials = trial_set.trials
    enrol_entries = trial_set.enrol_data.vectors.entries
    test_entries = trial_set.data.vectors.entries
    enrolled = {
        utterance: enrol_entries[utterance] for utterance in trial_set.sides[1][1] if utterance in enrol_entries
    }
    enrol_row = {utterance: first + n for n, utterance in enumerate(enrolled)}
    test_row = dict(enrol_row) if trial_set.enrol_data is trial_set.data else {}
    tests = {test: test_entries[test] for test in trials.tests if test in test_entries and test not in test_row}
    test_row |= {test: first + len(enrolled) + n for n, test in enumerate(tests)}
    models = [[enrol_row[u] for u in utterances if u in enrol_row] for utterances in trial_set.enrolments]
    npy.save(
        folder,
        model_rows=np.array([row for rows in models for row in rows], np.intp),
        model_sizes=np.array([len(rows) for rows in models]),
        trial_model=trials.model,
        trial_row=np.array([test_row.get(test, -1) for test in trials.tests])[trials.test],
    )
    return [enrolled, tests]


def inner_products(
    folder: Path, _: str, back_end_dir: str, root: str, sides: list[dict[str, str]], sources: Any, neighbours: Any
) -> None:
    """Store the products that all points share.

    `sides` are the entries of the enrolment and of the tests. For each side, `sources` identify the back end and the
    side's directory, so that products which the `neighbours` already have are copied from them.
    """
    back_end = ModelDir(Path(back_end_dir), "train_subspaces").back_end
    enrolled = len(sides[0])
    vectors = np.empty((enrolled + len(sides[1]), back_end.info["dimension"]), np.float32)
    for entries, part in zip(sides, (vectors[:enrolled], vectors[enrolled:]), strict=True):
        read_matrix(entries, list(entries), root, part)
    prepared = back_end.preparation.apply_in_place(vectors)
    cross = None
    if back_end.form.long:
        keys = np.concatenate([column_keys(source, entries) for source, entries in zip(sources, sides, strict=True)])
        cross = np.empty((len(back_end.vectors), len(vectors)))
        is_missing = borrow(neighbours, "with_background", keys, cross)
        cross[:, is_missing] = back_end.with_background(prepared if is_missing.all() else prepared[is_missing])
        npy.save(folder, **{KEYS: keys})
    npy.save(folder, **back_end.products(prepared, enrolled, cross))


class Job:
    """What one job keeps from task to task: the open files, and the last SVMs as a warm start."""

    def __init__(self, back_end_dir: Path, products: Path, options: dict[str, Any]) -> None:
        self.back_end_dir, self.options = back_end_dir, options
        self.arrays = npy.load_all(products, read_stamp(products)["files"])
        self.together = TrialVectors(ModelDir(back_end_dir, "train_subspaces").back_end, self.arrays)
        # A model has no rows if all its utterances are silent.
        self.enrolments = np.split(np.array(self.arrays["model_rows"]), np.cumsum(self.arrays["model_sizes"])[:-1])
        # By a task's first model: its last point with that point's SVMs, and the SVMs at the start of that row of ξ.
        self.starts: dict[int, Any] = {}

    @cached_property
    def cohort(self) -> Cohort:
        utterances = [line for _, line in read_lines(self.back_end_dir / "utterances")]
        return self.together.back_end.cohort(utterances, self.options)

    def score(self, points: list[tuple[Point, dict[str, Any]]], first: int, last: int) -> tuple[list[Array], Array]:
        """For points that differ only in normalisation, the scores of the trials of models first to last.

        Also returns those of the models that give every vector the same score.
        """
        point, scoring = points[0]
        scorer = self.together.scorer(point, self.options | scoring)
        chosen = (self.arrays["trial_model"] >= first) & (self.arrays["trial_model"] <= last)
        model, row = self.arrays["trial_model"][chosen], self.arrays["trial_row"][chosen]
        usable = np.array([n for n in range(first, last + 1) if len(self.enrolments[n])], np.intp)
        scores = np.full((len(points), len(model)), REJECT)
        scored = np.isin(model, usable) & (row >= 0)
        if not scored.any():
            return list(scores), usable[:0]

        enrolments = [self.enrolments[n] for n in usable]
        previous, row_start = self.starts.get(first, (None, None))
        # Within a row of ξ the previous point is the nearest. A new row is more like the start of the previous row.
        is_same_row = previous is not None and previous[0].row == point.row
        models = scorer.enrol(enrolments, starts=previous[1] if is_same_row else row_start)
        if scorer.uses_impostors:
            self.starts[first] = (point, models), (row_start if is_same_row else models)

        index, tests = np.searchsorted(usable, model[scored]), row[scored]
        raw = raw_scores(scorer, models, index, tests)
        for point_scores, (_, scoring) in zip(scores, points, strict=True):
            norm = scoring["score_norm"]
            cohort = None if norm == "none" else self.cohort
            point_scores[scored] = normalised(raw, scorer, enrolments, models, index, tests, norm, cohort)

        first_scores = np.zeros(len(usable))  # Of each model's first trial.
        tried, first_trials = np.unique(index, return_index=True)
        first_scores[tried] = raw[first_trials]
        is_constant = np.ones(len(usable), bool)
        is_constant[index[np.abs(raw - first_scores[index]) >= scorer.resolution]] = False
        if is_constant.any():  # Such a model may have only one trial, so it is tried on more vectors.
            probes = np.linspace(0, max(len(self.together.back_end.vectors) - 1, 0), _PROBES).astype(np.intp)
            spread = np.ptp(scorer.score(models, np.append(probes, tests[:_PROBES])), axis=1)
            is_constant &= spread < scorer.resolution
        return list(scores), usable[is_constant]


@lru_cache(maxsize=1)
def _job(back_end_dir: str, products: str, options: tuple[tuple[str, Any], ...]) -> Job:
    return Job(Path(back_end_dir), Path(products), dict(options))


def score_points(_: Path, name: str, options: Any, points: list[Any], models: list[int], **dirs: str) -> None:
    """Each of `points` has its values, those of its scoring axes, and its folder."""
    parsed = [(Point.from_json(values), scoring) for values, scoring, _ in points]
    try:
        scores, constant = _job(options=tuple(options.items()), **dirs).score(parsed, *models)
    except NotOptimalError as error:
        cure = "A smaller --c in svm.conf may help"
        raise UserError(f"{parsed[0][0].name}: an SVM could not be solved exactly: {error}. {cure}") from error
    for (*_rest, folder), values in zip(points, scores, strict=True):
        npy.save(scratch(Path(folder)), **{f"constant{models[0]}": constant, name: values})
