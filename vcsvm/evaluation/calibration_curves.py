"""What the Tippett plot and the plot of the normalised Bayes error show of some log-likelihood ratios."""

from typing import NamedTuple

import numpy as np
import scipy

from vcsvm.arrays import Array
from vcsvm.evaluation.metrics import Roc

LOG_ODDS = np.linspace(-8, 8, 161)  # Of the priors at which the Bayes error is worked out.
SHARES = np.linspace(0, 1, 501)  # Of the trials, for the Tippett plot.


class CalibrationCurves(NamedTuple):
    """Lists, so that a report can keep them."""

    targets: list[float]  # The LLR below which each of the SHARES of the target trials lies.
    nontargets: list[float]
    actual: list[float]  # The normalised Bayes error at each of the LOG_ODDS.
    minimum: list[float]  # The same after the best calibration.

    @classmethod
    def of(cls, llrs: Array, target: Array) -> CalibrationCurves:
        """`llrs` are natural logarithms."""
        targets, nontargets = np.sort(llrs[target]), np.sort(llrs[~target])
        prior = scipy.special.expit(LOG_ODDS)
        guessing = np.minimum(prior, 1 - prior)  # The error of deciding by the prior alone.
        p_miss = np.searchsorted(targets, -LOG_ODDS) / len(targets)
        p_fa = 1 - np.searchsorted(nontargets, -LOG_ODDS) / len(nontargets)
        actual = (prior * p_miss + (1 - prior) * p_fa) / guessing
        hull_miss, hull_fa = Roc.of(llrs, target).hull.rates
        minimum = (np.outer(prior, hull_miss) + np.outer(1 - prior, hull_fa)).min(axis=1) / guessing
        quantiles = (np.quantile(values, SHARES, method="inverted_cdf") for values in (targets, nontargets))
        return cls(*(values.tolist() for values in (*quantiles, actual, minimum)))
