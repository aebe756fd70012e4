"""Signs that a column of numbers is, or is not, the score that goes with some labels."""

import numpy as np

from vcsvm.arrays import Array


def tendency(values: Array, target: Array) -> int:
    """1 if targets have the higher values, far beyond chance; -1 if the lower; else 0.

    This is Mann and Whitney's test at about one in a thousand. Trials are not independent, so in a long list the
    share of pairs in order must also be 0.05 away from a half.
    """
    targets, others = np.sort(values[target]), np.sort(values[~target])
    pairs = len(targets) * len(others)
    if not pairs:
        return 0
    above = sum(int(np.searchsorted(others, targets, side).sum()) for side in ("left", "right")) / (2 * pairs) - 0.5
    needed = max(0.05, 3.1 * ((len(values) + 1) / (12 * pairs)) ** 0.5)
    return int(np.sign(above)) if abs(above) > needed else 0


def is_decision(scores: Array, accepted: Array, crowd: int = 1) -> bool:
    """Whether a threshold on the scores gives `accepted`, with `crowd` scores close to it on each side.

    A system without errors leaves a wider gap between its classes. Few trials cannot show the difference.
    """
    if min(accepted.sum(), (~accepted).sum()) < crowd + 2 or len(scores) < 100:
        return False
    low, high = sorted((scores[accepted], scores[~accepted]), key=np.mean)
    if high.min() < low.max() or low.min() == low.max():  # Rounded scores may tie at the threshold.
        return False
    gap = np.partition(high, crowd - 1)[crowd - 1] - np.partition(low, -crowd)[-crowd]
    return bool(gap < 0.05 * (high.mean() - low.mean()) * crowd**0.5)
