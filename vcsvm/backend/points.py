"""The points of a sweep."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from vcsvm.backend.methods import AXES, METHODS


class Point(NamedTuple):
    """A method with a value on each of its axes, and None on the others."""

    method: str
    corank: int | None = None
    xi: float | None = None
    gamma: float | None = None
    alpha: float | None = None
    lda: int | None = None

    @property
    def values(self) -> dict[str, str]:
        return {axis: repr(value).removesuffix(".0") for axis in AXES if (value := getattr(self, axis)) is not None}

    @property
    def name(self) -> str:
        return "_".join([self.method, *(axis + value for axis, value in self.values.items())])

    @property
    def text(self) -> str:
        """As --points takes it."""
        return ":".join([self.method, *map("=".join, self.values.items())])

    @property
    def scorer(self) -> str:
        return METHODS[self.method].scorer

    @property
    def selectable(self) -> bool:
        """ξ = ∞ is NAP, which a VCSVM method must not pass off as its own."""
        return self.xi != math.inf

    @property
    def simplicity(self) -> tuple[float, ...]:
        """Of points that tie, the one that sorts first here is chosen."""
        return tuple(getattr(self, axis) or 0 for axis in AXES)


def grid(methods: Sequence[str], axes: Mapping[str, Sequence[Any]]) -> list[Point]:
    """All points, in an order where neighbours have similar kernels."""
    points = []
    for method in methods:
        names = METHODS[method].axes
        for values in itertools.product(*(sorted(axes[name]) for name in names)):
            points.append(Point(method, **dict(zip(names, values, strict=True))))
    return points
