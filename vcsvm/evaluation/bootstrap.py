"""Intervals for the EER, from resampling speakers: trials that share one are not independent.

A draw takes the speakers with replacement. A target trial then counts as often as its speaker was
drawn, and a non-target trial as often as the product for its two speakers. Systems on the same
trials get the same draws, so their differences and ratios are paired.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from vcsvm.arrays import Array, blocks, seeded
from vcsvm.evaluation.metrics import Roc, crossing

# Thresholds lie at up to this many target scores, closer together at low miss rates.
_THRESHOLDS = 400


def linked_speakers(count: int, links: Array) -> Array:
    """A speaker number for each of `count` items, where the (2, n) `links` join items of one person."""
    graph = sparse.coo_array((np.ones(links.shape[1], bool), (links[0], links[1])), (count, count))
    return connected_components(graph, directed=False)[1]


class SpeakerBootstrap:
    def __init__(self, model_speaker: Array, test_speaker: Array, target: Array, draws: int, seed: int = 0) -> None:
        """The first three have one value for each trial."""
        people, index = np.unique(np.concatenate([model_speaker, test_speaker]), return_inverse=True)
        self.speakers, self._target = len(people), target
        pairs, self._pair = np.unique(index[: len(target)] * len(people) + index[len(target) :], return_inverse=True)
        self._first, self._second = np.divmod(pairs, len(people))
        picks = seeded("bootstrap", seed).integers(len(people), size=(draws, len(people)))
        self._drawn = np.stack([np.bincount(row, minlength=len(people)) for row in picks], axis=1).astype(np.float32)

    def eers(self, scores: Array) -> Array:
        """The EER in percent of each draw; NaN for one that lacks a class."""
        ranked = np.sort(scores[self._target])
        if len(ranked) > _THRESHOLDS:
            ranked = ranked[np.rint(np.linspace(0, 1, _THRESHOLDS) ** 2 * (len(ranked) - 1)).astype(int)]
        edges = np.unique(np.concatenate([ranked, np.nextafter(ranked, np.inf)]))
        bins = np.searchsorted(edges, scores, side="right")
        tables = [
            sparse.csr_array((np.ones(side.sum()), (bins[side], self._pair[side])), (len(edges) + 1, len(self._first)))
            for side in (self._target, ~self._target)
        ]
        eers = []
        for part in blocks(self._drawn.shape[1], max(1, (1 << 23) // len(self._first))):
            drawn = self._drawn[:, part]
            weights = drawn[self._first] * np.where((self._first == self._second)[:, None], 1, drawn[self._second])
            missed, rejected = (np.pad(np.cumsum(table @ weights, axis=0), ((1, 0), (0, 0))).T for table in tables)
            with np.errstate(invalid="ignore", divide="ignore"):
                eers.append(100 * crossing(missed / missed[:, -1:], 1 - rejected / rejected[:, -1:]))
        return np.concatenate(eers)

    def estimate(self, scores: Array) -> "Estimate":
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

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws)

    def __rmul__(self, factor: float) -> "Estimate":
        return Estimate(factor * self.value, factor * self.draws)

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.draws)


def over(statistic: Callable[..., Array], estimates: Iterable[Estimate]) -> Estimate:
    """A statistic such as np.mean of figures that come from the same draws."""
    found = statistic([np.append(own.value, own.draws) for own in estimates], axis=0)
    return Estimate(float(found[0]), found[1:])


def pooled(estimates: Iterable[Estimate]) -> Estimate:
    """The mean of figures on different speakers. Shifting their draws against each other makes them independent."""
    return over(np.mean, (Estimate(own.value, np.roll(own.draws, n)) for n, own in enumerate(estimates)))


def over_seeds(estimates: list[Estimate], name: object) -> Estimate:
    """The mean of runs on the same trials. Each draw resamples the runs too, in a way that `name` seeds."""
    draws = np.stack([own.draws for own in estimates])
    picks = seeded("seeds", name).integers(len(draws), size=draws.shape)
    return Estimate(float(np.mean([own.value for own in estimates])), np.take_along_axis(draws, picks, 0).mean(axis=0))
