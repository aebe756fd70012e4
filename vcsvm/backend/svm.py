"""One SVM for each model, against all impostors, by working sets.

Few impostors become support vectors. So each SVM is solved on the likeliest ones; then all
impostors are scored, for many models in one matrix product, and those inside the margin join.
A model is finished when the optimality conditions hold on every impostor.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.backend.kernel import Expansion, Kernel
from vcsvm.backend.qp import NotOptimalError, solve_dual, solve_whole, tolerance

_SCREEN_VALUES = 1 << 26  # Scores held at once: 256 MB.
_FIRST_SET = 96
_SPARE = 32  # Impostors just outside the margin that stay in the working set, as the next ones to enter.
_ROUNDS_THAT_SHRINK = 10  # After these the working set only grows, so the search must end.
_MAX_ROUNDS = 500
WHOLE_LIMIT = 10_000  # Impostors. There, one whole QP takes 4 GB and several minutes.
# For vectors of about unit length, the whole enrolment is at the bound below this C. The weights, and the distance of
# the bias from a whole number, are then proportional to C. Solved directly, they would drown in rounding.
_PROPORTIONAL = 1e-5


@dataclass
class TrainedSvm:
    """A trained model, with the working set from which to start at a neighbouring sweep point."""

    model: Expansion
    working: Array  # Impostor rows.


def _highest(scores: Array, count: int) -> Array:
    top = np.arange(len(scores)) if count >= len(scores) else np.argpartition(scores, -count)[-count:]
    return top[scores[top] > -np.inf]


class _Search:
    """The state of one SVM between rounds."""

    def __init__(self, positives: Array, excluded: Array, start: TrainedSvm | None) -> None:
        self.positives, self.excluded = positives, excluded
        self.model = start.model if start else Expansion(positives, np.ones(len(positives)))
        self.working = np.setdiff1d(start.working, excluded, assume_unique=True) if start else np.zeros(0, np.intp)
        self.highest_bias = self.rounding = 0.0

    def begin(self, similarity: Array, c: float) -> None:
        """Start from the impostors that are most like the enrolment."""
        similarity[self.excluded] = -np.inf
        self.working = np.sort(_highest(similarity, _FIRST_SET))
        if not len(self.working):
            raise NotOptimalError("there are no impostors")
        rows = np.concatenate([self.positives, _highest(similarity, _FIRST_SET // 4)])
        self.model = Expansion(rows, np.full(len(rows), c / 2))

    def solve(self, kernel: Kernel, c: float) -> None:
        rows = np.concatenate([self.positives, self.working])
        count = len(self.positives)
        labels = np.where(np.arange(len(rows)) < count, 1.0, -1.0)
        order = np.argsort(rows, kind="stable")
        places = order[np.minimum(np.searchsorted(rows[order], self.model.rows), len(rows) - 1)]
        found = rows[places] == self.model.rows
        guess = np.zeros(len(rows))
        guess[places[found]] = np.abs(self.model.coefficients[found])
        block = kernel.block(rows)
        solution = solve_dual(block, labels, c, guess)
        support = np.flatnonzero(solution.beta)
        self.model = Expansion(rows[support], solution.beta[support], solution.bias)
        self.highest_bias = solution.highest_bias
        # A generous bound on the error of a float32 score.
        self.rounding = 1e-5 * float(np.abs(solution.beta).sum() * block.diagonal().max())

    def solve_on_all(self, kernel: Kernel, c: float) -> None:
        if kernel.impostors > WHOLE_LIMIT:
            raise NotOptimalError(f"--solver=whole takes up to {WHOLE_LIMIT} impostors, not {kernel.impostors}")
        rows = np.concatenate([self.positives, np.setdiff1d(np.arange(kernel.impostors), self.excluded)])
        labels = np.where(np.arange(len(rows)) < len(self.positives), 1.0, -1.0)
        self.model = Expansion(rows, *solve_whole(kernel.block(rows), labels, c))

    def finished(self, kernel: Kernel, scores: Array, shrink: bool, c: float) -> bool:
        """Check all impostors, given their screened scores, and choose the next working set."""
        scores[self.excluded] = -np.inf
        inside = scores[self.working]
        scores[self.working] = -np.inf
        # The check uses the highest bias that is still possible, so that the interval's end is found too.
        margin = -1 - self.highest_bias
        suspects = np.flatnonzero(scores > margin - self.rounding)
        if len(suspects) and scores[suspects].max() <= margin + self.rounding:
            exact = kernel.scores([self.model._replace(bias=0.0)], suspects)[0]
            violating = np.flatnonzero(exact > margin + 2 * tolerance(c))
            suspects = suspects[violating[_highest(exact[violating], _FIRST_SET)]]
            scores[suspects] = margin + 2 * self.rounding
        support = self.model.rows[self.model.coefficients < 0]
        if shrink:
            scores[self.working] = inside
            scores[support] = -np.inf
        joining = _highest(scores, min(len(suspects), max(_FIRST_SET, len(support))) + _SPARE)
        self.working = np.union1d(support if shrink else self.working, joining)
        if 0 < len(suspects) <= max(4, len(support) // 4):  # A few violators are best guessed to be free.
            rows, values = (self.model.rows, suspects), (self.model.coefficients, np.full(len(suspects), -c / 2))
            self.model = Expansion(np.concatenate(rows), np.concatenate(values))
        return not len(suspects)


def _shrunk(model: Expansion, factor: float) -> Expansion:
    whole = round(model.bias)
    return Expansion(model.rows, factor * model.coefficients, whole + factor * (model.bias - whole))


def train_svms(
    kernel: Kernel,
    enrolments: Sequence[Array],
    c: float,
    excluded: Sequence[Array] | None = None,
    starts: Sequence[TrainedSvm] | None = None,
    solver: str = "fast",
) -> list[TrainedSvm]:
    """For each model, its enrolment rows against the kernel's impostors, less its `excluded` ones.

    `starts` are the same models under a similar kernel. They save time and do not change the optimum.
    """
    shrink, c = min(1.0, c / _PROPORTIONAL), max(c, _PROPORTIONAL)
    searches = [
        _Search(rows, excluded[n] if excluded else np.zeros(0, np.intp), starts[n] if starts else None)
        for n, rows in enumerate(enrolments)
    ]
    for search in searches if solver == "whole" else ():
        search.solve_on_all(kernel, c)
    for part in blocks(len(searches) * (solver == "fast"), max(1, min(256, _SCREEN_VALUES // kernel.impostors))):
        active = searches[part]
        # Even with nothing to screen yet, this lets the kernel tabulate itself before it is asked for blocks.
        cold = [search for search in active if not len(search.working)]
        for search, similarity in zip(cold, kernel.screen([s.model for s in cold or active[:1]]), strict=False):
            search.begin(similarity, c)
        for round_ in range(_MAX_ROUNDS):
            for search in active:
                search.solve(kernel, c)
            screened = zip(active, kernel.screen([search.model for search in active]), strict=True)
            active = [s for s, scores in screened if not s.finished(kernel, scores, round_ < _ROUNDS_THAT_SHRINK, c)]
            if not active:
                break
        else:
            raise NotOptimalError(f"the working set did not settle in {_MAX_ROUNDS} rounds")
    return [TrainedSvm(_shrunk(search.model, shrink), search.working) for search in searches]
