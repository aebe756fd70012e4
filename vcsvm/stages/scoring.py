"""Score sweep points of a vector system on one set. A task is one point for one share of the models."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array, encode
from vcsvm.backend.methods import Point
from vcsvm.backend.plda import Plda
from vcsvm.backend.qp import NotOptimalError
from vcsvm.backend.score_norm import Cohort, choose_cohort, score_trials
from vcsvm.backend.scorers import CosineScorer, PldaScorer, Scorer, SvmScorer
from vcsvm.conf.schema import Subspace, Svm, Sweep
from vcsvm.data.trial_set import TrialSet
from vcsvm.errors import UserError
from vcsvm.evaluation.metrics import REJECT
from vcsvm.io import npy
from vcsvm.io.text import read_lines
from vcsvm.jobs.tasks import Task, scratch, shards
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan, score_norm_of
from vcsvm.stages.background import Background
from vcsvm.stages.products import Products, make_products
from vcsvm.stages.score_files import store_scores

_MODELS_PER_TASK = 400


class _Job:
    """What one job keeps from task to task: the open files, the last kernel, and the last SVMs as a warm start."""

    def __init__(self, products: Products, svm: Svm, speaker_rank: int, equal_combined: bool) -> None:
        self.products, self.svm, self.speaker_rank, self.equal_combined = products, svm, speaker_rank, equal_combined
        self.scorers: dict[Point, Scorer] = {}
        self.starts: dict[int, Any] = {}

    @cached_property
    def cohort(self) -> Cohort:
        background = self.products.background
        people, rows = background["people"], background.rows("cohort")
        utterances = [line for _, line in read_lines(background.folder / "utterances")][rows]
        chosen = rows.start + np.array(choose_cohort(utterances, people[rows].tolist(), self.svm.cohort_size))
        if len(set(people[chosen].tolist())) < 3:
            raise UserError("score normalisation needs a cohort of at least three speakers; see --cohort-size")
        impostors = people[background.rows("impostors")]
        return Cohort(chosen, people[chosen], impostors, self.svm.cohort_folds, self.svm.cohort_top)

    def _make_scorer(self, point: Point) -> Scorer:
        if point.scorer == "plda":
            background = self.products.background
            rows = background.rows("subspace")
            plda = Plda.fit(background["vectors"][rows], encode(background["people"][rows].tolist()), point.lda or 0)
            return PldaScorer(plda, self.products.vectors)
        renorm = self.svm.renorm or point.scorer == "cosine"
        kernel = self.products.kernel(point, self.speaker_rank, self.equal_combined, renorm)
        return CosineScorer(kernel) if point.scorer == "cosine" else SvmScorer(kernel, self.svm.c)

    def score(self, point: Point, first: int, last: int) -> Array:
        """The scores of the trials of models first to last, in the order of the list."""
        if point not in self.scorers:
            self.scorers.clear()
            self.scorers[point] = self._make_scorer(point)
        scorer, products, norm = self.scorers[point], self.products, score_norm_of(point, self.svm)
        chosen = _trials_of(products, first, last)
        model, row = products["trial_model"][chosen], products["trial_row"][chosen]
        usable = np.array([n for n in range(first, last + 1) if len(products.enrolments[n])], np.intp)
        scores, scored = np.full(len(model), REJECT), np.isin(model, usable) & (row >= 0)
        if scored.any():
            enrolments = [products.enrolments[n] for n in usable]
            models = scorer.enrol(enrolments, starts=self.starts.get(first))
            if scorer.uses_impostors:
                self.starts[first] = models
            cohort = None if norm == "none" else self.cohort
            index = np.searchsorted(usable, model[scored])
            scores[scored] = score_trials(scorer, enrolments, models, index, row[scored], norm, cohort)
        return scores


def _trials_of(products: Products, first: int, last: int) -> Array:
    return (products["trial_model"] >= first) & (products["trial_model"] <= last)


@lru_cache(maxsize=1)
def _job(products: str, background: str, svm: Svm, speaker_rank: int, equal_combined: bool) -> _Job:
    return _Job(Products(Path(products), Background(Path(background))), svm, speaker_rank, equal_combined)


def score_point(folder: Path, name: str, svm: dict[str, Any], point: list[Any], models: list[int], **job: Any) -> None:
    try:
        scores = _job(svm=Svm(**svm), **job).score(Point(*point), *models)
    except NotOptimalError as error:
        raise UserError(
            f"{Point(*point).name}: an SVM could not be solved exactly: {error}. A smaller --c in svm.conf may help"
        ) from error
    npy.save(scratch(folder), **{name: scores})


def score_vectors(
    experiment: Experiment, plan: Plan, system: str, trial_set: TrialSet, points: Sequence[Point]
) -> None:
    background = Background(plan.background(system).require())
    if not plan.products(system, trial_set).is_current():
        make_products(plan, system, trial_set, background)
    products = Products(plan.products(system, trial_set).path, background)
    shares = [(part[0], part[-1]) for part in shards(range(len(trial_set.trials.models)), _MODELS_PER_TASK)]
    outputs = {point: plan.scores(system, trial_set, point) for point in points}
    folders = {point: output.begin() for point, output in outputs.items()}
    tasks = [
        Task(folders[point], f"models{share[0]}", {"point": point, "models": share})
        for point in points
        for share in shares
    ]
    shared = {
        "products": products.folder,
        "background": background.folder,
        "svm": dataclasses.asdict(plan.get(Svm, system)),
        "speaker_rank": plan.get(Subspace, system).speaker_rank,
        "equal_combined": plan.get(Sweep, system).combined_weighting == "equal",
    }
    experiment.launcher.run(f"score {system} {trial_set.name}", score_point, tasks, shared)
    for point, folder in folders.items():
        scores = np.empty(len(trial_set.trials))
        for share in shares:
            scores[_trials_of(products, *share)] = npy.load(scratch(folder), f"models{share[0]}")
        store_scores(outputs[point], folder, trial_set.trials, scores)
