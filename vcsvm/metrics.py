"""The report's figures as functions. Each takes scores and their labels, which are true or 1 for target trials."""

import numpy as np
from numpy.typing import ArrayLike

from vcsvm.arrays import Array
from vcsvm.evaluation import metrics
from vcsvm.evaluation.metrics import Costs, Roc

_USUAL = Costs()


def _checked(scores: ArrayLike, labels: ArrayLike) -> tuple[Array, Array]:
    values, given = np.asarray(scores, np.float64), np.asarray(labels)
    if values.shape != given.shape:
        raise ValueError(f"expected labels of shape {values.shape}, got {given.shape}")
    classes = set(np.unique(given).tolist())
    if classes not in ({0, 1}, {-1, 1}):
        raise ValueError(f"expected the labels True and False, 1 and 0, or 1 and -1; got {sorted(classes)[:5]}")
    if np.isnan(values).any():
        raise ValueError("a score is NaN")
    return values.ravel(), given.ravel() == 1


def _costs(p_target: float, c_miss: float, c_fa: float) -> Costs:
    if not (0 < p_target < 1 and 0 < c_miss < np.inf and 0 < c_fa < np.inf):
        raise ValueError(f"expected p_target between 0 and 1 and costs above 0, got {p_target}, {c_miss} and {c_fa}")
    return Costs(p_target, c_miss, c_fa)


def eer(scores: ArrayLike, labels: ArrayLike) -> float:
    """The equal error rate, in percent."""
    return Roc.of(*_checked(scores, labels)).eer()


def det_curve(scores: ArrayLike, labels: ArrayLike) -> tuple[Array, Array]:
    """Miss and false-alarm rates from 0 to 1, from accepting everything to rejecting everything."""
    return Roc.of(*_checked(scores, labels)).rates


def min_dcf(
    scores: ArrayLike,
    labels: ArrayLike,
    p_target: float = _USUAL.p_target,
    c_miss: float = _USUAL.c_miss,
    c_fa: float = _USUAL.c_fa,
) -> float:
    """The normalised detection cost at the best threshold."""
    return Roc.of(*_checked(scores, labels)).min_dcf(_costs(p_target, c_miss, c_fa))


def act_dcf(
    llrs: ArrayLike,
    labels: ArrayLike,
    p_target: float = _USUAL.p_target,
    c_miss: float = _USUAL.c_miss,
    c_fa: float = _USUAL.c_fa,
) -> float:
    """The same at the Bayes threshold, for natural log-likelihood ratios."""
    return metrics.actual_dcf(*_checked(llrs, labels), _costs(p_target, c_miss, c_fa))


def cllr(llrs: ArrayLike, labels: ArrayLike) -> float:
    """In bits."""
    return float(metrics.cllr(*_checked(llrs, labels)))


def min_cllr(scores: ArrayLike, labels: ArrayLike) -> float:
    """Cllr after the best monotonic calibration."""
    return Roc.of(*_checked(scores, labels)).min_cllr()
