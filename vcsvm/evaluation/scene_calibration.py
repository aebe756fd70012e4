"""A calibration that knows the recordings. It is fitted to dev in simulated scenes.

A small network reads a trial's conditions z: the length, noise and reverberation of its two sides, and what they share.
It gives two lines, each slope(z) (score - threshold(z)), and the LLR is their soft minimum. So the LLR always rises
with the score, but it can level off where a shared sound would explain a high score as well as the voice does.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from vcsvm.arrays import Array, seeded
from vcsvm.evaluation.calibration import rejecting
from vcsvm.evaluation.conditions import OF_EACH_SIDE

# Which sides of a trial are distorted: neither; one; both in one scene; both, in different scenes.
NEITHER, ONE, BOTH, DIFFERENT = range(4)
_GROUP_WEIGHTS = np.array([4.0, 1.3, 1.0, 0.3])  # Of those four in the loss. These settings were chosen on dev.
_HIDDEN = 12
_DECAY, _FEW_SPEAKERS = 1e-3, 30  # Of the weights. It rises as dev has fewer speakers than that.
_FIRST_STEPS, _FURTHER_STEPS = 50, 130
_LENIENT_LLR, _WORST_SCENE_WEIGHT = 1.0, 8  # A scene's strangers weigh more by that, times their share above this LLR.
_UNFAMILIAR_COST = 2.0  # What the LLR loses for each deviation by which a recording lies outside all that was fitted.


def sides_distorted(model_is: Array, test_is: Array, same_scene: Array) -> Array:
    """NEITHER, ONE, BOTH or DIFFERENT, from whether each side is distorted."""
    count = model_is.astype(np.int8) + test_is
    return np.where(count < 2, count, np.where(same_scene, np.int8(BOTH), np.int8(DIFFERENT)))


def _layers(parameters: Array) -> tuple[Array, Array]:
    """The (conditions + 1, hidden) and (hidden + 1, 4) weights. The last row of each is its bias."""
    first, second = np.split(parameters, [-4 * (_HIDDEN + 1)])
    return first.reshape(-1, _HIDDEN), second.reshape(-1, 4)


def _forward(parameters: Array, conditions: Array, scores: Array) -> tuple[Array, Array, Array, Array]:
    """From standardised inputs: the hidden layer, the (2, trials) slopes and values of the lines, and the LLRs."""
    first, second = _layers(parameters.astype(conditions.dtype))
    hidden = np.tanh(conditions @ first[:-1] + first[-1])
    outputs = second[:-1].T @ hidden.T + second[-1][:, None]
    slopes = np.exp(np.minimum(outputs[2:], 10))
    lines = slopes * (scores - outputs[:2])
    return hidden, slopes, lines, lines.min(axis=0) - np.log1p(np.exp(-np.minimum(np.abs(lines[0] - lines[1]), 50)))


def loss_and_gradient(
    parameters: Array, conditions: Array, scores: Array, target: Array, weights: Array, decay: float
) -> tuple[float, Array]:
    """The weighted cross-entropy of the LLRs at a prior of a half, plus the decay of the parameters."""
    hidden, slopes, lines, llrs = _forward(parameters, conditions, scores)
    sign = np.where(target, 1, -1).astype(llrs.dtype)
    margins = sign * llrs
    odds = np.exp(-np.minimum(np.abs(margins), 30))
    loss = np.sum(weights * (np.log1p(odds) - np.minimum(margins, 0)), dtype=np.float64)

    by_llr = -weights * sign * np.where(margins > 0, odds, 1) / (1 + odds)
    by_line = by_llr * np.exp(np.maximum(llrs - lines, -20))
    by_output = np.vstack([-by_line * slopes, by_line * lines]).T
    by_hidden = by_output @ _layers(parameters.astype(llrs.dtype))[1][:-1].T * (1 - hidden**2)
    ones = np.ones(len(llrs), llrs.dtype)
    parts = conditions.T @ by_hidden, ones @ by_hidden, hidden.T @ by_output, ones @ by_output
    gradient = np.concatenate([part.ravel() for part in parts], dtype=np.float64)
    return float(loss + decay / 2 * parameters @ parameters), gradient + decay * parameters


@dataclass(frozen=True)
class SceneCalibration:
    """The first four have a value for the score, and then one for each condition."""

    mean: Array
    deviation: Array
    lowest: Array  # Of the standardised conditions that it was fitted on.
    highest: Array
    parameters: Array

    @classmethod
    def fit(
        cls, scores: Array, conditions: Array, target: Array, sides: Array, scenes: Array, speakers: int
    ) -> "SceneCalibration":
        """From trials with speech. `sides` are as above, and `scenes` number the scene of each trial's model."""
        from scipy.optimize import minimize  # Slow to load, and scoring does without.

        inputs = np.column_stack([scores, conditions])
        mean, deviation = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1e-6)
        standard = ((inputs - mean) / deviation).astype(np.float32)
        lowest, highest = np.quantile(standard, [0.001, 0.999], axis=0)
        data = np.clip(standard, lowest, highest)[:, 1:].copy(), standard[:, 0].copy()

        cell = 2 * sides + target
        weights = _GROUP_WEIGHTS[sides] / np.bincount(cell)[cell]
        weights /= weights.sum()
        decay = _DECAY * max(1, _FEW_SPEAKERS / speakers)

        def descend(start: Array, steps: int) -> Array:
            arguments = *data, target, weights.astype(np.float32), decay
            return minimize(loss_and_gradient, start, arguments, "L-BFGS-B", jac=True, options={"maxiter": steps}).x

        size = inputs.shape[1] * _HIDDEN + 4 * (_HIDDEN + 1)
        parameters = descend(seeded("calibration").normal(0, 0.1, size), _FIRST_STEPS)
        # A user lives in one scene, and not in the average of all. So those that let strangers in now weigh more.
        strangers = (sides == BOTH) & ~target
        accepted = _forward(parameters, *data)[-1][strangers] > _LENIENT_LLR
        scene = scenes[strangers]
        weights[strangers] *= 1 + _WORST_SCENE_WEIGHT * np.bincount(scene, accepted)[scene] / np.bincount(scene)[scene]
        return cls(mean, deviation, lowest, highest, descend(parameters, _FURTHER_STEPS))

    def __call__(self, scores: Array, conditions: Array, spoken: Array) -> Array:
        """The LLRs of (trials,) scores with their (trials, conditions). Those that are not `spoken` are rejected."""
        standard = (conditions - self.mean[1:].astype(np.float32)) / self.deviation[1:].astype(np.float32)
        within = np.clip(standard, self.lowest[1:].astype(np.float32), self.highest[1:].astype(np.float32))
        llrs = _forward(self.parameters, within, (scores - self.mean[0]) / self.deviation[0])[-1]
        excess = np.abs(standard[:, OF_EACH_SIDE] - within[:, OF_EACH_SIDE]).max(axis=1)
        return rejecting(llrs - _UNFAMILIAR_COST * excess, spoken)

    def as_lists(self) -> dict[str, list[float]]:
        """For JSON."""
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_lists(cls, lists: dict[str, Any]) -> "SceneCalibration":
        return cls(**{name: np.array(values) for name, values in lists.items()})
