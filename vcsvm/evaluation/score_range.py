"""Where a system's scores lie on dev. It tells placeholders from scores, and another system's file from its own."""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.evaluation.metrics import REJECT

_FAR = 4  # A placeholder lies so many times the width of both classes beyond them.
_MAD_TO_DEVIATION = 1.4826
_SAMPLE = 2000  # Scores of each kind that a distribution is judged by.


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


@dataclass(frozen=True)
class ScoreRange:
    fences: tuple[float, float]  # Beyond these, a number is a placeholder.
    targets: Array  # The ordinary scores of dev, sorted.
    nontargets: Array

    @classmethod
    def of(cls, scores: Array, target: Array) -> "ScoreRange":
        """Both classes must have scores above REJECT."""
        classes = [scores[(scores > REJECT) & chosen] for chosen in (target, ~target)]
        low, high = sorted(float(np.median(own)) for own in classes)
        width = high - low + sum(map(_deviation, classes))
        fences = low - _FAR * width, high + _FAR * width
        return cls(fences, *(np.sort(own[(own >= fences[0]) & (own <= fences[1])]) for own in classes))

    def is_placeholder(self, scores: Array) -> Array:
        """Not REJECT, which stands for a trial without speech, and has a rule of its own."""
        return (scores > REJECT) & ((scores < self.fences[0]) | (scores > self.fences[1]))

    def bounded(self, scores: Array) -> Array:
        """With dev's lowest or highest ordinary score for each placeholder."""
        lowest, highest = min(self.targets[0], self.nontargets[0]), max(self.targets[-1], self.nontargets[-1])
        return np.where(self.is_placeholder(scores), np.clip(scores, lowest, highest), scores)

    def distance(self, scores: Array) -> float:
        """From 0 to 1: how unlike dev's these scores are, whatever their share of targets, and beyond chance.

        It is the least Kolmogorov-Smirnov distance to a mixture of dev's two classes.
        """
        scores = scores[scores > REJECT]
        ordinary = scores[~self.is_placeholder(scores)]
        if 2 * len(ordinary) <= len(scores):
            return float(len(scores) > 0)
        samples = [_sample(own) for own in (ordinary, self.targets, self.nontargets)]
        edges = np.concatenate(samples)
        found, targets, nontargets = (np.searchsorted(own, edges, "right") / len(own) for own in samples)
        shares = np.linspace(0, 1, 51)[:, None]
        least = np.abs(found - shares * targets - (1 - shares) * nontargets).max(axis=1).min()
        chance = 1.36 * np.sqrt(1 / len(ordinary) + 1 / len(self.nontargets))  # At the level of 5%.
        return float(max(0, least - chance))
