"""A start for SVMs with many impostors at the bound: Frank-Wolfe steps on the dual, in float32.

A vertex of the dual's box has some highest-scoring impostors at the bound, and the rest at zero. Each step moves
towards one, for many models in one matrix product. The optimum is not needed here, only something close.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.kernel import Expansion, Kernel
from vcsvm.backend.smo import improve
from vcsvm.backend.working_set import Search, highest

_MAX_STEPS = 200
_CLOSE, _NEAR = 32, 256  # Misplaced impostors at which to stop, and at which to stop once progress is slow.


class _Point(NamedTuple):
    """A feasible point of the dual."""

    share: Array  # Each impostor's α over its box.
    pull: Array  # K times that, on the impostors,
    own_pull: Array  # and on the positives.
    alpha: Array  # Of the positives.


class Approach:
    """One model's way."""

    def __init__(self, kernel: Kernel, search: Search, similarity: Array) -> None:
        """`similarity` is K between the positives and the impostors."""
        self.box, self.excluded, self.similarity = search.box, search.excluded, similarity
        self.block, self.usable = kernel.block(search.positives), kernel.impostors - len(search.excluded)
        self.most = min(self.usable, int(self.box.enrolment * len(self.block) / self.box.impostor))
        self.diagonal, self.misplaced = max(self.block.diagonal().mean(), 1e-12), np.inf
        # All impostors alike, with the weight that unit vectors end up with.
        self.vertex = np.full(kernel.impostors, min(self.most, 2 / self.box.impostor) / self.usable, np.float32)
        self.vertex[self.excluded] = 0
        self.at: _Point | None = None

    def spread(self, total: float, own_pull: Array) -> Array:
        """The positives' α, given their sum."""
        alpha = np.full((1, len(self.block)), total / len(self.block))
        if len(self.block) > 1:
            slope, high = alpha @ self.block - self.box.impostor * own_pull, 0 * alpha + self.box.enrolment
            alpha = improve(self.block[None], slope, alpha, 0 * alpha, high, 1e-4 * total * self.diagonal)
        return alpha[0]

    def move(self, pull: Array) -> None:
        """Go as far towards the vertex as is best. `pull` is K times the vertex."""
        c, share = self.box.impostor, self.vertex.astype(np.float32)
        own_pull = (self.similarity @ share).astype(np.float64)
        there = _Point(share, pull, own_pull, self.spread(c * float(share.sum()), own_pull))
        if self.at:
            way = _Point(*(new - old for new, old in zip(there, self.at, strict=True)))
            slope = way.alpha @ (self.own_scores - 2) - c * float(way.share @ self.scores)
            curvature = way.alpha @ (self.block @ way.alpha - 2 * c * way.own_pull) + c * c * (way.share @ way.pull)
            step = float(np.clip(-slope / max(curvature, 1e-300), 1e-3, 1))
            there = _Point(*(old + step * change for old, change in zip(self.at, way, strict=True)))
        self.at = there
        self.scores: Array = np.dot(there.alpha.astype(np.float32), self.similarity) - np.float32(c) * there.pull
        self.own_scores: Array = self.block @ there.alpha - c * there.own_pull

    def aim(self) -> bool:
        """Choose the next vertex. Returns whether another step is worth its time."""
        assert self.at
        scores, alpha = self.scores.copy(), self.at.alpha
        scores[self.excluded] = -np.inf
        own, wanted = self.own_scores[alpha > 0].max(initial=self.own_scores.min()), 2 * alpha.sum() / self.box.impostor
        # Scores grow with the total weight. Find the count at which the margins would then lie 2 apart.
        for size in (int(2 * wanted) + 2, self.usable):  # It is usually among the first few.
            falling = np.sort(scores[highest(scores, size)])[::-1]
            counts = np.arange(1, min(self.most, len(falling)) + 1)
            low = int(np.count_nonzero(counts * (own - falling[: len(counts)]) < wanted))
            if low + 1 < size:
                break
        count = max(low, 1)
        self.margin = falling[count] if count < self.usable else np.nextafter(falling[count - 1], -np.inf)
        self.vertex, earlier = scores > self.margin, self.misplaced
        self.misplaced = float(np.abs(self.vertex - self.at.share).sum())
        flat = falling[0] - self.scores.min() < 1e-4 * alpha.sum() * self.diagonal  # The optimum is w = 0.
        return not (flat or self.misplaced < _CLOSE or 0.7 * earlier < self.misplaced < _NEAR)

    @property
    def excess(self) -> Array:
        return self.scores - self.margin

    def at_bound(self) -> Array:
        """Impostors whose sum is near the present one: the vertex, or if that is far, the shares rounded."""
        assert self.at
        if self.misplaced < _NEAR:
            return self.vertex
        running = np.minimum(np.cumsum(self.at.share, dtype=np.float64), self.most)
        return np.diff(np.floor(running), prepend=0) > 0


def approach(kernel: Kernel, searches: Sequence[Search]) -> list[Approach]:
    similarity = kernel.screen([Expansion(row, np.ones(1)) for s in searches for row in s.positives[:, None]])
    parts = np.split(similarity, np.cumsum([len(search.positives) for search in searches])[:-1])
    active = ways = [Approach(kernel, search, part) for search, part in zip(searches, parts, strict=True)]
    for _ in range(_MAX_STEPS):
        for way, pull in zip(active, kernel.times(np.stack([w.vertex for w in active], dtype=np.float32)), strict=True):
            way.move(pull)
        if not (active := [way for way in active if way.aim()]):
            break
    return ways
