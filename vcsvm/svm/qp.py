"""The dual on some of its examples, as a quadratic program that cvxopt solves. No other module imports cvxopt.

Most α of the optimum lie at 0 or at C. Once it is known which do, the others solve a QP with only the equality
constraint, for which cvxopt needs one factorisation. So SMO guesses that first. If no guess leads to the optimum,
cvxopt gets the whole box too. Every answer is checked, as cvxopt can report `optimal` far from the optimum.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from cvxopt import matrix, solvers, spmatrix

from vcsvm.arrays import Array
from vcsvm.svm.limits import NotOptimalError
from vcsvm.svm.smo import smo

_QUIET = {"show_progress": False}
_TIGHT = _QUIET | {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-9, "maxiters": 60}
_FIRST_ACCURACY = 1000  # Of SMO, in units of the tolerance. It is tightened if the guess was wrong.
_SMO_STEPS = 200  # For each example, at most.
# Two ridges, as shares of the mean of K's diagonal, make a singular K definite. The second pulls towards SMO's guess,
# which is close, so it moves nothing.
_RIDGE, _RIDGE_TO_GUESS = 1e-11, 1e-6
_AT_AN_END = 1e-6  # An α nearer to an end of its box than this share of the largest α is left where it is.
_ROUNDING = 1e-4  # A negative eigenvalue up to this share of the largest is put down to rounding.


@dataclass
class Program:
    """In terms of β = yα: minimise ½ βᵀKβ - targetsᵀβ, with Σβ = total and 0 ≤ yβ ≤ C."""

    kernel: Array  # (n, n)
    labels: Array
    costs: Array
    targets: Array  # y m, less what the examples outside the program add to each score.
    total: float = 0.0  # Less the β of those.

    def gradient(self, beta: Array) -> Array:
        return self.kernel @ beta - self.targets

    @property
    def box(self) -> tuple[Array, Array]:
        """The lowest and the highest β."""
        ends = self.labels * self.costs
        return np.minimum(ends, 0), np.maximum(ends, 0)


class Solution(NamedTuple):
    beta: Array
    bias: float
    bias_range: float  # With no α inside its box, any bias so near to that one is optimal too.
    violation: float  # The most by which an example breaks the optimality conditions, in units of the score.


def checked(program: Program, beta: Array) -> Solution:
    """β with its bias, by the conditions of Karush, Kuhn and Tucker."""
    low, high = program.box
    beta = np.clip(beta, low, high)
    largest = np.abs(beta).max()
    slack = 1e-9 * np.minimum(program.costs, largest)
    biases = -program.gradient(beta)  # For each example, the one that would put it on its margin.
    lowest = biases[beta < high - slack].max(initial=-np.inf)
    highest = biases[beta > low + slack].min(initial=np.inf)
    if not np.isfinite(lowest - highest) or not abs(beta.sum() - program.total) <= 1e-8 * largest:
        return Solution(beta, 0.0, 0.0, np.inf)
    return Solution(beta, (lowest + highest) / 2, max(0.0, highest - lowest) / 2, (lowest - highest) / 2)


def _solve_inside_box(program: Program, guess: Array, inside: Array) -> Array:
    """cvxopt's β for the examples `inside`, while the others stay at the ends of their boxes."""
    beta = guess.copy()
    beta[inside] = 0
    ridge = _RIDGE_TO_GUESS * (program.kernel.diagonal().mean() or 1.0)
    hessian = program.kernel.take(inside, axis=0).take(inside, axis=1)
    hessian[np.diag_indices(len(inside))] += ridge
    linear = program.gradient(beta)[inside] - ridge * guess[inside]
    result = solvers.qp(
        P=matrix(hessian.T),
        q=matrix(linear - linear.mean()),  # The sum of β is fixed, so a constant only adds rounding.
        A=matrix(1.0, (1, len(inside))),
        b=matrix(float(program.total - beta.sum())),
        options=_QUIET,
    )
    beta[inside] = np.asarray(result["x"])[:, 0]
    return beta


def _solve_with_box(program: Program) -> tuple[Array, Array, float]:
    """cvxopt's interior-point method on the boxed QP.

    Returns β, the same with each α that is at an end of its box put exactly there, and the bias.
    """
    n, labels, costs = len(program.labels), program.labels, program.costs
    units = np.minimum(costs, 1.0)  # In these, the α of a tight box are near 1 too.
    signed, scale = labels * units, units.mean()
    try:
        # cvxopt minimises ½ xᵀPx + qᵀx subject to Gx ≤ h and Ax = b. Here x is α / units.
        result = solvers.qp(
            P=matrix(np.outer(signed, signed / scale) * program.kernel + _RIDGE * np.eye(n)),
            q=matrix(-signed / scale * program.targets),
            G=spmatrix([-1.0] * n + [1.0] * n, range(2 * n), [*range(n)] * 2),
            h=matrix(np.append(np.zeros(n), costs / units)),
            A=matrix(signed / scale, (1, n)),
            b=matrix(float(program.total / scale)),
            options=_TIGHT,
        )
    except (ValueError, ArithmeticError) as error:
        raise NotOptimalError(f"cvxopt failed: {error}") from error
    at_zero, at_cost = (np.asarray(result["z"]) > 100 * np.asarray(result["s"])).reshape(2, -1)
    alpha = np.clip(units * np.asarray(result["x"])[:, 0], 0, costs)
    rounded = np.where(at_zero, 0, np.where(at_cost, costs, alpha))
    return labels * alpha, labels * rounded, result["y"][0]


