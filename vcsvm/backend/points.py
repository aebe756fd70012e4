"""The points of a sweep."""

import math
from typing import NamedTuple

from vcsvm.backend.methods import AXES, METHODS, SCORING_AXES

ALL = 2**31 - 1  # The corank that keeps every direction of U.
NORMS = ("none", "z", "t", "zt", "s", "as")


def spelt(value: object) -> str:
    return "all" if value == ALL else str(value).removesuffix(".0")


class Point(NamedTuple):
    """A method with a value on each of its axes, and None on the others.

    It has a value on a scoring axis only where that is swept; else the one value of svm.conf applies.
    """

    method: str
    corank: int | None = None
    xi: float | None = None
    gamma: float | None = None
    alpha: float | None = None
    lda: int | None = None
    c: float | None = None
    impostor_c: float | None = None
    score_norm: str | None = None

    @property
    def values(self) -> dict[str, str]:
        return {axis: spelt(value) for axis in (*AXES, *SCORING_AXES) if (value := getattr(self, axis)) is not None}

    @property
    def _words(self) -> list[tuple[str, str]]:
        return [(axis.replace("_", "-"), value) for axis, value in self.values.items()]

    @property
    def name(self) -> str:
        return "_".join([self.method, *(axis + "-" * (axis == "score-norm") + value for axis, value in self._words)])

    @property
    def text(self) -> str:
        """As --points takes it."""
        return ":".join([self.method, *map("=".join, self._words)])

    @property
    def kernel(self) -> "Point":
        """Without the scoring axes."""
        return self._replace(c=None, impostor_c=None, score_norm=None)

    @property
    def row(self) -> "Point":
        """What the points along ξ have in common."""
        return self._replace(xi=None)

    @property
    def scorer(self) -> str:
        return METHODS[self.method].scorer

    @property
    def selectable(self) -> bool:
        """Unless a method whitens, ξ = ∞ is NAP, which it must not pass off as its own."""
        return self.xi != math.inf or METHODS[self.method].whitens

    @property
    def simplicity(self) -> tuple[float, ...]:
        """Of points that tie, the one that sorts first here is chosen."""
        values = (getattr(self, axis) or 0 for axis in (*AXES, "c"))
        return *values, -(self.impostor_c or 0), NORMS.index(self.score_norm or "none")
