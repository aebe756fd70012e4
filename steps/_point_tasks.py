"""How score_trials.py cuts a sweep into tasks, and puts their results together."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.axes import ALL
from vcsvm.backend.points import Point
from vcsvm.io import npy
from vcsvm.io.output import scratch
from vcsvm.io.trials import Trials
from vcsvm.jobs.tasks import Task, shards

_MODELS_PER_TASK = 400
_MODELS_PER_LARGE_TASK = 200  # Among a large background, so many are work enough for a job.


def _model_ranges(trials: Trials, large: bool) -> list[tuple[int, int]]:
    """The first and the last model of each task."""
    parts = shards(range(len(trials.models)), _MODELS_PER_LARGE_TASK if large else _MODELS_PER_TASK)
    return [(part[0], part[-1]) for part in parts]


def _cost(point: Point, norms: set[str]) -> float:
    """A guess at the time, where that of a plain SVM is 1."""
    cost = 1.0
    if point.scorer != "svm":
        cost = 0.3
    elif point.corank_used == ALL:
        cost = 5.0
    return cost if norms == {"none"} else 4 * cost


def point_tasks(
    trials: Trials, folders: Mapping[Point, Path], scoring: Mapping[Point, dict[str, Any]], large: bool
) -> list[Task]:
    """The tasks of `_point_jobs.score_points`. Each point has its unfinished folder, and its C and normalisation."""
    # Points that differ only in their normalisation share their models, so they go to one task.
    same_models = defaultdict(list)
    for point in folders:
        same_models[point._replace(score_norm=None)].append(point)
    # Each point starts from the models of the one before, and those are most alike along a row of ξ.
    rows = defaultdict(list)
    for point, points in same_models.items():
        rows[point.row].append(points)

    tasks = []
    for row, groups in rows.items():
        for points in groups:
            cost = _cost(points[0], {scoring[point]["score_norm"] for point in points})
            work = [(point, scoring[point], folders[point]) for point in points]
            for first, last in _model_ranges(trials, large):
                group = f"models{first}" if large else row.name
                task = Task(
                    folders[points[0]], f"models{first}", {"points": work, "models": (first, last)}, cost, group
                )
                if not all((scratch(folders[point]) / f"{task.name}.npy").exists() for point in points):
                    task.receipt.unlink(missing_ok=True)  # An interrupted run did it for fewer points.
                tasks.append(task)
    if large:  # A job keeps the inner products among each model's impostors, so it takes a model through all points.
        tasks.sort(key=lambda task: task.arguments["models"])
    return tasks


def collected_scores(trials: Trials, folder: Path, large: bool) -> tuple[Array, list[str]]:
    """One point's scores in the order of the trials, and the models that give every test the same score."""
    scores, constant = np.empty(len(trials)), []
    for first, last in _model_ranges(trials, large):
        scores[(trials.model >= first) & (trials.model <= last)] = npy.load(scratch(folder), f"models{first}")
        constant += [trials.models[number] for number in npy.load(scratch(folder), f"constant{first}")]
    return scores, constant
