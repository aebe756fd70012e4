"""The jobs of score_gmm.py."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.score_norm import on_others
from vcsvm.dirs.frames import StoredStatistics, read_frames
from vcsvm.gmm.likelihood_ratio import AdaptedModels, map_offsets
from vcsvm.io import npy
from vcsvm.io.dubm import read_dubm
from vcsvm.io.output import scratch
from vcsvm.io.trials import Trials


class TrialsByTest(NamedTuple):
    trials: Array  # Their numbers, test by test.
    columns: Array  # For each of those, the place of its test in `models_of`.
    models_of: dict[str, Array]


def trials_by_test(trials: Trials, chosen: Array) -> TrialsByTest:
    """Tests of the same models come together, so that a job needs few of the models."""
    first_model = np.full(len(trials.tests), len(trials.models))
    np.minimum.at(first_model, trials.test[chosen], trials.model[chosen])
    tests_in_order = np.argsort(first_model, kind="stable")
    place_of_test = tests_in_order.argsort()[trials.test]
    chosen = chosen[np.argsort(place_of_test[chosen], kind="stable")]
    places, starts, columns = np.unique(place_of_test[chosen], return_index=True, return_inverse=True)
    models = np.split(trials.model[chosen], starts[1:])
    names = [trials.tests[test] for test in tests_in_order[places]]
    return TrialsByTest(chosen, columns, dict(zip(names, models, strict=True)))


def adapt(folder: Path, _: str, statistics: list[Any], models: list[tuple[int, list[str]]]) -> None:
    """Store the MAP offsets of all models. Each model is an index into `statistics`, and its utterances there."""
    opened = [StoredStatistics(**part) for part in statistics]
    offsets = np.zeros((*opened[0].gmm.means.shape, len(models)), np.float32)
    for column, (n, utterances) in enumerate(models):
        if utterances:
            offsets[:, :, column] = map_offsets(*opened[n].read(utterances), opened[0].relevance)
    npy.save(scratch(folder), offsets=offsets)


def _ratios(folder: Path, ubm: str, top: int, frames: Any, models: Array) -> Array:
    """The (models, utterances) LLRs. `models` are columns of the stored offsets."""
    adapted = AdaptedModels(read_dubm(Path(ubm)), npy.load(scratch(folder), "offsets").take(models, axis=2))
    return adapted.score((speech for _, _, speech in read_frames(**frames)), top)


def score_tests(folder: Path, name: str, ubm: str, top: int, frames: Any, cohort: int, models: list[list[int]]) -> None:
    """Store the LLRs of each test against its `models`, and against the cohort's models, which are the first ones."""
    needed = np.unique(np.concatenate([np.arange(cohort), *models]).astype(np.intp))
    ratios = _ratios(folder, ubm, top, frames, needed)
    of_trials = [column[np.searchsorted(needed, wanted)] for column, wanted in zip(ratios.T, models, strict=True)]
    npy.save_bundle(scratch(folder) / f"{name}.npz", trials=np.concatenate(of_trials), cohort=ratios[:cohort])


def score_cohort(
    folder: Path, name: str, ubm: str, top: int, frames: Any, models: list[int], speakers: list[int], tested: list[int]
) -> None:
    """Store the LLRs of a range of `models` on some cohort utterances, whose speakers are `tested`.

    The range starts with one cohort model for each of the `speakers`. Of those models, only the sums over the
    utterances of other speakers are kept.
    """
    of_cohort_models, ratios = np.split(_ratios(folder, ubm, top, frames, np.arange(*models)), [len(speakers)])
    sums = on_others(of_cohort_models, np.array(speakers), np.array(tested))
    npy.save_bundle(scratch(folder) / f"{name}.npz", ratios=ratios, sums=sums)