def _towards(program: Program, beta: Array, goal: Array) -> Array:
    """The point on the way from β to the goal where the first α meets an end of its box."""
    (low, high), step = program.box, goal - beta
    ends = np.where(step > 0, high, low)
    shares = np.divide(ends - beta, step, out=np.full(len(step), np.inf), where=step != 0)
    moved = np.clip(beta + min(1.0, shares.min()) * step, low, high)
    if shares.min() < 1:
        moved[shares.argmin()] = ends[shares.argmin()]
    return moved


def _inside_box(program: Program, beta: Array) -> Array:
    """The examples whose α is neither 0 nor C."""
    low, high = program.box
    room = np.minimum(beta - low, high - beta)
    return np.flatnonzero(room > _AT_AN_END * np.minimum(program.costs, np.abs(beta).max()))


def _from_guess(program: Program, guess: Array, tolerance: float, attempts: int) -> Solution | None:
    """The optimum, if SMO finds from this β which α lie inside their boxes, and there are any."""
    beta, (low, high) = guess.copy(), program.box
    accuracy = _FIRST_ACCURACY * tolerance
    for _ in range(attempts):
        smo(program.kernel, beta, program.gradient(beta), low, high, accuracy, _SMO_STEPS * len(beta))
        accuracy = max(accuracy / 100, tolerance / 10)
        inside = _inside_box(program, beta)
        if not len(inside):
            continue
        try:
            answer = _solve_inside_box(program, beta, inside)
        except ValueError, ArithmeticError:  # K is not definite there.
            return None
        solution = checked(program, answer)
        if solution.violation <= tolerance:
            return solution
        beta = _towards(program, beta, answer)
    return None


def _semidefinite(kernel: Array) -> Array:
    """The kernel without the negative eigenvalues that rounding has left in it.

    NAP near the scatter's rank gives all utterances of a speaker one image, so K is singular. A large background has
    its factors in single precision, and some of K's zero eigenvalues then come out just below zero.
    """
    values, vectors = np.linalg.eigh(kernel)
    if values[0] < -_ROUNDING * values[-1]:
        raise NotOptimalError(f"the kernel is not positive semidefinite: it has the eigenvalue {values[0]:.2g}")
    return (vectors * values.clip(0)) @ vectors.T


def solve(program: Program, guess: Array, tolerance: float) -> Solution:
    """The optimum within `tolerance`, from a β that meets the constraints."""
    if solution := _from_guess(program, guess, tolerance, attempts=4):
        return solution
    program = replace(program, kernel=_semidefinite(program.kernel))
    beta, rounded, _ = _solve_with_box(program)
    solution = checked(program, rounded)
    if solution.violation <= tolerance:
        return solution
    if np.isfinite(solution.violation):  # Else the rounding has changed the sum of β.
        beta = solution.beta
    # Where the optimum is degenerate, an interior point is only as exact as the square root of its gap.
    if refined := _from_guess(program, beta, tolerance, attempts=len(guess)):
        return refined
    # No α is left inside its box. An interior point only comes near such a corner, so SMO takes it the rest of the way.
    smo(program.kernel, beta, program.gradient(beta), *program.box, tolerance / 10, _SMO_STEPS * len(beta))
    corner = checked(program, beta)
    if corner.violation > tolerance or len(_inside_box(program, beta)):
        raise NotOptimalError(f"the optimality conditions are off by {solution.violation:.1e}")
    return corner


def solve_whole(program: Program) -> tuple[Array, float]:
    """β and the bias from one call of cvxopt, with all examples and their boxes."""
    beta, rounded, bias = _solve_with_box(program)
    if ((rounded == 0) | (np.abs(rounded) == program.costs)).all():
        bias = checked(program, rounded).bias  # Any bias in an interval is optimal, so take the midpoint.
    gradient = program.gradient(beta)
    gap = beta @ gradient + program.costs @ np.maximum(0, -program.labels * (gradient + bias))
    if not abs(gap) <= 1e-5 * (program.targets @ beta):
        raise NotOptimalError(f"cvxopt left a duality gap of {gap:.1e}")
    return beta, bias
