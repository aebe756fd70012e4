"""A calibration that knows the recordings. It is fitted to dev in simulated scenes.

A small network reads a trial's conditions z: the length, noise and reverberation of its two sides, and what they share.
It gives two lines, each slope(z) (score - threshold(z)), and the LLR is their soft minimum. So the LLR always rises
with the score, but it can level off where a shared sound would explain a high score as well as the voice does.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import scipy

from vcsvm.arrays import Array, seeded
from vcsvm.evaluation.calibration import rejecting
from vcsvm.evaluation.conditions import BOTH_ODD, CUT_BANDS, OF_EACH_SIDE, SHARED
from vcsvm.evaluation.sides import BOTH

# The settings below were chosen on dev. These are the weights in the loss of the four groups of sides.py, for
# non-targets and for targets. Mild scenes look undistorted, which lowers the LLRs of undistorted trials; the high
# weight of undistorted targets makes up for that.
_WEIGHTS = np.array([[2.0, 5.0], [1.3, 1.3], [1.0, 1.0], [0.3, 0.3]])
_NETWORKS, _HIDDEN = 3, 12
# The scores are LLRs for recordings like dev's. A much steeper line than that could only be learning trials by heart.
_STEEPEST, _THRESHOLD_UNIT = 1.4, 10.0
_DECAY = 3e-3
# With fewer speakers in dev, the decay and the weight of lenient scenes rise, and the conditions are blurred by noise
# of up to one deviation. Else a network would know those few people by their conditions.
ENOUGH_SPEAKERS = 30
_BLUR_OF_SHARED = 0.3  # Those that show a shared sound are blurred less, as safety rests on them.
_FIRST_STEPS, _FURTHER_STEPS = 30, 50
_LENIENT_LLR, _LENIENT_WEIGHT, _LOW_LOG_ODDS = 1.0, 80, -2.3
_UNFAMILIAR_COST = 2.0  # What the LLR loses for each deviation by which a recording lies outside all that was fitted.
_MOST_UNFAMILIAR = 10.0  # Deviations.
_LEAST_BAND_DEVIATION = 0.25  # In log power. A few scenes may cut off no band, and so show no spread at all.


def _layers(parameters: Array) -> tuple[Array, Array]:
    """The (conditions + 1, hidden) and (hidden + 1, 4) weights. The last row of each is its bias."""
    first, second = np.split(parameters, [-4 * (_HIDDEN + 1)])
    return first.reshape(-1, _HIDDEN), second.reshape(-1, 4)


def _forward(parameters: Array, conditions: Array, scores: Array) -> tuple[Array, Array, Array, Array]:
    """The hidden layer, the (2, trials) slopes and values of the lines, and the LLRs."""
    first, second = _layers(parameters.astype(conditions.dtype))
    hidden = np.tanh(conditions @ first[:-1] + first[-1])
    outputs = second[:-1].T @ hidden.T + second[-1][:, None]
    slopes = _STEEPEST / 2 * (1 + np.tanh(outputs[2:]))
    lines = slopes * (scores - _THRESHOLD_UNIT * outputs[:2])
    return hidden, slopes, lines, lines.min(axis=0) - np.log1p(np.exp(-np.minimum(np.abs(lines[0] - lines[1]), 50)))


class Examples(NamedTuple):
    """Trials to fit to, in single precision."""

    conditions: Array  # (trials, conditions), standardised.
    scores: Array
    signs: Array  # 1 for a target, and -1 for a non-target.
    weights: Array
    log_odds: Array  # Of the prior at which each trial's loss is taken.


def loss_and_gradient(parameters: Array, examples: Examples, decay: float) -> tuple[float, Array]:
    """The weighted cross-entropy of the LLRs, plus the decay of the parameters."""
    conditions, scores, signs, weights, log_odds = examples
    hidden, slopes, lines, llrs = _forward(parameters, conditions, scores)
    margins = signs * (llrs + log_odds)
    odds = np.exp(-np.minimum(np.abs(margins), 30))
    loss = np.sum(weights * (np.log1p(odds) - np.minimum(margins, 0)), dtype=np.float64)

    by_llr = -weights * signs * np.where(margins > 0, odds, 1) / (1 + odds)
    by_line = by_llr * np.exp(np.maximum(llrs - lines, -20))
    by_output = np.vstack([-by_line * slopes * _THRESHOLD_UNIT, by_line * lines * 2 * (1 - slopes / _STEEPEST)]).T
    by_hidden = by_output @ _layers(parameters.astype(llrs.dtype))[1][:-1].T * (1 - hidden**2)
    ones = np.ones(len(llrs), llrs.dtype)
    parts = conditions.T @ by_hidden, ones @ by_hidden, hidden.T @ by_output, ones @ by_output
    gradient = np.concatenate([part.ravel() for part in parts], dtype=np.float64)
    return float(loss + decay / 2 * parameters @ parameters), gradient + decay * parameters


def _trained(examples: Examples, in_scene: Array, scenes: Array, caution: float, seed: int) -> Array:
    """One network's parameters. `in_scene` are the rows of the strangers who share a scene, and `scenes` say which."""

    def descend(start: Array, examples: Examples, steps: int) -> Array:
        arguments = examples, _DECAY * caution
        return scipy.optimize.minimize(
            loss_and_gradient, start, arguments, "L-BFGS-B", jac=True, options={"maxiter": steps}
        ).x

    size = (examples.conditions.shape[1] + 1) * _HIDDEN + (_HIDDEN + 1) * 4
    parameters = descend(seeded("calibration", seed).normal(0, 0.1, size), examples, _FIRST_STEPS)

    # A user lives in one scene, and not in the average of all. So the strangers of the scenes that are too lenient
    # count once more, at a low prior, where only an LLR near the threshold costs anything.
    strangers = Examples(*(part[in_scene] for part in examples))
    is_lenient = _forward(parameters, strangers.conditions, strangers.scores)[-1] > _LENIENT_LLR
    shares = (np.bincount(scenes, is_lenient)[scenes] / np.bincount(scenes)[scenes]).astype(np.float32)
    weight = _LENIENT_WEIGHT * caution * min(caution, 2.5)
    again = strangers._replace(weights=strangers.weights * shares * weight, log_odds=strangers.log_odds + _LOW_LOG_ODDS)
    both = Examples(
        *(np.concatenate([first, second[shares > 0]]) for first, second in zip(examples, again, strict=True))
    )
    return descend(parameters, both, _FURTHER_STEPS)


