"""The search where a small box puts thousands of impostors at the bound.

Those are held there, and enter the QP as one sum. The working set is a band of impostors on both sides of the margin.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.frank_wolfe import approach
from vcsvm.backend.kernel import Expansion, Kernel
from vcsvm.backend.qp import Dual
from vcsvm.backend.smo import improve
from vcsvm.backend.working_set import Search, highest

_BAND = 48, 384  # The fewest and the most impostors that join from each side of the margin.
_ROUNDS_THAT_SHRINK = 40  # After these the working set only grows, so the search must end.
_KERNEL_VALUES = 1 << 21


def _improved(duals: Sequence[Dual], alphas: Sequence[Array], c: float) -> list[Array]:
    """From feasible α, others that have nearly the right examples at their bounds."""
    size = max(map(len, alphas))
    kernels, parts = np.zeros((len(duals), size, size), np.float32), np.zeros((4, len(duals), size))
    for n, (dual, alpha) in enumerate(zip(duals, alphas, strict=True)):
        beta, ends, own = dual.labels * alpha, dual.labels * dual.c, slice(len(alpha))
        kernels[n, own, own] = dual.kernel
        parts[:, n, own] = dual.margins(beta) - dual.labels, beta, np.minimum(ends, 0), np.maximum(ends, 0)
    betas = improve(kernels, parts[0], parts[1], parts[2], parts[3], 0.01 * c * float(kernels[:, 0, 0].mean()))
    return [np.abs(beta[: len(alpha)]) for beta, alpha in zip(betas, alphas, strict=True)]


class SoftSearch(Search):
    scores_at_once = 1 << 23
    held: Array  # For each impostor, whether it is at the bound and outside the working set.
    alpha: Array  # Of the positives and the working set.

    def _widen(self, excess: Array, count: int) -> Array:
        """Release up to `count` held impostors and take as many others, by their `excess` over the margin."""
        count, others = int(np.clip(count, *_BAND)), np.where(self.held, -np.inf, excess)
        others[self.working] = others[self.excluded] = -np.inf
        held = np.flatnonzero(self.held)
        released, taken = held[highest(-excess[held], count)], highest(others, count)
        self.held[released], self.working = False, np.concatenate([self.working, released, taken])
        return np.repeat((self.box.impostor, 0.0), (len(released), len(taken)))

    @classmethod
    def begin(cls, kernel: Kernel, searches: Sequence[Self]) -> None:
        for search, start in zip(searches, approach(kernel, searches), strict=True):
            search.held = start.at_bound()
            total = search.box.impostor * np.count_nonzero(search.held)
            own = np.full(len(search.positives), total / len(search.positives))
            search.alpha = np.append(own, search._widen(start.excess, round(2 * start.misplaced)))

    @classmethod
    def solve(cls, kernel: Kernel, searches: Sequence[Self]) -> None:
        c = searches[0].box.impostor
        sums = kernel.sums(np.stack([search.held for search in searches]), -c)
        order = sorted(range(len(searches)), key=lambda n: len(searches[n].alpha))
        while order:  # Problems of like size go together.
            count = max(1, _KERNEL_VALUES // len(searches[order[-1]].alpha) ** 2)
            order, group = order[:-count], [(searches[n], sums[n]) for n in order[-count:]]
            duals = [search._dual(kernel, held) for search, held in group]
            guesses = _improved(duals, [search.alpha for search, _ in group], c)
            for (search, held), dual, guess in zip(group, duals, guesses, strict=True):
                search.alpha = np.abs(search.optimise(dual, guess, feasible=True))
                rows, values = (np.concatenate(parts) for parts in zip(search.model[:2], held[:2], strict=True))
                search.model = Expansion(rows, values, search.model.bias, held.summed)

    def _dual(self, kernel: Kernel, held: Expansion) -> Dual:
        margins, total = kernel.scores([held], self.rows)[0], -self.box.impostor * np.count_nonzero(self.held)
        return replace(self.dual(), held_margins=margins, held_sum=total)

    def finished(self, kernel: Kernel, scores: Array, round_: int) -> bool:
        # Each side is checked with the end of the bias's interval that is worst for it, so that both ends are found.
        excess, half = scores + np.float32(1 + self.model.bias), self.highest_bias - self.model.bias
        wrong = np.where(self.held, -excess, excess) + half
        wrong[self.working] = wrong[self.excluded] = -np.inf
        rounding = self.rounding + 1e-6 * abs(1 + self.model.bias)
        suspects = np.flatnonzero(wrong > -rounding)
        if len(suspects) and wrong[suspects].max() <= rounding:
            excess[suspects] = exact = kernel.scores([self.model], suspects)[0] + 1
            suspects = suspects[np.where(self.held[suspects], -exact, exact) + half > 2 * self.box.tolerance]
        if not len(suspects):
            return True
        own, alpha = np.split(self.alpha, [len(self.positives)])
        if round_ < _ROUNDS_THAT_SHRINK:
            bound = alpha >= self.box.impostor * (1 - 1e-12)
            self.held[self.working[bound]] = True
            self.working, alpha = self.working[(alpha > 0) & ~bound], alpha[(alpha > 0) & ~bound]
        self.alpha = np.concatenate([own, alpha, self._widen(excess, _BAND[0] + len(suspects))])
        return False
