"""Score the GMM-UBM baseline on one set. A task is a share of the test utterances."""

from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.score_norm import choose_cohort, moments
from vcsvm.conf.schema import Gmm
from vcsvm.data.trial_set import TrialSet
from vcsvm.evaluation.metrics import REJECT
from vcsvm.gmm.likelihood_ratio import AdaptedModels, map_offsets
from vcsvm.io import npy
from vcsvm.io.dubm import read_dubm
from vcsvm.jobs.tasks import Task, scratch, shards
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan
from vcsvm.recipe.points import GMM_POINT
from vcsvm.stages.frames import Frames, read_frames
from vcsvm.stages.score_files import store_scores
from vcsvm.stages.vectors import StoredStatistics


def score_tests(folder: Path, name: str, ubm: str, top: int, cohort: int, frames: Any, models: list[list[int]]) -> Any:
    """For each test, the scores of its `models`. The first `cohort` columns of the offsets are the cohort's."""
    needed = np.unique(np.concatenate([np.arange(cohort), *models]))
    adapted = AdaptedModels(read_dubm(Path(ubm)), npy.load(scratch(folder), "offsets").take(needed, axis=2))
    results = []
    for (_, speech), own in zip(read_frames(frames), models, strict=True):
        ratios = adapted.score(speech, top)
        mean, deviation = moments(ratios[None, :cohort])[:, 0] if cohort else (0, 1)
        results.append(((ratios[np.searchsorted(needed, own)] - mean) / deviation).tolist())
    return results


def _offsets(models: list[tuple[StoredStatistics, list[str]]]) -> Array:
    offsets = np.zeros((*models[0][0].ubm.means.shape, len(models)), np.float32)
    for column, (stats, utterances) in enumerate(models):
        if utterances:
            offsets[:, :, column] = map_offsets(*stats.read(utterances), stats.relevance)
    return offsets


def score_gmm(experiment: Experiment, plan: Plan, trial_set: TrialSet) -> None:
    options, trials, cohort_data = plan.get(Gmm), trial_set.trials, plan.roles.cohort
    enrolled, cohort_stats = StoredStatistics.of(plan, trial_set.enrol_data), StoredStatistics.of(plan, cohort_data)
    candidates = list(cohort_stats.utterances)
    people = [cohort_data.person(utterance) or utterance for utterance in candidates]
    cohort = [[candidates[n]] for n in choose_cohort(candidates, people, options.cohort_size)] if options.t_norm else []
    enrolments = [[utt for utt in utts if utt in enrolled.utterances] for utts in trial_set.enrolments]
    frames = Frames(plan, trial_set.data)
    usable = np.flatnonzero(np.array([bool(utts) for utts in enrolments])[trials.model])
    usable = usable[np.argsort(trials.test[usable], kind="stable")]
    by_test = np.split(usable, np.searchsorted(trials.test[usable], np.arange(1, len(trials.tests))))
    trials_of = {
        test: own for test, own in zip(trials.tests, by_test, strict=True) if test in frames.counts and len(own)
    }
    output = plan.scores("gmm", trial_set, GMM_POINT)
    folder, parts = output.begin(), shards(list(trials_of), 16) if trials_of else []
    offsets = _offsets([(cohort_stats, utts) for utts in cohort] + [(enrolled, utts) for utts in enrolments])
    npy.save(scratch(folder), offsets=offsets)
    tasks = []
    for n, part in enumerate(parts):
        models = [(trials.model[trials_of[test]] + len(cohort)).tolist() for test in part]
        tasks.append(Task(folder, f"tests{n}", {"frames": frames.part(part), "models": models}))
    shared = {"ubm": enrolled.arguments[1], "top": options.top_gaussians, "cohort": len(cohort)}
    scores = np.full(len(trials), REJECT)
    for part, results in zip(
        parts, experiment.launcher.run(f"score gmm {trial_set.name}", score_tests, tasks, shared), strict=True
    ):
        for test, values in zip(part, results, strict=True):
            scores[trials_of[test]] = values
    store_scores(output, folder, trials, scores)
