"""Stages 7 and 8: all points on dev, and the chosen ones on the other sets."""

from collections.abc import Sequence

from vcsvm.backend.methods import Point
from vcsvm.data.trial_set import TrialSet
from vcsvm.errors import Problems
from vcsvm.jobs.progress import say
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan
from vcsvm.stages.check import check_labels
from vcsvm.stages.gmm_scoring import score_gmm
from vcsvm.stages.scoring import score_vectors
from vcsvm.stages.tuning import Tuning


def _score(experiment: Experiment, plan: Plan, system: str, trial_set: TrialSet, points: Sequence[Point]) -> None:
    missing = [point for point in points if not plan.scores(system, trial_set, point).is_current()]
    say(f"{system} {trial_set.name}: {len(missing)} points to compute, {len(points) - len(missing)} up to date")
    if not missing:
        return
    # The methods or a list may have been edited since stage 1.
    check_labels(experiment, system)
    problems = Problems()
    experiment.roles.check_trials(trial_set, system, problems)
    problems.stop_if_any()
    if system == "gmm":
        score_gmm(experiment, plan, trial_set)
    else:
        score_vectors(experiment, plan, system, trial_set, missing)


def sweep_dev(experiment: Experiment) -> None:
    plan = Plan(experiment)
    for system in experiment.systems:
        tuning = Tuning(experiment, plan, system)
        for line in tuning.left_out:
            say(line)
        _score(experiment, plan, system, experiment.roles.dev, tuning.points)


def score_eval(experiment: Experiment) -> None:
    plan = Plan(experiment)
    if not experiment.roles.evals:
        say("there is no eval set")
    for system in experiment.systems:
        tuning = Tuning(experiment, plan, system)
        for trial_set in experiment.roles.evals:
            _score(experiment, plan, system, trial_set, tuning.for_eval)
