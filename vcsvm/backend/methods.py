"""The methods, and the points of their sweeps."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Method(NamedTuple):
    scorer: str  # svm, cosine or plda
    axes: tuple[str, ...]


METHODS = {
    "none": Method("svm", ()),
    "nap": Method("svm", ("corank",)),
    "vcsvm-equal": Method("svm", ("corank", "xi")),
    "vcsvm-weighted": Method("svm", ("corank", "xi")),
    "wccn": Method("svm", ("alpha",)),
    "vcsvm-speaker": Method("svm", ("gamma",)),
    "vcsvm-combined": Method("svm", ("corank", "xi", "gamma")),
    "cosine": Method("cosine", ()),
    "cosine-vcsvm": Method("cosine", ("corank", "xi")),
    "plda": Method("plda", ("lda",)),
}
AXES = ("corank", "xi", "gamma", "alpha", "lda")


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
        return {axis: repr(getattr(self, axis)).removesuffix(".0") for axis in METHODS[self.method].axes}

    @property
    def name(self) -> str:
        return "_".join([self.method, *(axis + value for axis, value in self.values.items())])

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
