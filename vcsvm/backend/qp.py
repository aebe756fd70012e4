"""The SVM dual: whole in `karam_dual`, or fast on a small working set. The only module that imports cvxopt.

In terms of β = yα, the dual is: minimise βᵀKβ / 2 - yᵀβ, with Σβ = 0 and 0 ≤ yβ ≤ C.

Once it is known which α lie strictly inside the box, this is a QP with one equality constraint,
which cvxopt solves exactly with one factorisation. So a guess of that set is pivoted until the
optimality conditions hold. Pivoting can cycle where the kernel is nearly singular; then cvxopt's
interior-point method solves the boxed QP. Either way the conditions are checked here, because
cvxopt can report `optimal` far from the optimum.
"""

from typing import Any, NamedTuple

import numpy as np
from cvxopt import matrix, solvers, spmatrix

from vcsvm.arrays import Array

# The most by which any example may break its optimality condition, in units of the score.
TOLERANCE = 1e-7
_PIVOTS = 25
_RIDGE = 1e-11
_QUIET = {"show_progress": False}
_TIGHT = _QUIET | {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-9, "maxiters": 60}


def tolerance(c: float) -> float:
    """Under a box below 1, scores differ from -1 by about C, so the tolerance shrinks with it."""
    return TOLERANCE * min(1.0, c)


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
    return Solution(beta, bias, max(float(highest), bias), float(lowest - highest) / 2)


def _on_face(kernel: Array, labels: Array, free: Array, beta: Array) -> tuple[Array, float]:
    """The best step from `beta` that moves only the indices `free` and ignores the box, and the bias there."""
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
        entering = np.flatnonzero(~free & (np.where(bound, -shortfall, shortfall) > tolerance(c)))
        if not (negative.any() or over.any() or len(entering)):
            solution = _judged(beta, margins, labels, c)
            return solution if solution.violation <= tolerance(c) else None
        free = free & ~negative
        if negative.sum() > len(indices) / 4:
            continue  # Far from feasible, so the margins say little.
        free &= ~over
        bound = bound | over
        # Too many at once would make a low-rank kernel singular.
        entering = entering[np.argsort(-np.abs(shortfall[entering]))[: max(8, len(indices) // 2)]]
        free[entering], bound[entering] = True, False
    return None


def karam_dual(kernel: Array, labels: Array, c: float) -> dict[str, Any]:
    """The dual of Karam's eq. 1 as one boxed QP, where `kernel` is his modified K of eq. 7:

        maximise Σᵢ αᵢ - ½ Σᵢ Σⱼ αᵢ αⱼ yᵢ yⱼ K(i, j),  subject to 0 ≤ αᵢ ≤ C and Σᵢ αᵢ yᵢ = 0

    cvxopt minimises ½ xᵀPx + qᵀx subject to Gx ≤ h and Ax = b. In its result, "x" is α and "y" is the bias.
    """
    n = len(labels)
    return solvers.qp(
        P=matrix(np.outer(labels, labels) * kernel + _RIDGE * np.eye(n)),
        q=matrix(-np.ones(n)),
        G=spmatrix([-1.0] * n + [1.0] * n, range(2 * n), [*range(n)] * 2),
        h=matrix([0.0] * n + [c] * n),
        A=matrix(labels, (1, n)),
        b=matrix(0.0),
        options=_TIGHT,
    )


def _interior_point(kernel: Array, labels: Array, c: float) -> tuple[Array, Array, float]:
    """The boxed QP's β, the same with the α that are at a bound put exactly on it, and the bias."""
    unit = min(c, 1.0)  # In this unit, the α of a tight box are near 1 too.
    try:
        result = karam_dual(unit * kernel, labels, c / unit)
    except ValueError as error:
        raise NotOptimalError(f"cvxopt failed: {error}") from error
    at_zero, at_c = (np.asarray(result["z"]) > 100 * np.asarray(result["s"])).reshape(2, -1)
    alpha = np.clip(unit * np.asarray(result["x"])[:, 0], 0, c)
    return labels * alpha, labels * np.where(at_zero, 0, np.where(at_c, c, alpha)), result["y"][0]


def solve_whole(kernel: Array, labels: Array, c: float) -> tuple[Array, float]:
    """β and the bias from one call of cvxopt, on all examples."""
    beta, rounded, bias = _interior_point(kernel, labels, c)
    margins = kernel @ beta
    if np.isin(np.abs(rounded), (0, c)).all():  # Any bias in an interval is optimal, and the midpoint is taken.
        bias = _judged(rounded, margins, labels, c).bias
    gap = beta @ margins - labels @ beta + c * np.maximum(0, 1 - labels * (margins + bias)).sum()
    if not abs(gap) <= 1e-5 * (labels @ beta):
        raise NotOptimalError(f"cvxopt left a duality gap of {gap:.1e}")
    return beta, bias


def _descend(kernel: Array, labels: Array, c: float, beta: Array) -> Solution:
    """Finish from a point near the optimum, changing one bound at a time and never leaving the box.

    Where the optimum is degenerate, an interior point is only as exact as the square root of its gap.
    """
    free = (labels * beta > 0) & (labels * beta < c)
    for _ in range(10 * len(labels)):
        margins = kernel @ beta
        if (solution := _judged(beta, margins, labels, c)).violation <= tolerance(c):
            return solution
        indices = np.flatnonzero(free)
        step, bias = _on_face(kernel, labels, indices, beta) if free.any() else (np.zeros(0), solution.bias)
        alpha, change = labels[indices] * beta[indices], labels[indices] * step
        room = np.where(change > 0, c - alpha, alpha) / np.maximum(np.abs(change), 1e-300)
        beta[indices] += room.min(initial=1.0) * step
        if room.min(initial=1.0) < 1:
            blocked = room.argmin()
            free[indices[blocked]], beta[indices[blocked]] = False, c * labels[indices[blocked]] * (change[blocked] > 0)
            continue
        shortfall = 1 - labels * (kernel @ beta + bias)
        violation = np.where(free, 0, np.where(beta == 0, shortfall, -shortfall))
        free[violation.argmax()] |= violation.max() > tolerance(c) / 2
    raise NotOptimalError(f"the optimality conditions are off by {solution.violation:.1e}")


def solve_dual(kernel: Array, labels: Array, c: float, guess: Array) -> Solution:
    """The optimum for a (n, n) kernel and labels of ±1. `guess` is an earlier α, or anything with its support."""
    scale = float(kernel.trace()) / len(kernel) or 1.0
    kernel = kernel / scale
    bound = guess >= c * (1 - 1e-9)
    solution = _pivot(kernel, labels, c * scale, (guess > 0) & ~bound, bound)
    try:
        solution = solution or _descend(kernel, labels, c * scale, _interior_point(kernel, labels, c * scale)[1])
    except ValueError as error:
        raise NotOptimalError(f"cvxopt failed: {error}") from error
    return solution._replace(beta=solution.beta / scale)
