"""The jobs of score_trials.py: what all points share on one trial set, and some points for one share of the models."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.backend.score_norm import Cohort, score_trials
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
from vcsvm.svm.qp import NotOptimalError

_PROBES = 32  # Vectors of the background, and as many tests, that show whether a model is constant.


def number_vectors(folder: Path, trial_set: TrialSet, first: int) -> list[dict[str, str]]:
    """Store the rows of the models and the tests, which follow the background's. Returns the entries of both."""
    trials, enrol_entries, test_entries = (
        trial_set.trials,
        trial_set.enrol_data.vectors.entries,
        trial_set.data.vectors.entries,
    )
    enrolled = {
        utterance: enrol_entries[utterance] for utterance in trial_set.sides[1][1] if utterance in enrol_entries
    }
    enrol_row = {utterance: first + n for n, utterance in enumerate(enrolled)}
    test_row = dict(enrol_row) if trial_set.enrol_data is trial_set.data else {}
    tests = {test: test_entries[test] for test in trials.tests if test in test_entries and test not in test_row}
    test_row |= {test: first + len(enrolled) + n for n, test in enumerate(tests)}
    models = [[enrol_row[utterance] for utterance in own if utterance in enrol_row] for own in trial_set.enrolments]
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
    """`sources` stand for the back end and the directory of each side."""
    back_end, enrolled = ModelDir(Path(back_end_dir), "train_subspaces").back_end, len(sides[0])
    vectors = np.empty((enrolled + len(sides[1]), back_end.info["dimension"]), np.float32)
    for entries, part in zip(sides, (vectors[:enrolled], vectors[enrolled:]), strict=True):
        read_matrix(entries, list(entries), root, part)
    prepared, cross = back_end.preparation.apply_in_place(vectors), None
    if back_end.form.long:
        keys, cross = (
            np.concatenate([*map(column_keys, sources, sides)]),
            np.empty((len(back_end.vectors), len(vectors))),
        )
        left = borrow(neighbours, "with_background", keys, cross)
        cross[:, left] = back_end.with_background(prepared if left.all() else prepared[left])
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
        self.starts: dict[int, Any] = {}

    @cached_property
    def cohort(self) -> Cohort:
        utterances = [line for _, line in read_lines(self.back_end_dir / "utterances")]
        return self.together.back_end.cohort(utterances, self.options)

    def score(self, points: list[tuple[Point, dict[str, Any]]], first: int, last: int) -> tuple[list[Array], Array]:
        """For points that differ only in normalisation, the scores of the trials of models first to last.

        Also returns those of the models that give every vector the same score.
        """
        scorer = self.together.scorer(points[0][0], self.options | points[0][1])
        chosen = (self.arrays["trial_model"] >= first) & (self.arrays["trial_model"] <= last)
        model, row = self.arrays["trial_model"][chosen], self.arrays["trial_row"][chosen]
        usable = np.array([n for n in range(first, last + 1) if len(self.enrolments[n])], np.intp)
        scores, scored = np.full((len(points), len(model)), REJECT), np.isin(model, usable) & (row >= 0)
        if not scored.any():
            return list(scores), usable[:0]
        enrolments, index = [self.enrolments[n] for n in usable], np.searchsorted(usable, model[scored])
        point, (last, opening) = points[0][0], self.starts.get(first, (None, None))
        # Within a row of ξ the last point is the nearest. A new row is more like the first point of the last one.
        goes_on = last and last[0].row == point.row
        models = scorer.enrol(enrolments, starts=last[1] if goes_on else opening)
        if scorer.uses_impostors:
            self.starts[first] = (point, models), opening if goes_on else models
        for own, norm in zip(scores, (scoring["score_norm"] for _, scoring in points), strict=True):
            cohort = None if norm == "none" else self.cohort
            own[scored] = score_trials(scorer, enrolments, models, index, row[scored], norm, cohort)
        probes = np.linspace(0, max(len(self.together.back_end.vectors) - 1, 0), _PROBES).astype(np.intp)
        spread = np.ptp(scorer.score(models, np.append(probes, row[scored][:_PROBES])), axis=1)
        return list(scores), usable[spread < scorer.resolution]


@lru_cache(maxsize=1)
def _job(back_end_dir: str, products: str, options: tuple[tuple[str, Any], ...]) -> Job:
    return Job(Path(back_end_dir), Path(products), dict(options))


def score_points(_: Path, name: str, options: Any, points: list[Any], models: list[int], **dirs: str) -> None:
    """Each of `points` has its values, those of its scoring axes, and its folder."""
    own = [(Point.from_json(values), scoring) for values, scoring, _ in points]
    try:
        scores, constant = _job(options=tuple(options.items()), **dirs).score(own, *models)
    except NotOptimalError as error:
        cure = "A smaller --c in svm.conf may help"
        raise UserError(f"{own[0][0].name}: an SVM could not be solved exactly: {error}. {cure}") from error
    for (*_rest, folder), values in zip(points, scores, strict=True):
        npy.save(scratch(Path(folder)), **{f"constant{models[0]}": constant, name: values})
