"""Error rates and costs of a set of scores. Tied scores always stay on one side of a threshold."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from vcsvm.arrays import Array

# The score of a trial whose model or test has no speech: below any real one.
REJECT = -1e6


class Costs(NamedTuple):
    p_target: float = 0.01
    c_miss: float = 10.0
    c_fa: float = 1.0

    @property
    def effective_prior(self) -> float:
        miss = self.p_target * self.c_miss
        return miss / (miss + (1 - self.p_target) * self.c_fa)

    @property
    def threshold(self) -> float:
        """The Bayes threshold on a log-likelihood ratio."""
        return float(np.log((1 - self.effective_prior) / self.effective_prior))

    def normalised(self, p_miss: Array | float, p_fa: Array | float) -> Array:
        """The detection cost, over that of the better of always accepting and always rejecting."""
        prior = self.effective_prior
        return np.asarray(prior * p_miss + (1 - prior) * p_fa) / min(prior, 1 - prior)


def crossing(p_miss: Array, p_fa: Array) -> Array:
    """Where rising miss rates meet falling false-alarm rates along the last axis, by linear interpolation."""
    gap = p_miss - p_fa
    after = np.argmax(gap >= 0, axis=-1)[..., None]
    gap0, gap1 = (np.take_along_axis(gap, at, -1)[..., 0] for at in (after - 1, after))
    miss0, miss1 = (np.take_along_axis(p_miss, at, -1)[..., 0] for at in (after - 1, after))
    return miss0 + (miss1 - miss0) * gap0 / (gap0 - gap1)


def _rates(targets: Array, nontargets: Array) -> tuple[Array, Array]:
    missed, rejected = (np.concatenate([[0], np.cumsum(counts)]) for counts in (targets, nontargets))
    return missed / missed[-1], 1 - rejected / rejected[-1]


@dataclass(frozen=True)
class Roc:
    """Counts of trials in rising score bins. Runs of one class are one bin, which loses no corner of the curve."""

    targets: Array
    nontargets: Array

    @classmethod
    def of(cls, scores: Array, target: Array) -> Roc:
        values, tied = np.unique(scores[target], return_counts=True)
        others = np.sort(scores[~target])
        edges = np.stack([np.searchsorted(others, values, side) for side in ("left", "right")], axis=1)
        nontargets = np.diff(np.concatenate([[0], edges.ravel(), [len(others)]]))
        targets = np.zeros(len(nontargets), np.int64)
        targets[1::2] = tied
        used = targets + nontargets > 0
        return cls(targets[used], nontargets[used])

    @cached_property
    def rates(self) -> tuple[Array, Array]:
        """Miss and false-alarm rates, from accepting everything to rejecting everything."""
        return _rates(self.targets, self.nontargets)

    @cached_property
    def hull(self) -> Roc:
        """The convex hull: bins pooled until the share of targets rises (PAV)."""
        sizes = self.targets + self.nontargets
        starts = scipy.optimize.isotonic_regression(self.targets / sizes, weights=sizes).blocks[:-1]
        return Roc(np.add.reduceat(self.targets, starts), np.add.reduceat(self.nontargets, starts))

    def eer(self) -> float:
        """In percent."""
        return 100 * float(crossing(*self.rates))

    def min_dcf(self, costs: Costs) -> float:
        return float(costs.normalised(*self.rates).min())

    def min_cllr(self) -> float:
        target, nontarget = (counts / counts.sum() for counts in (self.hull.targets, self.hull.nontargets))
        both = target + nontarget
        return sum(float(p[p > 0] @ np.log2(both[p > 0] / p[p > 0])) for p in (target, nontarget)) / 2


def cllr(llrs: Array, target: Array) -> float:
    return float(np.logaddexp(0, -llrs[target]).mean() + np.logaddexp(0, llrs[~target]).mean()) / (2 * np.log(2))


def actual_dcf(llrs: Array, target: Array, costs: Costs) -> float:
    accepted = llrs >= costs.threshold
    return float(costs.normalised(1 - accepted[target].mean(), accepted[~target].mean()))


FIGURES = ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr", "hull_eer")


def summarise(scores: Array, llrs: Array | None, target: Array, costs: Costs) -> dict[str, float]:
    """All figures and both counts. The figures are NaN if either class is missing, and two of them without `llrs`."""
    counts = {"n_target": int(target.sum()), "n_nontarget": int((~target).sum())}
    if not all(counts.values()):
        return dict.fromkeys(FIGURES, np.nan) | counts
    roc = Roc.of(scores, target)
    actual = (np.nan, np.nan) if llrs is None else (actual_dcf(llrs, target, costs), cllr(llrs, target))
    values = roc.eer(), roc.min_dcf(costs), *actual
    return dict(zip(FIGURES, (*values, roc.min_cllr(), roc.hull.eer()), strict=True)) | counts
