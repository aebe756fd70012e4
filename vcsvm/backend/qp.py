"""The SVM dual: whole in `karam_dual`, or fast on a small working set. The only module that imports cvxopt.

In terms of β = yα, the dual is: minimise βᵀKβ / 2 - yᵀβ, with Σβ = 0 and 0 ≤ yβ ≤ C.

Once it is known which α lie strictly inside the box, this is a QP with one equality constraint, which one Cholesky
factorisation solves exactly. So a guess of that set is pivoted until the optimality conditions hold. Pivoting can
cycle where the kernel is nearly singular; then cvxopt's interior-point method solves the boxed QP. Either way the
conditions are checked, because cvxopt can report `optimal` far from the optimum. The loops are in dual_loops.py.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from cvxopt import matrix, solvers, spmatrix

from vcsvm.arrays import Array
from vcsvm.compiled import Loops, padded

loops = Loops("vcsvm.backend.dual_loops")
# The most by which any example may break its optimality condition, in units of the score.
TOLERANCE = 1e-7
_PIVOTS = 25
_RIDGE = 1e-11
_ROUNDING = 1e-4  # A negative eigenvalue up to this share of the largest is put down to rounding.
_QUIET = {"show_progress": False}
_TIGHT = _QUIET | {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-9, "maxiters": 60}


class NotOptimalError(ArithmeticError):
    """No solution passed the optimality check."""


@dataclass
class Dual:
    """The dual on some examples, while the α of all others are held."""

    kernel: Array  # (n, n)
    labels: Array  # ±1
    c: Array  # Each example's box.
    tolerance: float
    held_margins: Array | float = 0.0  # What the others add to Kβ,
    held_sum: float = 0.0  # and to Σβ.

    def margins(self, beta: Array) -> Array:
        return self.kernel @ beta + self.held_margins


class Solution(NamedTuple):
    beta: Array
    bias: float
    highest_bias: float  # With no free support vector the bias is the midpoint of an interval that ends here.
    violation: float


def _judged(dual: Dual, beta: Array, margins: Array) -> Solution:
    """The bias, and the largest violation of the optimality conditions."""
    loops.judge(dual.labels, dual.c, float(dual.held_sum), beta, margins, verdict := np.empty(3))
    return Solution(beta, *verdict.tolist())


def _room(size: int) -> tuple[Array, Array]:
    return padded(size + 4, size + 2, np.float64), np.empty((4, size))


def _on_face(dual: Dual, free: Array, beta: Array) -> tuple[Array, float]:
    """The best step from `beta` that moves only the indices `free` and ignores the box, and the bias there."""
    step, total = (dual.labels - dual.margins(beta))[free], -float(beta.sum()) - dual.held_sum
    if not np.isfinite(bias := loops.on_face(dual.kernel, free, total, step, *_room(len(free)))):
        raise NotOptimalError("the kernel is not positive definite")
    return step, bias


def _pivot(dual: Dual, guess: Array, pivots: int) -> Solution | None:
    values, indices = np.empty((6, max(3, size := len(guess)))), np.empty((2, size), np.intp)
    values[0, :size], values[1, :size] = dual.held_margins, guess
    problem = dual.kernel, dual.labels, dual.c, float(dual.held_sum), dual.tolerance
    solved = loops.pivot(*problem, pivots, values, indices, *_room(size))
    return Solution(values[1, :size], *values[2, :3].tolist()) if solved else None


def karam_dual(
    kernel: Array, labels: Array, c: Array, held_margins: Array | float = 0.0, held_sum: float = 0.0
) -> dict[str, Any]:
    """The dual of Karam's eq. 1 as one boxed QP, where `kernel` is his modified K of eq. 7:

        maximise Σᵢ αᵢ - ½ Σᵢ Σⱼ αᵢ αⱼ yᵢ yⱼ K(i, j),  subject to 0 ≤ αᵢ ≤ Cᵢ and Σᵢ αᵢ yᵢ = 0

    cvxopt minimises ½ xᵀPx + qᵀx subject to Gx ≤ h and Ax = b. In its result, "x" is α and "y" is the bias.
    The last two arguments are those of a Dual, and are zero for the whole problem.
    """
    n = len(labels)
    return solvers.qp(
        P=matrix(np.outer(labels, labels) * kernel + _RIDGE * np.eye(n)),
        q=matrix(labels * held_margins - np.ones(n)),
        G=spmatrix([-1.0] * n + [1.0] * n, range(2 * n), [*range(n)] * 2),
        h=matrix(np.append(np.zeros(n), c)),
        A=matrix(labels, (1, n)),
        b=matrix(-held_sum),
        options=_TIGHT,
    )


def _interior_point(dual: Dual) -> tuple[Array, Array, float]:
    """The boxed QP's β, the same with the α that are at a bound put exactly on it, and the bias."""
    labels, c = dual.labels, dual.c
    unit = min(float(c.min()), 1.0)  # In this unit, the α of a tight box are near 1 too.
    try:
        result = karam_dual(unit * dual.kernel, labels, c / unit, dual.held_margins, dual.held_sum / unit)
    except ValueError as error:
        raise NotOptimalError(f"cvxopt failed: {error}") from error
    at_zero, at_c = (np.asarray(result["z"]) > 100 * np.asarray(result["s"])).reshape(2, -1)
    alpha = np.clip(unit * np.asarray(result["x"])[:, 0], 0, c)
    return labels * alpha, labels * np.where(at_zero, 0, np.where(at_c, c, alpha)), result["y"][0]


