"""Sequential minimal optimisation, with the choice of pairs of Fan, Chen and Lin (2005).

It finds which examples are support vectors. It is the package's one loop that numba compiles, as it takes thousands of
tiny steps. To debug it, set NUMBA_DISABLE_JIT=1.
"""

import numpy as np
from numba import njit

from vcsvm.arrays import Array


@njit(cache=True)
def smo(kernel: Array, beta: Array, gradient: Array, low: Array, high: Array, accuracy: float, max_steps: int) -> None:
    """Minimise a quadratic function of β = yα between `low` and `high`, and keep the sum of β.

    `kernel` is its (n, n) Hessian, and `gradient` its gradient at `beta`. Both `beta` and `gradient` are updated.
    """
    n, diagonal = len(beta), np.diag(kernel).copy()
    for _ in range(max_steps):
        # One β rises: the one that gains most by it.
        up, lowest = -1, np.inf
        for i in range(n):
            if gradient[i] < lowest and beta[i] < high[i]:
                up, lowest = i, gradient[i]
        if up < 0:
            return

        # Another falls by as much: the one with which the pair gains most.
        down, best_gain, best_curvature, violation = -1, 0.0, 1.0, 0.0
        for i in range(n):
            slope = gradient[i] - lowest if beta[i] > low[i] else 0.0
            curvature = max(diagonal[up] + diagonal[i] - 2 * kernel[up, i], 1e-12)
            violation = max(violation, slope)
            if slope * abs(slope) * best_curvature > best_gain * curvature:
                down, best_gain, best_curvature = i, slope * slope, curvature
        if violation <= accuracy:
            return

        room_up, room_down = high[up] - beta[up], beta[down] - low[down]
        step = min((gradient[down] - lowest) / best_curvature, room_up, room_down)
        beta[up] = high[up] if step == room_up else beta[up] + step
        beta[down] = low[down] if step == room_down else beta[down] - step
        for i in range(n):
            gradient[i] += step * (kernel[up, i] - kernel[down, i])