@dataclass(frozen=True)
class SceneCalibration:
    """All but the parameters have one value for each condition."""

    mean: Array
    deviation: Array
    lowest: Array  # Of the standardised conditions that it was fitted on.
    highest: Array
    parameters: Array  # (networks, size). Their LLRs are averaged, since each errs in other places.

    @classmethod
    def fit(
        cls, scores: Array, conditions: Array, target: Array, sides: Array, scenes: Array, speakers: int
    ) -> SceneCalibration:
        """From trials with speech. `sides` are those of sides.py, and `scenes` number the scene of each model."""
        mean, deviation = conditions.mean(axis=0, dtype=np.float64), np.maximum(conditions.std(axis=0), 1e-3)
        deviation[CUT_BANDS] = np.maximum(deviation[CUT_BANDS], _LEAST_BAND_DEVIATION)
        standard = (conditions - mean) / deviation
        lowest, highest = np.quantile(standard, [0.001, 0.999], axis=0)
        # Scenes make recordings odd by noise alone. Unusual voices, such as children's, must not pass for that.
        highest[BOTH_ODD] = np.quantile(standard[:, BOTH_ODD], 0.95)

        cell = 2 * sides + target
        weights = _WEIGHTS.ravel()[cell] / np.bincount(cell)[cell]
        caution = max(1, ENOUGH_SPEAKERS / speakers)
        within = np.clip(standard, lowest, highest)
        blur = np.full(within.shape[1], min(1.0, caution - 1.0))
        blur[SHARED] *= _BLUR_OF_SHARED
        within += seeded("blur").normal(0, blur, within.shape)
        parts = within, scores, 2 * target - 1, weights / weights.sum()
        examples = Examples(*(np.ascontiguousarray(part, np.float32) for part in (*parts, np.zeros(len(target)))))
        in_scene = np.flatnonzero((sides == BOTH) & ~target)
        networks = [_trained(examples, in_scene, scenes[in_scene], caution, seed) for seed in range(_NETWORKS)]
        return cls(mean, deviation, lowest, highest, np.stack(networks))

    def __call__(self, scores: Array, conditions: Array, spoken: Array) -> Array:
        """The LLRs of (trials,) scores with their (trials, conditions). Those that are not `spoken` are rejected."""
        standard = (conditions - self.mean.astype(np.float32)) / self.deviation.astype(np.float32)
        within = np.clip(standard, self.lowest.astype(np.float32), self.highest.astype(np.float32))
        llrs = np.mean([_forward(network, within, scores)[-1] for network in self.parameters], axis=0)
        excess = np.abs(standard[:, OF_EACH_SIDE] - within[:, OF_EACH_SIDE]).max(axis=1)
        return rejecting(llrs - _UNFAMILIAR_COST * np.minimum(excess, _MOST_UNFAMILIAR), spoken)

    def as_lists(self) -> dict[str, Any]:
        """For JSON."""
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_lists(cls, lists: dict[str, Any]) -> SceneCalibration:
        return cls(**{name: np.array(values) for name, values in lists.items()})
