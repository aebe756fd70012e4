"""Calibration and fusion by prior-weighted logistic regression."""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.evaluation.metrics import REJECT

# Keeps the weights finite, and defined when two systems are the same.
_RIDGE = 1e-7
_MAX_STEPS = 200


def has_speech(scores: Array) -> Array:
    return scores.min(axis=0) > REJECT


def rejecting(llrs: Array, spoken: Array) -> Array:
    """Give each trial without speech an LLR that rejects it: 1 below the lowest LLR, and at most -1."""
    return np.where(spoken, llrs, llrs[spoken].min(initial=0) - 1)


def _trial_weights(target: Array, prior: float, groups: Array | int = 0) -> Array:
    """Within each group, the two classes weigh as the prior says."""
    cell = 2 * groups + target
    sizes = np.bincount(cell)
    return np.where(target, prior, 1 - prior) / sizes[cell] * (2 / np.count_nonzero(sizes))


def trial_losses(llrs: Array, target: Array, prior: float) -> Array:
    """Each trial's share of the loss that calibration minimises."""
    return _trial_weights(target, prior) * np.logaddexp(0, (1 - 2.0 * target) * (llrs + np.log(prior / (1 - prior))))


def _regress(signed: Array, weight: Array, contrary: Array, ridge: Array, theta: Array) -> Array:
    """Logistic regression by damped Newton steps. With the weight `contrary`, a trial counts for the other class."""
    both = weight + contrary

    def loss(theta: Array) -> tuple[float, Array]:
        """The loss, and each trial's probability of the wrong class."""
        margin = theta @ signed
        small = np.exp(-np.minimum(np.abs(margin), 100))
        value = ridge @ theta**2 / 2 + both @ (np.log1p(small) - np.minimum(margin, 0)) + contrary @ margin
        return value, np.where(margin > 0, small, 1) / (1 + small)

    value, wrong = loss(theta)
    for _ in range(_MAX_STEPS):
        slope = ridge * theta - signed @ (both * wrong - contrary)
        step = np.linalg.solve((signed * (both * wrong * (1 - wrong))) @ signed.T + np.diag(ridge + 1e-14), slope)
        if slope @ step < 1e-12 * value:
            return theta - step
        new_value, new_wrong = loss(theta - step)
        while new_value > value - 1e-4 * slope @ step and slope @ step > 1e-15 * value:
            step /= 2
            new_value, new_wrong = loss(theta - step)
        theta = theta - step
        value, wrong = new_value, new_wrong
    return theta


@dataclass(frozen=True)
class Calibration:
    """llr = weights · scores + offset."""

    weights: Array
    offset: float

    @classmethod
    def fit(
        cls, scores: Array, target: Array, prior: float, penalties: Array | float = 0.0, groups: Array | int = 0
    ) -> Calibration:
        """From (systems, trials) scores. Trials without speech are left out.

        `penalties` are on the squared weights of the standardised scores; an infinite one leaves its system out.
        `groups` number the trials from 0, and each weighs the same.
        """
        used = has_speech(scores)
        scores, target, groups = scores[:, used], target[used], np.broadcast_to(groups, used.shape)[used]
        if target.all() or not target.any():
            return cls(np.zeros(len(scores)), 0.0)
        mean, deviation = scores.mean(axis=1), np.maximum(scores.std(axis=1), 1e-15)
        deviation = np.where(np.isinf(penalties), np.inf, deviation)
        signed = np.vstack([(scores - mean[:, None]) / deviation[:, None], np.ones(len(target))]) * (2.0 * target - 1)
        weight = _trial_weights(target, prior, groups)
        log_odds = np.log(prior / (1 - prior))
        ridge = np.append(np.full(len(scores), _RIDGE) + np.minimum(penalties, 1), 0)

        start = np.append(np.zeros(len(scores)), log_odds)
        theta = _regress(signed, weight, np.zeros(len(target)), ridge, start)
        margins = theta @ signed
        if margins[target].min() + margins[~target].min() > 1e-6:
            # Without an error the best slope is infinite. So, by Laplace's rule of succession, each class gets the
            # weight of one more trial, spread over the scores of the other class.
            class_size = np.where(target, target.sum(), (~target).sum())
            contrary = np.where(target, 1 - prior, prior) / (len(target) - class_size + 2) / class_size
            theta = _regress(signed, weight, contrary, ridge, start)
        weights = theta[:-1] / deviation
        return cls(weights, float(theta[-1] - log_odds - weights @ mean))

    def __call__(self, scores: Array) -> Array:
        """Log-likelihood ratios of (systems, trials) scores."""
        return rejecting(self.weights @ scores + self.offset, has_speech(scores))
