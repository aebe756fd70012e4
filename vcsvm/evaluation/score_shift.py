"""How scores shift and stretch with an amount, such as the number of enrolment utterances."""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.evaluation.calibration import Calibration
from vcsvm.evaluation.metrics import REJECT

_RIDGE = 1e-4  # Few trials stand behind each amount, and with much enrolment they may hold no error.


@dataclass(frozen=True)
class ScoreShift:
    """Turns a score into the one that is the same evidence at the `usual` amount.

    With x = √(usual / amount) - 1, that is (1 + stretch x) score + shift x.
    """

    usual: float = 1.0
    stretch: float = 0.0
    shift: float = 0.0

    @classmethod
    def fit(cls, scores: Array, target: Array, amounts: Array, usual: float, prior: float) -> ScoreShift:
        """By one logistic regression, in which each amount has the same weight and the same prior."""
        spoken = scores > REJECT
        known = np.intersect1d(amounts[spoken & target], amounts[spoken & ~target])
        if len(known) < 2:
            return cls(usual)
        scores, target, amounts = (values[spoken & np.isin(amounts, known)] for values in (scores, target, amounts))
        x = np.sqrt(usual / amounts) - 1
        middle = float(scores[target].mean() + scores[~target].mean()) / 2
        penalties = np.array([0, _RIDGE, _RIDGE])
        groups = np.searchsorted(known, amounts)
        terms = np.stack([scores - middle, (scores - middle) * x, x])
        slope, stretch, shift = Calibration.fit(terms, target, prior, penalties, groups).weights
        return cls(usual, stretch / slope, (shift - stretch * middle) / slope) if slope > 0 else cls(usual)

    def __call__(self, scores: Array, amounts: Array) -> Array:
        """The shifted scores. x is limited so that the factor 1 + stretch x stays at 0.1 or more."""
        x = np.sqrt(self.usual / np.maximum(amounts, 1)) - 1
        x = np.where(self.stretch * x < -0.9, -0.9 / (self.stretch or 1), x)
        return np.where(scores > REJECT, (1 + self.stretch * x) * scores + self.shift * x, REJECT)
