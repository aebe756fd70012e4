"""A first guess for SVMs in which a small C makes hundreds of impostors support vectors: Frank-Wolfe steps in float32.

A vertex of the dual's box has the highest-scoring impostors at α = C, and the rest at 0. Each step moves towards one,
for many models in one matrix product. The enrolment counts as a single mean vector here.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.svm.dual import Dual
from vcsvm.svm.kernel import Expansion, Kernel
from vcsvm.svm.working_set import Search, highest

_MAX_STEPS = 200
_CLOSE, _NEAR = 32, 256  # Misplaced impostors at which to stop, and at which to stop once progress is slow.


class _Point(NamedTuple):
    """Some α of the impostors. The enrolment has their sum."""

    alpha: Array
    gaps: Array  # For each impostor, the score of the enrolment less its own.


def _mean_enrolment(dual: Dual) -> Expansion:
    costs = dual.costs[dual.kernel.impostors :]
    return Expansion(dual.rows[dual.kernel.impostors :], costs / costs.sum())


class Iterate:
    """The Frank-Wolfe iterate of one target speaker."""

    def __init__(self, dual: Dual, similarity: Array) -> None:
        """`similarity` is K between the mean of the enrolment and each impostor."""
        impostors, mean = dual.kernel.impostors, _mean_enrolment(dual)
        self.similarity = similarity
        self.self_similarity = float(mean.coefficients @ dual.kernel.block(mean.rows) @ mean.coefficients)
        self.costs, self.max_total = dual.costs[:impostors].astype(np.float32), dual.costs[impostors:].sum()
        self.left_out, self.mean_cost = np.flatnonzero(self.costs == 0), float(self.costs[self.costs > 0].mean())
        # The gap that puts an impostor and the enrolment each on its margin.
        self.wanted_gaps = (dual.margins[:impostors] + mean.coefficients @ dual.margins[impostors:]).astype(np.float32)
        self.point: _Point | None = None
        self.misplaced = np.inf
        self.excess = np.zeros(impostors, np.float32)  # How far each impostor scores above its margin.
        # It starts with all impostors alike, at the total that vectors of unit length end up with.
        self.vertex: Array = self.costs * np.float32(min(1, min(self.max_total, 2) / self.costs.sum()))

    def move(self, kernel_times_vertex: Array) -> None:
        """Go as far towards the vertex as is best."""
        total = float(self.vertex.sum())
        enrolment_score = total * self.self_similarity - float(self.similarity @ self.vertex)
        goal = _Point(self.vertex, enrolment_score - total * self.similarity + kernel_times_vertex)
        if self.point:
            direction, change = goal.alpha - self.point.alpha, goal.gaps - self.point.gaps
            slope, curvature = float(direction @ (self.point.gaps - self.wanted_gaps)), float(direction @ change)
            step = float(np.clip(-slope / max(curvature, 1e-300), 1e-3, 1))
            goal = _Point(self.point.alpha + step * direction, self.point.gaps + step * change)
        self.point = goal

    def aim(self) -> bool:
        """Choose the next vertex. Returns whether another step is worth its time."""
        assert self.point
        total, closeness = float(self.point.alpha.sum()), -self.point.gaps / self.wanted_gaps
        closeness[self.left_out] = -np.inf
        # Gaps grow with the total of α. Take impostors until their total would give the last of them its wanted gap.
        for size in (int(4 * total / self.mean_cost) + 2, len(closeness)):  # It is usually among the first few.
            nearest = highest(closeness, size)
            nearest = nearest[np.argsort(-closeness[nearest])]
            totals = np.cumsum(self.costs[nearest], dtype=np.float64)
            count = int(np.count_nonzero((-closeness[nearest] * totals < total) & (totals <= self.max_total)))
            if count + 1 < size:
                break
        self.excess = closeness - closeness[nearest[min(count, len(nearest) - 1)]]
        self.vertex = np.zeros_like(self.costs)
        self.vertex[nearest[:count]] = self.costs[nearest[:count]]
        earlier, self.misplaced = self.misplaced, float(np.abs(self.vertex - self.point.alpha).sum()) / self.mean_cost
        is_flat = np.ptp(self.point.gaps) < 1e-4 * total * self.self_similarity  # The optimum is w = 0.
        return not (is_flat or self.misplaced < _CLOSE or 0.7 * earlier < self.misplaced < _NEAR)

    def at_cost(self) -> Array:
        """A mask of impostors whose sum is near the present one: the vertex, or if that is far, the α rounded."""
        assert self.point
        if self.misplaced < _NEAR:
            return self.vertex > 0
        shares = np.cumsum(self.point.alpha / np.maximum(self.costs, 1e-30), dtype=np.float64)
        return np.diff(np.floor(shares), prepend=0) > 0


def start_by_frank_wolfe(kernel: Kernel, searches: Sequence[Search]) -> None:
    similarities = kernel.impostor_scores([_mean_enrolment(search.dual) for search in searches])
    iterates = [Iterate(search.dual, row) for search, row in zip(searches, similarities, strict=True)]
    moving = iterates
    for _ in range(_MAX_STEPS):
        products = kernel.times(np.stack([iterate.vertex for iterate in moving]))
        for iterate, product in zip(moving, products, strict=True):
            iterate.move(product)
        moving = [iterate for iterate in moving if iterate.aim()]
        if not moving:
            break
    for search, iterate in zip(searches, iterates, strict=True):
        at_cost = iterate.at_cost()
        # Rounding must not give the impostors more than the enrolment can match.
        at_cost &= np.cumsum(search.dual.costs[: kernel.impostors] * at_cost) <= iterate.max_total
        search.start_at_cost(at_cost, iterate.excess, round(4 * iterate.misplaced))
