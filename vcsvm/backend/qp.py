"""The SVM dual on a small working set. The only module that imports cvxopt.

In terms of β = yα, the dual is: minimise βᵀKβ / 2 - yᵀβ, with Σβ = 0 and 0 ≤ yβ ≤ C.

Once it is known which α lie strictly inside the box, this is a QP with one equality constraint,
which cvxopt solves exactly with one factorisation. So a guess of that set is pivoted until the
optimality conditions hold. Pivoting can cycle where the kernel is nearly singular; then cvxopt's
interior-point method solves the boxed QP. Either way the conditions are checked here, because
cvxopt can report `optimal` far from the optimum.
"""

from typing import NamedTuple

import numpy as np
from cvxopt import matrix, solvers, spmatrix

from vcsvm.arrays import Array

# The most by which any example may break its optimality condition, in units of the score.
TOLERANCE = 1e-7
# The same where the optimum is degenerate, so that only the interior-point solution is there.
LOOSE_TOLERANCE = 1e-5
_PIVOTS = 25
_RIDGE = 1e-11
_QUIET = {"show_progress": False}
_TIGHT = _QUIET | {"abstol": 1e-13, "reltol": 1e-13, "feastol": 1e-11, "maxiters": 60}


class NotOptimalError(ArithmeticError):
    """No solution passed the optimality check."""


class Solution(NamedTuple):
    beta: Array
    bias: float
    highest_bias: float  # With no free support vector the bias is the midpoint of an interval that ends here.
    violation: float


def _judged(beta: Array, margins: Array, labels: Array, c: float) -> Solution:
    """The bias, and the largest violation of the optimality conditions. `margins` is Kβ."""
    alpha = labels * beta
    slack = 1e-9 * min(c, alpha.max())
    at_zero, at_c = alpha <= slack, alpha >= c - slack
    wanted = labels - margins  # The bias that would put each example on the margin.
    free, positive = ~(at_zero | at_c), labels > 0
    lowest = wanted[free | np.where(positive, at_zero, at_c)].max(initial=-np.inf)
    highest = wanted[free | np.where(positive, at_c, at_zero)].min(initial=np.inf)
    if not np.isfinite(lowest - highest) or abs(beta.sum()) > 1e-8 * alpha.max():
        return Solution(beta, 0.0, 0.0, np.inf)
    bias = float(lowest + highest) / 2
    return Solution(np.where(at_zero, 0.0, beta), bias, max(float(highest), bias), float(lowest - highest) / 2)


def _on_face(kernel: Array, labels: Array, free: Array, beta: Array) -> tuple[Array, float]:
    """The best β for the indices `free` and the bias, with the rest of `beta` held and the box ignored."""
    rows = kernel[free]
    quadratic = rows[:, free]
    # Under Σβ = constant, adding a constant to K changes nothing, but it makes K of centred vectors definite.
    offset = quadratic.trace() / len(free) ** 2
    quadratic += offset
    quadratic.flat[:: len(free) + 1] += _RIDGE
    total = -float(beta.sum())
    linear = matrix(rows @ beta - labels[free])
    result = solvers.qp(matrix(quadratic.T), linear, A=matrix(1.0, (1, len(free))), b=matrix(total), options=_QUIET)
    return np.asarray(result["x"])[:, 0], result["y"][0] + offset * total


def _pivot(kernel: Array, labels: Array, c: float, free: Array, bound: Array) -> Solution | None:
    """Block pivoting from a guess of the free and the bound examples (boolean masks)."""
    for _ in range(_PIVOTS):
        beta = np.where(bound, c * labels, 0.0)
        if not free.any():
            return None
        indices = np.flatnonzero(free)
        try:
            beta[indices], bias = _on_face(kernel, labels, indices, beta)
        except (ValueError, ArithmeticError):
            return None
        margins = kernel @ beta
        alpha, shortfall = labels * beta, 1 - labels * (margins + bias)
        negative, over = alpha < -1e-12 * c, alpha > c * (1 + 1e-12)
        entering = np.flatnonzero(~free & (np.where(bound, -shortfall, shortfall) > TOLERANCE))
        if not (negative.any() or over.any() or len(entering)):
            solution = _judged(beta, margins, labels, c)
            return solution if solution.violation <= TOLERANCE else None
        free = free & ~negative
        if negative.sum() > len(indices) / 4:
            continue  # Far from feasible, so the margins say little.
        free &= ~over
        bound = bound | over
        # Too many at once would make a low-rank kernel singular.
        entering = entering[np.argsort(-np.abs(shortfall[entering]))[: max(8, len(indices) // 2)]]
        free[entering], bound[entering] = True, False
    return None


def _interior_point(kernel: Array, labels: Array, c: float) -> Solution:
    size = len(labels)
    box = spmatrix([*-labels, *labels], range(2 * size), [*range(size)] * 2)
    limits = matrix(np.concatenate([np.zeros(size), np.full(size, c)]))
    quadratic = matrix(kernel + _RIDGE * np.eye(size))
    try:
        result = solvers.qp(quadratic, matrix(-labels), box, limits, matrix(1.0, (1, size)), matrix(0.0), options=_TIGHT)
    except (ValueError, ArithmeticError) as error:
        raise NotOptimalError(f"cvxopt failed: {error}") from error
    active = np.asarray(result["z"])[:, 0] * min(c, 1.0) > np.asarray(result["s"])[:, 0]
    at_zero, at_c = active[:size], active[size:]
    vertex = np.where(at_c, c * labels, 0.0)
    if (at_zero | at_c).all() and (solution := _judged(vertex, kernel @ vertex, labels, c)).violation <= TOLERANCE:
        return solution
    if polished := _pivot(kernel, labels, c, ~(at_zero | at_c), at_c):
        return polished
    beta = np.asarray(result["x"])[:, 0]
    candidates = beta, np.where(at_zero | at_c, vertex, beta)
    solution = min((_judged(b, kernel @ b, labels, c) for b in candidates), key=lambda s: s.violation)
    if not solution.violation <= LOOSE_TOLERANCE:
        raise NotOptimalError(f"the optimality conditions are off by {solution.violation:.1e}")
    return solution


def solve_dual(kernel: Array, labels: Array, c: float, guess: Array) -> Solution:
    """The optimum for a (n, n) kernel and labels of ±1. `guess` is an earlier α, or anything with its support."""
    scale = float(kernel.trace()) / len(kernel) or 1.0
    kernel = kernel / scale
    bound = guess >= c * (1 - 1e-9)
    solution = _pivot(kernel, labels, c * scale, (guess > 0) & ~bound, bound) or _interior_point(kernel, labels, c * scale)
    return solution._replace(beta=solution.beta / scale)