def solve_whole(dual: Dual) -> tuple[Array, float]:
    """β and the bias from one call of cvxopt, on all examples."""
    (beta, rounded, bias), labels = _interior_point(dual), dual.labels
    margins = dual.margins(beta)
    if ((rounded == 0) | (np.abs(rounded) == dual.c)).all():  # Any bias in an interval is optimal: take the midpoint.
        bias = _judged(dual, rounded, margins).bias
    gap = beta @ margins - labels @ beta + dual.c @ np.maximum(0, 1 - labels * (margins + bias))
    if not abs(gap) <= 1e-5 * (labels @ beta):
        raise NotOptimalError(f"cvxopt left a duality gap of {gap:.1e}")
    return beta, bias


def _descend(dual: Dual, beta: Array) -> Solution:
    """Finish from a point near the optimum, changing one bound at a time and never leaving the box.

    Where the optimum is degenerate, an interior point is only as exact as the square root of its gap.
    """
    labels, c = dual.labels, dual.c
    free = (labels * beta > 0) & (labels * beta < c)
    for _ in range(10 * len(labels)):
        if (solution := _judged(dual, beta, dual.margins(beta))).violation <= dual.tolerance:
            return solution
        indices = np.flatnonzero(free)
        step, bias = _on_face(dual, indices, beta) if free.any() else (np.zeros(0), solution.bias)
        alpha, change = labels[indices] * beta[indices], labels[indices] * step
        room = np.where(change > 0, c[indices] - alpha, alpha) / np.maximum(np.abs(change), 1e-300)
        beta[indices] += room.min(initial=1.0) * step
        if room.min(initial=1.0) < 1:
            blocked = indices[room.argmin()]
            free[blocked], beta[blocked] = False, c[blocked] * labels[blocked] * (change[room.argmin()] > 0)
            continue
        shortfall = 1 - labels * (dual.margins(beta) + bias)
        violation = np.where(free, 0, np.where(beta == 0, shortfall, -shortfall))
        free[violation.argmax()] |= violation.max() > dual.tolerance / 2
    raise NotOptimalError(f"the optimality conditions are off by {solution.violation:.1e}")


def _solve(dual: Dual, guess: Array, feasible: bool) -> Solution:
    if solution := _pivot(dual, guess, 4 if feasible else _PIVOTS):
        return solution
    scale = float(dual.kernel.trace()) / len(guess) or 1.0
    beta = dual.labels * np.where(guess >= dual.c * (1 - 1e-9), dual.c, guess) * scale
    dual = replace(dual, kernel=dual.kernel * (1 / scale), c=dual.c * scale, held_sum=dual.held_sum * scale)
    with suppress(ValueError, ArithmeticError):
        solution = _descend(dual, beta) if feasible else None
    try:
        solution = solution or _descend(dual, _interior_point(dual)[1])
    except ValueError as error:
        raise NotOptimalError(f"cvxopt failed: {error}") from error
    return solution._replace(beta=solution.beta / scale)


def _semidefinite(kernel: Array) -> Array:
    """The kernel without the negative eigenvalues that rounding has left in it.

    NAP near the scatter's rank gives all utterances of a speaker one image, so K is singular. A large background has
    its factors in single precision, and some of K's zero eigenvalues then come out just below zero.
    """
    values, vectors = np.linalg.eigh(kernel)
    if values[0] < -_ROUNDING * values[-1]:
        raise NotOptimalError(f"the kernel is not positive semidefinite: it has the eigenvalue {values[0]:.2g}")
    return (vectors * values.clip(0)) @ vectors.T


def solve_dual(dual: Dual, guess: Array, feasible: bool = False) -> Solution:
    """The optimum. `guess` is an α near it; unless that is `feasible`, all that counts is where it is at a bound."""
    try:
        return _solve(dual, guess, feasible)
    except NotOptimalError:
        return _solve(replace(dual, kernel=_semidefinite(dual.kernel)), guess, feasible)
