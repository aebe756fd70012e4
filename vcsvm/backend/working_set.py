"""The search for one SVM's working set, where few impostors become support vectors."""

from collections.abc import Sequence
from math import isqrt
from typing import ClassVar, NamedTuple, Self

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.kernel import Expansion, Kernel
from vcsvm.backend.qp import TOLERANCE, Dual, solve_dual

_FIRST_SET = 128
_SPARE = 24  # Impostors just outside the margin that stay in the working set, as the next ones to enter.
_ROUNDS_THAT_SHRINK = 10  # After these the working set only grows, so the search must end.


class Box(NamedTuple):
    """The bounds on α."""

    enrolment: float
    impostor: float
    impostors: int

    @property
    def reach(self) -> float:
        """The most weight that one enrolment vector can get."""
        return min(self.enrolment, self.impostor * self.impostors)

    @property
    def tolerance(self) -> float:
        """Under a reach below 1, scores differ by about as much, so the tolerance shrinks with it."""
        return TOLERANCE * min(1.0, self.reach)


def highest(scores: Array, count: int) -> Array:
    """The places of up to `count` highest scores, but for those at minus infinity."""
    if count >= len(scores):
        top = np.arange(len(scores))
    elif (step := isqrt(len(scores) // count)) > 3:  # Those of a sample are a bound, which is quick to compare with.
        above = np.flatnonzero(scores >= np.partition(scores[::step], -count)[-count])
        top = above[np.argpartition(scores[above], -count)[-count:]]
    else:
        top = np.argpartition(scores, -count)[-count:]
    return top[scores[top] > -np.inf]


class Search:
    """The state of one SVM between rounds."""

    scores_at_once: ClassVar[int]

    def __init__(self, kernel: Kernel, positives: Array, excluded: Array, box: Box) -> None:
        self.block, self.positives, self.excluded, self.box = kernel.successive_blocks(), positives, excluded, box
        self.model, self.working = Expansion(positives, np.ones(len(positives))), np.zeros(0, np.intp)
        self.highest_bias, self.rounding, self.terms = 0.0, 0.0, kernel.terms

    @property
    def rows(self) -> Array:
        return np.concatenate([self.positives, self.working])

    def dual(self) -> Dual:
        sizes, box = (len(self.positives), len(self.working)), self.box
        return Dual(self.block(self.rows), np.repeat((1.0, -1.0), sizes), np.repeat(box[:2], sizes), box.tolerance)

    def optimise(self, dual: Dual, guess: Array, feasible: bool = False) -> Array:
        """Make the optimum on the working set the model. Returns its β."""
        solution = solve_dual(dual, guess, feasible)
        support = np.flatnonzero(solution.beta)
        self.model = Expansion(self.rows[support], solution.beta[support], solution.bias)
        self.highest_bias = solution.highest_bias
        # A generous bound on the error of a float32 score.
        size = max(dual.kernel.diagonal().max(), self.terms / 2)
        self.rounding = 1e-5 * float((np.abs(solution.beta).sum() - dual.held_sum) * size)
        return solution.beta

    def resume(self, model: Expansion, working: Array) -> None:
        """Take note of the same model under a similar kernel."""

    @classmethod
    def begin(cls, kernel: Kernel, searches: Sequence[Self]) -> None:
        """Choose the first working sets."""
        raise NotImplementedError

    @classmethod
    def solve(cls, kernel: Kernel, searches: Sequence[Self]) -> None:
        raise NotImplementedError

    def finished(self, kernel: Kernel, scores: Array, round_: int) -> bool:
        """Check all impostors, given their screened scores, and choose the next working set."""
        raise NotImplementedError


class HardSearch(Search):
    """The working set holds all support vectors."""

    scores_at_once = 1 << 26  # 256 MB

    def resume(self, model: Expansion, working: Array) -> None:
        if len(working := np.setdiff1d(working, self.excluded, assume_unique=True)):
            self.model, self.working = model, working

    @classmethod
    def begin(cls, kernel: Kernel, searches: Sequence[Self]) -> None:
        """From the impostors that are most like the enrolment."""
        cold = [search for search in searches if not len(search.working)]
        # Even with nothing to screen yet, this lets the kernel tabulate itself before it is asked for blocks.
        for search, similarity in zip(cold, kernel.screen([s.model for s in cold or searches[:1]]), strict=False):
            similarity[search.excluded] = -np.inf
            search.working = np.sort(highest(similarity, _FIRST_SET))
            rows = np.concatenate([search.positives, highest(similarity, _FIRST_SET // 4)])
            search.model = Expansion(rows, np.full(len(rows), min(search.box[:2]) / 2))

    @classmethod
    def solve(cls, kernel: Kernel, searches: Sequence[Self]) -> None:
        for search in searches:
            rows, earlier = search.rows, search.model
            order = np.argsort(rows, kind="stable")
            places = order[np.minimum(np.searchsorted(rows[order], earlier.rows), len(rows) - 1)]
            found = rows[places] == earlier.rows
            guess = np.zeros(len(rows))
            guess[places[found]] = np.abs(earlier.coefficients[found])
            search.optimise(search.dual(), guess)

    def finished(self, kernel: Kernel, scores: Array, round_: int) -> bool:
        scores[self.excluded] = -np.inf
        inside = scores[self.working]
        scores[self.working] = -np.inf
        # The check uses the highest bias that is still possible, so that the interval's end is found too.
        margin = -1 - self.highest_bias
        suspects = np.flatnonzero(scores > margin - self.rounding)
        if len(suspects) and scores[suspects].max() <= margin + self.rounding:
            exact = kernel.scores([self.model._replace(bias=0.0)], suspects)[0]
            violating = np.flatnonzero(exact > margin + 2 * self.box.tolerance)
            suspects = suspects[violating[highest(exact[violating], _FIRST_SET)]]
            scores[suspects] = margin + 2 * self.rounding
        support, shrink = self.model.rows[self.model.coefficients < 0], round_ < _ROUNDS_THAT_SHRINK
        if shrink:
            scores[self.working] = inside
            scores[support] = -np.inf
        joining = highest(scores, min(len(suspects), max(_FIRST_SET, len(support))) + _SPARE)
        self.working = np.sort(np.concatenate([support if shrink else self.working, joining]))
        if len(suspects):  # The worst violators are guessed to be free.
            worst = suspects[highest(scores[suspects], max(4, len(support) // 2))]
            rows = np.concatenate([self.model.rows, worst])
            self.model = Expansion(rows, np.append(self.model.coefficients, [-self.box.impostor / 2] * len(worst)))
        return not len(suspects)
