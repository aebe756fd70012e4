"""The compiled part of qp.py: the exact solution on one face of the box, pivoting, and the optimality conditions.

For work, `factor` is padded to (n + ROWS, n + 2), and `spare` is (ROWS, n).
"""

import numpy as np

from vcsvm.arrays import Array
from vcsvm.compiled.compiler import loop
from vcsvm.compiled.matrices import dot, factorise, substitute

ZERO, FREE, BOUND = 0, 1, 2
_RIDGE = 1e-11


@loop
def judge(labels: Array, c: Array, held_sum: float, beta: Array, margins: Array, verdict: Array) -> None:
    """`verdict` gets the bias, the highest that would do as well, and the largest violation of the conditions."""
    largest, total, lowest, highest = 0.0, held_sum, -np.inf, np.inf
    for i in range(len(beta)):
        largest, total = max(largest, labels[i] * beta[i]), total + beta[i] + 0 * margins[i]
    for i in range(len(beta)):
        alpha, slack = labels[i] * beta[i], 1e-9 * min(c[i], largest)
        can_rise, can_fall = alpha < c[i] - slack, alpha > slack
        wanted = labels[i] - margins[i]  # The bias that would put the example on the margin.
        lowest = max(lowest, wanted) if (can_rise if labels[i] > 0 else can_fall) else lowest
        highest = min(highest, wanted) if (can_fall if labels[i] > 0 else can_rise) else highest
    verdict[0], verdict[1], verdict[2] = 0.0, 0.0, np.inf
    if np.isfinite(lowest - highest) and abs(total) <= 1e-8 * largest:
        bias = (lowest + highest) / 2
        verdict[0], verdict[1], verdict[2] = bias, max(highest, bias), (lowest - highest) / 2


@loop
def on_face(kernel: Array, free: Array, total: float, step: Array, factor: Array, spare: Array) -> float:
    """Turn `step` from the labels less the margins of the `free` examples into the best step that moves only those.

    It ignores the box, and adds up to `total`. Returns the bias there, which a singular face leaves not finite.
    """
    size, trace = len(free), 0.0
    for i in range(len(kernel)):
        trace += kernel[i, i]
    # Under Σβ = constant, adding a constant to K changes nothing, but it makes K of centred vectors definite.
    offset, ridge = trace / len(kernel) ** 2, _RIDGE * (trace / len(kernel) if trace else 1.0)
    for i in range(size):
        row, source = factor[i], kernel[free[i]]
        for j in range(np.uintp(i // 16 * 16), np.uintp(size)):
            row[j] = source[np.uintp(free[j])] + offset
        row[size : (size + 17) // 16 * 16] = 0
        row[i], row[size], row[size + 1] = row[i] + ridge, step[i], 1
    if not factorise(factor, size, size + 2, spare, False):
        return np.nan
    bias = (dot(factor[:size, size], factor[:size, size + 1]) - total) / dot(
        factor[:size, size + 1], factor[:size, size + 1]
    )
    for i in range(size):
        step[i] = factor[i, size] - bias * factor[i, size + 1]
    substitute(factor, step[:size])
    return bias + offset * total


@loop
def _add_row(margins: Array, coefficient: float, row: Array) -> None:
    for j in range(len(margins)):
        margins[j] += coefficient * row[j]


@loop
def _enter(state: Array, violation: Array, count: int, most: int) -> None:
    """Free the `count` examples that have a violation, or the `most` worst of them."""
    for _ in range(count - most):
        least = -1
        for i in range(len(state)):
            least = i if violation[i] > 0 and (least < 0 or violation[i] < violation[least]) else least
        violation[least] = 0
    for i in range(len(state)):
        state[i] = FREE if violation[i] > 0 else state[i]


@loop
def pivot(
    kernel: Array,
    labels: Array,
    c: Array,
    held_sum: float,
    tolerance: float,
    pivots: int,
    values: Array,
    indices: Array,
    factor: Array,
    spare: Array,
) -> bool:
    """Block pivoting. Returns whether it found the optimum.

    The (6, n) `values` start with the held margins and a guess of α, which becomes β. The verdict goes into the
    third row. `indices` is (2, n), for work.
    """
    state, free, n = indices[0], indices[1], len(labels)
    held, beta, verdict, margins, step, violation = (
        values[0],
        values[1, :n],
        values[2],
        values[3, :n],
        values[4],
        values[5],
    )
    for i in range(n):
        state[i] = BOUND if beta[i] >= c[i] * (1 - 1e-9) else FREE if beta[i] > 0 else ZERO
    for _ in range(pivots):
        size, total = 0, -held_sum
        for i in range(n):
            margins[i], beta[i] = held[i], c[i] * labels[i] if state[i] == BOUND else 0.0
            free[size] = i
            size, total = size + (state[i] == FREE), total - beta[i]
        for i in range(n):
            if state[i] == BOUND:
                _add_row(margins, beta[i], kernel[i])
        for k in range(size):
            step[k] = labels[free[k]] - margins[free[k]]
        bias = on_face(kernel, free[:size], total, step, factor, spare)
        if not np.isfinite(bias):
            return False
        for k in range(size):
            beta[free[k]] = step[k]
            _add_row(margins, step[k], kernel[free[k]])
        negative, entering, fullest = 0, 0, 0
        for i in range(n):
            shortfall = (1 - labels[i] * (margins[i] + bias)) * (-1 if state[i] == BOUND else 1)
            violation[i] = shortfall if state[i] != FREE and shortfall > tolerance else 0.0
            step[i] = labels[i] * beta[i] / c[i]  # From here on, how full the box is.
            state[i] = ZERO if step[i] < -1e-12 else state[i]
            negative, entering = negative + (step[i] < -1e-12), entering + (violation[i] > 0)
            fullest = i if step[i] > step[fullest] else fullest
        if not (negative or entering or step[fullest] > 1 + 1e-12):
            judge(labels, c, held_sum, beta, margins, verdict)
            return verdict[2] <= tolerance
        if negative <= size / 4:  # Else it is far from feasible, and the margins say little.
            for i in range(n):  # The classes weigh the same, so bounding one often brings the other back into its box.
                state[i] = BOUND if step[i] > 1 + 1e-12 and labels[i] == labels[fullest] else state[i]
            _enter(state, violation, entering, max(8, size // 2))  # More would make a low-rank kernel singular.
    return False
