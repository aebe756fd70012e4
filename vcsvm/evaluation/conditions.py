"""A trial's conditions: what its two recordings are like, and what they share that is not the voice."""

from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array, blocks

BANDS = 13
# The parts of a quality vector of features/quality.py: single numbers, the first being the log length; then some
# curves over the bands; then the fine structure of the background's spectrum.
_NUMBERS = slice(0, 19)
_CURVES = slice(_NUMBERS.stop, _NUMBERS.stop + 7 * BANDS)
_BACKGROUND = slice(_CURVES.stop, _CURVES.stop + 225)
QUALITY_SIZE = _BACKGROUND.stop
# Columns of the conditions: how unusual both recordings are; and all that describe each side, except its length.
BOTH_ODD = 2 * _NUMBERS.stop
OF_EACH_SIDE = slice(2, BOTH_ODD + 1)
CUT_BANDS = slice(BOTH_ODD - 4, BOTH_ODD)  # How far the lowest and the highest band are cut off, on either side.
SHARED = slice(-6, None)  # How alike the backgrounds are, and how the Gaussians agree.
_MODELS_AT_ONCE, _TESTS_AT_ONCE = 32, 512


class Profiles(NamedTuple):
    """What the calibration knows about some recordings. A model's profile is the mean of its recordings' profiles."""

    quality: Array  # (recordings, QUALITY_SIZE + 1): last comes how oddly the frames are spread over the Gaussians.
    directions: Array  # (recordings, gaussians, dimension): each Gaussian's part of the supervector, at unit length.

    @classmethod
    def of(cls, quality: Array, supervectors: Array, counts: Array, weights: Array) -> Profiles:
        """`counts` are (recordings, gaussians), and `weights` their shares in the UBM's training set."""
        shares = counts / counts.sum(axis=1, keepdims=True)
        divergence = np.vecdot(shares, np.log(shares / weights + 1e-10))
        parts = supervectors.reshape(len(supervectors), len(weights), -1)
        directions = parts / (np.sqrt(np.vecdot(parts, parts))[:, :, None] + np.float32(1e-20))
        return cls(np.column_stack([quality, divergence.astype(np.float32)]), directions)

    @classmethod
    def without_supervectors(cls, quality: Array) -> Profiles:
        """For a run that has no UBM. The conditions that come from supervectors are then the same in all trials."""
        zeros = np.zeros((len(quality), 1), np.float32)
        return cls(np.hstack([quality, zeros]), zeros[:, :, None])

    def averaged(self, groups: list[Array]) -> Profiles:
        """A profile for each group of rows."""
        return Profiles(*(np.stack([part[rows].mean(axis=0) for rows in groups]) for part in self))


def _compared_qualities(model: Array, test: Array) -> Array:
    """The lower and the higher of each number, how far apart each curve is, and how alike the backgrounds are."""
    pairs = model[:, _NUMBERS], test[:, _NUMBERS]
    numbers = np.stack([np.minimum(*pairs), np.maximum(*pairs)], axis=2)
    both_odd = np.minimum(model[:, -1], test[:, -1])
    differences = (model[:, _CURVES] - test[:, _CURVES]).reshape(len(test), -1, BANDS)
    distances = np.log(np.linalg.norm(differences, axis=2) + 0.3)
    same_background = np.vecdot(model[:, _BACKGROUND], test[:, _BACKGROUND])
    return np.column_stack([numbers.reshape(len(test), -1), both_odd, distances, same_background])


def _spread_of_agreement(cosines: Array) -> Array:
    """(trials, 5) statistics of the (trials, gaussians) cosines between the two sides.

    The same voice makes all Gaussians agree a little, and a shared sound makes a few agree a lot.
    """
    cosines, count = np.sort(cosines, axis=1), cosines.shape[1]
    mean = cosines.mean(axis=1)
    tails = cosines[:, -max(1, count // 80) :], cosines[:, -max(1, count // 32) :], cosines[:, : max(1, count // 4)]
    return np.column_stack([mean, cosines.std(axis=1), *(tail.mean(axis=1) - mean for tail in tails)])


def trial_conditions(models: Profiles, tests: Profiles, model: Array, test: Array) -> Array:
    """(trials, conditions) in float32, for the trials that join those rows of the models and the tests."""
    order = np.argsort(model, kind="stable")
    parts = []
    for rows in blocks(len(models.quality), _MODELS_AT_ONCE):
        trials = order[slice(*np.searchsorted(model, [rows.start, rows.stop], sorter=order))]
        needed, column = np.unique(test[trials], return_inverse=True)
        for columns in blocks(len(needed), _TESTS_AT_ONCE):
            here = (column >= columns.start) & (column < columns.stop)
            chosen = trials[here]
            products = models.directions[rows].transpose(1, 0, 2) @ tests.directions[needed[columns]].transpose(1, 2, 0)
            cosines = products[:, model[chosen] - rows.start, column[here] - columns.start].T
            qualities = _compared_qualities(models.quality[model[chosen]], tests.quality[test[chosen]])
            parts.append((chosen, np.hstack([qualities, _spread_of_agreement(cosines)], dtype=np.float32)))
    conditions = np.empty((len(model), parts[0][1].shape[1]), np.float32)
    for chosen, values in parts:
        conditions[chosen] = values
    return conditions
