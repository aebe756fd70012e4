"""The search for one SVM's working set: the examples whose α may still change.

Each round solves the dual on the working set, while all other α are held at 0 or at C. Then every impostor is scored,
and those that break the optimality conditions join the set. The model is finished when none does.
"""

from math import isqrt

import numpy as np

from vcsvm.arrays import Array
from vcsvm.svm import qp
from vcsvm.svm.dual import Dual
from vcsvm.svm.kernel import Expansion

FIRST_SET = 128  # Impostors in the first working set, and the most that join a small set in one round.
_MOST_JOINING = 600  # The same, where many α are held at C.
_SPARE = 24  # Impostors that nearly break the conditions. They stay, as they may be the next to do so.
_FEW_AT_COST = 64  # Up to so many α at C stay in the working set, which is quicker than holding them.
_ROUNDS_THAT_SHRINK = 40  # After these the working set only grows, so the search must end.


def highest(scores: Array, count: int) -> Array:
    """The indices of up to `count` highest scores, but for those at minus infinity."""
    if count >= len(scores):
        top = np.arange(len(scores))
    elif (step := isqrt(len(scores) // count)) > 3:  # Those of a sample are a bound, which is quick to compare with.
        above = np.flatnonzero(scores >= np.partition(scores[::step], -count)[-count])
        top = above[np.argpartition(scores[above], -count)[-count:]]
    else:
        top = np.argpartition(scores, -count)[-count:]
    return top[scores[top] > -np.inf]


class Search:
    """The state of one SVM between rounds. `alpha` always meets the constraints."""

    def __init__(self, dual: Dual, tolerance: float) -> None:
        self.dual, self.tolerance = dual, tolerance
        self.impostors = dual.kernel.impostors
        self.enrolment = np.arange(self.impostors, len(dual.rows))  # Its examples, which are always in the QP.
        self.left_out = np.flatnonzero(dual.costs[: self.impostors] == 0)
        self.alpha = np.zeros(len(dual.rows))
        self.working = np.zeros(0, np.intp)  # Impostors.
        self.held = np.zeros(0, np.intp)  # Impostors outside the working set whose α is C.
        self.model = Expansion(dual.rows[self.enrolment], np.ones(len(self.enrolment)))
        self._block = dual.kernel.successive_blocks()
        self._bias_range = self._rounding = 0.0

    def start_near_enrolment(self, similarity: Array) -> None:
        """Start with the impostors that are most like the enrolment."""
        similarity[self.left_out] = -np.inf
        self.working = highest(similarity, FIRST_SET)

    def start_from(self, model: Expansion, working: Array) -> None:
        """Start from the same speaker's model in a similar kernel."""
        dual, is_impostor = self.dual, model.coefficients < 0
        self.working = working[dual.costs[working] > 0]
        if not len(self.working):
            return
        self.alpha[model.rows[is_impostor]] = -model.coefficients[is_impostor]
        enrolled = dict(zip(model.rows[~is_impostor].tolist(), model.coefficients[~is_impostor], strict=True))
        self.alpha[self.enrolment] = [enrolled.get(row, 0.0) for row in dual.rows[self.enrolment].tolist()]
        np.minimum(self.alpha, dual.costs, out=self.alpha)
        # The costs may have changed, so the heavier class is scaled down to the other.
        sums = self.alpha[self.working].sum(), self.alpha[self.enrolment].sum()
        for examples, total in zip((self.working, self.enrolment), sums, strict=True):
            self.alpha[examples] *= min(sums) / total if total else 0.0

    def start_at_cost(self, at_cost: Array, excess: Array, band: int) -> None:
        """Start with the impostors of a mask at α = C. `excess` is how far each impostor scores above its margin."""
        costs, self.held = self.dual.costs, np.flatnonzero(at_cost)
        self.alpha[self.held] = costs[self.held]
        self.alpha[self.enrolment] = costs[self.enrolment] * min(1, self.alpha.sum() / costs[self.enrolment].sum())
        self._choose_working_set(self._violations(excess), min(max(band, FIRST_SET), _MOST_JOINING))

    def held_model(self) -> Expansion:
        return Expansion(self.held, -self.alpha[self.held])

    def solve(self) -> None:
        """Make the optimum on the working set the model."""
        dual, examples = self.dual, np.concatenate([self.enrolment, self.working])
        rows, labels = dual.rows[examples], dual.labels[examples]
        program = qp.Program(self._block(rows), labels, dual.costs[examples], labels * dual.margins[examples])
        if len(self.held):
            program.targets -= dual.kernel.scores([self.held_model()], rows)[0]
            program.total = self.alpha[self.held].sum()
        solution = qp.solve(program, labels * self.alpha[examples], self.tolerance)
        self.alpha[examples] = np.abs(solution.beta)
        support = np.concatenate([examples[solution.beta != 0], self.held])
        self.model = Expansion(dual.rows[support], dual.labels[support] * self.alpha[support], solution.bias)
        self._bias_range = solution.bias_range
        # A generous bound on the error of a score in float32.
        largest = max(program.kernel.diagonal().max(), dual.kernel.largest_term / 2)
        self._rounding = 1e-5 * float(self.alpha[support].sum() * largest) + 1e-6 * abs(1 + solution.bias)

    def _violations(self, excess: Array) -> Array:
        """For each impostor at an end of its box, how far it is on the wrong side of its margin."""
        violations = excess + np.float32(self._bias_range)  # The worst bias counts, so that both ends are found.
        at_cost = np.concatenate([self.held, self.working[self.alpha[self.working] > 0]])
        violations[at_cost] = self._bias_range - excess[at_cost]
        violations[self.left_out] = -np.inf
        return violations

    def _choose_working_set(self, violations: Array, joining: int, shrink: bool = True) -> None:
        """It keeps the α that lie inside their boxes, and gets the `joining` impostors with the worst violations."""
        alpha, costs = self.alpha, self.dual.costs
        support = np.concatenate([self.working[alpha[self.working] > 0], self.held])
        is_inside = alpha[support] < costs[support]
        staying = support if np.count_nonzero(~is_inside) <= _FEW_AT_COST else support[is_inside]
        if not shrink:
            staying = np.union1d(staying, self.working)
        violations[staying] = -np.inf
        self.working = np.concatenate([staying, highest(violations, joining + _SPARE)])
        self.held = np.setdiff1d(support, self.working, assume_unique=True)

    def is_finished(self, scores: Array, round_number: int) -> bool:
        """Check all impostors by their float32 `scores` without the bias, and choose the next working set."""
        dual = self.dual
        excess = scores + (dual.margins[: self.impostors] + self.model.bias).astype(np.float32)
        violations = self._violations(excess)
        suspects = np.setdiff1d(np.flatnonzero(violations > -self._rounding), self.working, assume_unique=True)
        if len(suspects) and violations[suspects].max() <= self._rounding:  # Too close to tell in float32.
            exact = dual.kernel.scores([self.model], suspects)[0] + dual.margins[suspects]
            exact = np.where(self.alpha[suspects] > 0, -exact, exact) + self._bias_range
            is_violator = exact > 2 * self.tolerance
            suspects = suspects[is_violator]
            violations[suspects] = 2 * self._rounding + exact[is_violator]  # So these come first.
        if not len(suspects) and dual.kernel.is_costly:  # The next point can then start without new inner products.
            return True
        if len(self.held):
            joining = min(FIRST_SET + len(suspects), _MOST_JOINING)
        else:
            joining = min(len(suspects), max(FIRST_SET, len(self.model.rows)))
        self._choose_working_set(violations, joining, shrink=round_number < _ROUNDS_THAT_SHRINK)
        return not len(suspects)
