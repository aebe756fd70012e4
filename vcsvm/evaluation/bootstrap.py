"""Intervals for the EER, from resampling speakers: trials that share one are not independent.

A draw takes the speakers with replacement. A target trial then counts as often as its speaker was
drawn, and a non-target trial as often as the product for its two speakers. Systems on the same
trials get the same draws, so their differences and ratios are paired.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy

from vcsvm.arrays import Array, blocks, seed_of, seeded
from vcsvm.evaluation.metrics import Roc, crossing

# Thresholds lie at up to this many target scores, closer together at low miss rates.
_THRESHOLDS = 400


def _eers(counts: Array) -> Array:
    """Each draw's EER, by bisection. `counts` has the (bins, 2, draws) weights of targets and non-targets."""
    for before, row in pairwise(counts):  # Several times as fast as cumsum along the first axis.
        row += before
    draws = np.arange(counts.shape[2])

    def rates(at: Array) -> tuple[Array, Array]:
        return counts[at, 0, draws] / counts[-1, 0], 1 - counts[at, 1, draws] / counts[-1, 1]

    low, high = np.zeros(len(draws), np.intp), np.full(len(draws), len(counts) - 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        for _ in range(len(counts).bit_length()):
            middle = (low + high) // 2
            p_miss, p_fa = rates(middle)
            is_past = p_miss >= p_fa
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        p_miss, p_fa = rates(np.stack([low, high]))
        return 100 * crossing(p_miss.T, p_fa.T)


class SpeakerBootstrap:
    def __init__(self, model_speaker: Array, test_speaker: Array, target: Array, draws: int, seed: int = 0) -> None:
        """The first three have one value for each trial."""
        people, index = np.unique(np.concatenate([model_speaker, test_speaker]), return_inverse=True)
        self.speakers, self._target = len(people), target
        pairs, self._pair = np.unique(index[: len(target)] * len(people) + index[len(target) :], return_inverse=True)
        self._first, self._second = np.divmod(pairs, len(people))
        picks = seeded("bootstrap", seed).integers(len(people), size=(draws, len(people)))
        self._drawn = np.stack([np.bincount(row, minlength=len(people)) for row in picks], axis=1).astype(np.float32)
        self._parts = blocks(draws, max(1, (1 << 22) // len(pairs)))

    @cached_property
    def identity(self) -> int:
        """A hash of the trials' speakers and the draws."""
        parts = self._target, self._pair, self._first, self._second, self._drawn
        return seed_of(self.speakers, *(hashlib.sha256(part.tobytes()).digest() for part in parts))

    def _weights(self, part: slice) -> Array:
        """The (pairs of speakers, draws) numbers of times that a trial of that pair counts."""
        drawn = self._drawn[:, part]
        return drawn[self._first] * np.where((self._first == self._second)[:, None], 1, drawn[self._second])

    @cached_property
    def _first_weights(self) -> Array:
        return self._weights(self._parts[0]).astype(np.float64)

    def eers(self, scores: Array) -> Array:
        """The EER in percent of each draw; NaN for one that lacks a class."""
        ranked = np.sort(scores[self._target])
        if len(ranked) > _THRESHOLDS:
            ranked = ranked[np.rint(np.linspace(0, 1, _THRESHOLDS) ** 2 * (len(ranked) - 1)).astype(int)]
        edges = np.unique(np.concatenate([ranked, np.nextafter(ranked, np.inf)]))
        # Each bin has a row for targets and one for non-targets. The first bin stays empty.
        rows = 2 * (1 + np.searchsorted(edges, scores, side="right")) + ~self._target
        # The number of trials in each row, for each pair of speakers.
        table = scipy.sparse.csr_array(
            (np.ones(len(rows)), (rows, self._pair)), (2 * (len(edges) + 2), len(self._first))
        )
        weights = (self._weights(part) if part.start else self._first_weights for part in self._parts)
        return np.concatenate([_eers((table @ part).reshape(len(edges) + 2, 2, -1)) for part in weights])

    def estimate(self, scores: Array) -> Estimate:
        return Estimate(Roc.of(scores, self._target).eer(), self.eers(scores))


def interval(draws: Array) -> tuple[float, float]:
    """The central 95% of the draws that are numbers."""
    draws = draws[~np.isnan(draws)]
    if not len(draws):
        return np.nan, np.nan
    low, high = np.quantile(draws, [0.025, 0.975], method="inverted_cdf")
    return float(low), float(high)


@dataclass(frozen=True)
class Estimate:
    """A figure on all trials, and in each draw."""

    value: float
    draws: Array

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.draws - other.draws)

    def __rmul__(self, factor: float) -> Estimate:
        return Estimate(factor * self.value, factor * self.draws)

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.draws)


def over(statistic: Callable[..., Array], estimates: Iterable[Estimate]) -> Estimate:
    """A statistic such as np.mean of figures that come from the same draws."""
    values = statistic([np.append(estimate.value, estimate.draws) for estimate in estimates], axis=0)
    return Estimate(float(values[0]), values[1:])


def pooled(estimates: Iterable[Estimate]) -> Estimate:
    """The mean of figures on different speakers. Shifting their draws against each other makes them independent."""
    return over(np.mean, (Estimate(estimate.value, np.roll(estimate.draws, n)) for n, estimate in enumerate(estimates)))
