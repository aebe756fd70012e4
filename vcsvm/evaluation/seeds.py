"""Intervals for the mean of runs that differ only in their seed.

A draw adds two errors: that of the resampled speakers, and that of having only a few seeds. The second follows
Student's t. Resampling the seeds would make it far too small, since two or three of them often agree by chance.
"""

import numpy as np
import scipy

from vcsvm.arrays import Array, seeded
from vcsvm.evaluation.bootstrap import Estimate, over


def _one_runs_error(runs: list[Estimate], draws: int, name: object) -> Array:
    """Draws of how far chance moves one run, as far as these runs tell. One alone tells nothing."""
    if len(runs) < 2:
        return np.zeros(draws)
    quantiles = scipy.special.stdtrit(len(runs) - 1, (np.arange(draws) + 0.5) / draws)
    return np.std([run.value for run in runs], ddof=1) * seeded("seeds", name).permutation(quantiles)


def _mean(runs: list[Estimate], draws: int) -> Estimate:
    return over(np.mean, (Estimate(run.value, run.draws[:draws]) for run in runs))


def mean_over_seeds(runs: list[Estimate]) -> Estimate:
    """The mean EER of runs on the same trials."""
    draws = min(len(run.draws) for run in runs)
    mean, error = _mean(runs, draws), _one_runs_error(runs, draws, "mean") / np.sqrt(len(runs))
    return Estimate(mean.value, np.clip(mean.draws + error, 0, 100))


def difference_over_seeds(first: list[Estimate], second: list[Estimate]) -> Estimate:
    """The first mean less the second, on the same trials and draws of speakers.

    Each side has its own spread (Behrens and Fisher). A side with one run is taken to vary as the other side does.
    """
    draws = min(len(run.draws) for run in (*first, *second))
    if len(first) == 1 or len(second) == 1:
        several = max(first, second, key=len)
        error = _one_runs_error(several, draws, "both") * np.sqrt(1 + 1 / len(several))
    else:
        error = _one_runs_error(first, draws, "first") / np.sqrt(len(first))
        error -= _one_runs_error(second, draws, "second") / np.sqrt(len(second))
    difference = _mean(first, draws) - _mean(second, draws)
    return Estimate(difference.value, difference.draws + error)
