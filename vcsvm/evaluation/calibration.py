"""Calibration and fusion by prior-weighted logistic regression."""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.evaluation.metrics import REJECT

# Keeps the weights finite when dev has no errors, and defined when two systems are the same.
_RIDGE = 1e-7


def _scored(scores: Array) -> Array:
    return scores.min(axis=0) > REJECT


@dataclass(frozen=True)
class Calibration:
    """llr = weights · scores + offset."""

    weights: Array
    offset: float

    @classmethod
    def fit(cls, scores: Array, target: Array, prior: float) -> "Calibration":
        """From (systems, trials) scores, by Newton's method. Trials without speech are left out."""
        scores, target = scores[:, _scored(scores)], target[_scored(scores)]
        if target.all() or not target.any():
            return cls(np.zeros(len(scores)), 0.0)
        mean, deviation = scores.mean(axis=1), np.maximum(scores.std(axis=1), 1e-12)
        signed = np.vstack([(scores - mean[:, None]) / deviation[:, None], np.ones(len(target))]) * (2.0 * target - 1)
        weight = np.where(target, prior / target.sum(), (1 - prior) / (~target).sum())
        log_odds = np.log(prior / (1 - prior))
        ridge = np.append(np.full(len(scores), _RIDGE), 0)

        def loss(theta: Array) -> tuple[float, Array]:
            """The objective, and each trial's posterior of the wrong class."""
            margin = theta @ signed
            small = np.exp(-np.abs(margin))
            value = weight @ (np.log1p(small) + np.maximum(-margin, 0)) + ridge @ theta**2 / 2
            return float(value), np.where(margin > 0, small, 1) / (1 + small)

        theta = np.append(np.zeros(len(scores)), log_odds)
        value, wrong = loss(theta)
        for _ in range(100):
            gradient = ridge * theta - signed @ (weight * wrong)
            step = np.linalg.solve(
                (signed * (weight * wrong * (1 - wrong))) @ signed.T + np.diag(ridge + 1e-14), gradient
            )
            if step @ gradient < 1e-13:
                break
            while (tried := loss(theta - step))[0] > value and np.abs(step).max() > 1e-12:
                step /= 2
            theta, (value, wrong) = theta - step, tried
        weights = theta[:-1] / deviation
        return cls(weights, float(theta[-1] - log_odds - weights @ mean))

    def __call__(self, scores: Array) -> Array:
        """Log-likelihood ratios of (systems, trials) scores.

        A trial without speech is rejected, as by its raw score: it gets one less than the lowest ratio, and than zero.
        """
        llrs, scored = self.weights @ scores + self.offset, _scored(scores)
        return np.where(scored, llrs, llrs[scored].min(initial=0) - 1)
