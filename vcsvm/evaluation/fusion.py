"""Fusion that weights the parts other than the best only as much as cross-validation over speakers supports."""

from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array, encode
from vcsvm.evaluation.calibration import Calibration, has_speech, trial_losses
from vcsvm.evaluation.metrics import REJECT, Roc

# On the squared weights of all standardised parts but the best. The first leaves the best part alone.
PENALTIES = (np.inf, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-6)
_FOLDS = 5


class Fusion(NamedTuple):
    calibration: Calibration
    held_out: Array  # Each trial's score under weights that were trained without its model's speaker.


def _best_part(scores: Array, target: Array) -> int:
    if target.all() or not target.any():
        return 0
    return int(np.argmax([abs(Roc.of(part, target).eer() - 50) for part in scores]))


def fuse(scores: Array, target: Array, prior: float, model_speaker: Array, test_speaker: Array) -> Fusion:
    """From (parts, trials) scores, with a speaker's number for both sides of each trial.

    The penalty is the largest whose held-out loss is within a standard error of the lowest.
    """
    usable = has_speech(scores)
    others = np.arange(len(scores)) != _best_part(scores[:, usable], target[usable])
    # Speakers with target trials are dealt first, so that each fold has its share of them.
    order = encode(np.concatenate([np.unique(model_speaker[target]), model_speaker, test_speaker]).tolist())
    speaker, other = np.split(order[-2 * len(target) :], 2)
    llrs, held_out = np.zeros((2, len(PENALTIES), len(target)))
    for fold in np.unique(speaker % _FOLDS):
        in_fold = speaker % _FOLDS == fold
        training = ~in_fold & (other % _FOLDS != fold)
        for n, penalty in enumerate(PENALTIES):
            fused = Calibration.fit(scores[:, training], target[training], prior, np.where(others, penalty, 0))(scores)
            llrs[n, in_fold] = fused[in_fold]
            # The folds are put on one scale without labels, or their offsets alone would add errors.
            held_out[n, in_fold] = (fused[in_fold] - fused[usable].mean()) / (fused[usable].std() or 1)
    losses = np.stack([np.bincount(speaker, trial_losses(row, target, prior) * usable) for row in llrs])
    excess = (losses - losses[losses.sum(axis=1).argmin()])[:, np.unique(speaker)]
    chosen = int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(excess.shape[1])))
    calibration = Calibration.fit(scores, target, prior, np.where(others, PENALTIES[chosen], 0))
    # The best part alone has no weights to hold out.
    return Fusion(calibration, np.where(usable, held_out[chosen] if chosen else calibration(scores), REJECT))
