"""Where a system's scores lie on dev. It tells placeholders from scores, and another system's file from its own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.evaluation.metrics import REJECT

_FAR = 4  # A placeholder lies so many times the width of both classes beyond them.
_MAD_TO_DEVIATION = 1.4826
_ENOUGH = 100  # The fewest scores whose spread is compared with dev's.
_SAMPLE = 2000  # Distributions are compared on about so many scores of each kind.


def _deviation(scores: Array) -> float:
    """A robust one. Where more than half of the scores are the same, it is that of their different values."""
    spread = np.median(np.abs(scores - np.median(scores)))
    if spread == 0:
        values = np.unique(scores)
        spread = np.median(np.abs(values - np.median(values)))
    return float(_MAD_TO_DEVIATION * spread)


def _sample(scores: Array) -> Array:
    ordered = np.sort(scores)
    return ordered[:: len(ordered) // _SAMPLE + 1]


class Likeness(NamedTuple):
    """How much some scores resemble dev's."""

    distance: float  # From 0 to 1: that of Kolmogorov and Smirnov, less what chance explains.
    spread: float  # Their interquartile range over dev's.
    outside: float  # The share of them beyond the outer percent of dev's classes. Under any mixture it is about 0.01.


@dataclass(frozen=True)
class ScoreRange:
    fences: tuple[float, float]  # Beyond these, a number is a placeholder.
    targets: Array  # The ordinary scores of dev, sorted.
    nontargets: Array

    @classmethod
    def of(cls, scores: Array, target: Array) -> ScoreRange:
        """Both classes must have scores above REJECT."""
        classes = [scores[(scores > REJECT) & chosen] for chosen in (target, ~target)]
        low, high = sorted(float(np.median(values)) for values in classes)
        width = high - low + sum(map(_deviation, classes))
        fences = low - _FAR * width, high + _FAR * width
        return cls(fences, *(np.sort(values[(values >= fences[0]) & (values <= fences[1])]) for values in classes))

    def is_placeholder(self, scores: Array) -> Array:
        """Not REJECT, which stands for a trial without speech, and has a rule of its own."""
        return (scores > REJECT) & ((scores < self.fences[0]) | (scores > self.fences[1]))

    def bounded(self, scores: Array) -> Array:
        """With dev's lowest or highest ordinary score for each placeholder."""
        lowest, highest = min(self.targets[0], self.nontargets[0]), max(self.targets[-1], self.nontargets[-1])
        return np.where(self.is_placeholder(scores), np.clip(scores, lowest, highest), scores)

    def compared(self, scores: Array) -> Likeness:
        """Compare scores with the best-fitting mixture of dev's classes, so their share of targets does not matter."""
        scores = scores[scores > REJECT]
        ordinary = scores[~self.is_placeholder(scores)]
        if 2 * len(ordinary) <= len(scores):
            return Likeness(float(len(scores) > 0), 1.0, 1.0)
        samples = [_sample(values) for values in (ordinary, self.targets, self.nontargets)]
        edges = np.sort(np.concatenate(samples))
        observed, targets, nontargets = (np.searchsorted(values, edges, "right") / len(values) for values in samples)
        shares = np.linspace(0, 1, 101)[:, None]
        mixtures = shares * targets + (1 - shares) * nontargets
        distances = np.abs(observed - mixtures).max(axis=1)
        chance = 1.36 * np.sqrt(1 / len(ordinary) + 1 / len(self.nontargets))  # At the level of 5%.

        def width(cumulative: Array) -> float:
            return float(np.ptp(edges[np.searchsorted(cumulative, [0.25, 0.75])]))

        # The quartiles of a mixture jump where its share is near one of them, so all that fit about as well count.
        widths = [width(mixture) for mixture in mixtures[distances <= distances.min() + 0.03]]
        nearest = float(np.clip(width(observed), min(widths), max(widths)))
        spread = width(observed) / nearest if nearest and len(ordinary) >= _ENOUGH else 1.0
        ends = np.array([np.quantile(values, [0.01, 0.99]) for values in (self.targets, self.nontargets)])
        outside = np.count_nonzero((ordinary < ends.min()) | (ordinary > ends.max())) / max(len(ordinary), _ENOUGH)
        return Likeness(float(max(0, distances.min() - chance)), spread, float(outside))
