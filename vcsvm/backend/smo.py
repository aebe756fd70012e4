"""Rough solutions of many small duals at once, by steps on pairs of examples (Fan, Chen and Lin 2005)."""

import numpy as np

from vcsvm.arrays import Array


def improve(kernels: Array, slope: Array, beta: Array, low: Array, high: Array, tolerance: float) -> Array:
    """A better β between `low` and `high`, with the same sum. `slope` is the gradient of the objective at `beta`.

    `kernels` is (problems, n, n), and the others are (problems, n). An example whose bounds are equal is padding.
    """
    beta, slope, diagonal = beta.copy(), slope.copy(), kernels.diagonal(axis1=1, axis2=2).copy()
    each = np.arange(len(beta))
    for _ in range(4 * beta.shape[1]):
        rising = np.where(beta < high, slope, np.inf)
        up = rising.argmin(axis=1)
        gain = np.maximum(np.where(beta > low, slope - rising[each, up, None], 0), 0)
        if gain.max() <= tolerance:
            break
        row = kernels[each, up]
        curvature = np.maximum(diagonal[each, up, None] + diagonal - 2 * row, 1e-12)
        down = (gain * gain / curvature).argmax(axis=1)
        room = np.minimum(high[each, up] - beta[each, up], beta[each, down] - low[each, down])
        step = np.minimum(gain[each, down] / curvature[each, down], room)
        beta[each, up] += step
        beta[each, down] -= step
        slope += step[:, None] * (row - kernels[each, down])
    return beta
