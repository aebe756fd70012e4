"""Which trials are wrong at the EER, and whether a few speakers or sessions hold most of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from vcsvm.arrays import Array

_FEW = 3  # Speakers or sessions.
_CHANCE = 0.01  # How often errors that fall at random may be blamed on somebody.


def eer_threshold(scores: Array, target: Array) -> float:
    """The score from which to accept, so that the miss and false-alarm rates are as near each other as can be."""
    targets, nontargets = np.sort(scores[target]), np.sort(scores[~target])
    candidates = np.unique(scores)
    miss_rates = np.searchsorted(targets, candidates) / len(targets)
    false_alarm_rates = 1 - np.searchsorted(nontargets, candidates) / len(nontargets)
    return float(candidates[np.abs(miss_rates - false_alarm_rates).argmin()])


class Culprits(NamedTuple):
    labels: list[int]
    errors: int  # Those that involve any of them.
    share_of_trials: float


def culprits(sides: Sequence[Array], wrong: Array) -> Culprits | None:
    """The fewest labels that are involved in most errors, but in a much smaller share of the trials.

    None if there are none, or if chance would explain it.

    `sides` are the (trials,) labels of the models and of the tests, with -1 for none. `wrong` marks the errors.
    """
    model, test = sides
    total = int(wrong.sum())
    candidates = int(max(model.max(initial=0), test.max(initial=0))) + 1
    labels: list[int] = []
    involved = np.zeros(len(wrong), bool)
    while len(labels) < _FEW:
        left = wrong & ~involved
        named = np.concatenate([model[left], test[left & (test != model)]])
        if not (named >= 0).any():
            return None
        labels.append(int(np.bincount(named[named >= 0]).argmax()))
        involved |= (model == labels[-1]) | (test == labels[-1])
        errors, share = int((wrong & involved).sum()), float(involved.mean())
        # The worst labels were picked, so the chance of so many errors counts once for each possible pick.
        chance = scipy.special.bdtrc(errors - 1, total, share) * math.comb(candidates, len(labels))
        if errors > total / 2 and errors / total > 2 * share and chance < _CHANCE:
            return Culprits(labels, errors, share)
    return None


def rates_in_bins(values: Array, target: Array, wrong: Array, bins: int = 5) -> list[list[float]]:
    """Sort the trials by a value into bins of about equal size.

    For each bin that has both classes, returns its median value, its miss rate and its false-alarm rate in percent.
    """
    numbers = np.searchsorted(np.quantile(values, np.arange(1, bins) / bins), values)
    rows = []
    for number in np.unique(numbers):
        inside = numbers == number
        if target[inside].any() and not target[inside].all():
            rates = wrong[inside & target].mean(), wrong[inside & ~target].mean()
            rows.append([float(np.median(values[inside])), *(100 * float(rate) for rate in rates)])
    return rows
