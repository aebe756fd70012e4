"""The points of a sweep."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from vcsvm.backend.axes import ALL, AXES, NORMS, SCORING_AXES, spelt
from vcsvm.backend.methods import METHODS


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
    extra: tuple[tuple[str, float], ...] = ()  # The name and the value of each axis that the method itself brings.

    @classmethod
    def at(cls, method: str, values: Mapping[str, Any]) -> Point:
        """From the value of each axis, by its name."""
        known = {axis: value for axis, value in values.items() if axis in (*AXES, *SCORING_AXES)}
        return cls(method, **known, extra=tuple(sorted(pair for pair in values.items() if pair[0] not in known)))

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Point:
        point = cls(*fields)
        return point._replace(extra=tuple((axis, value) for axis, value in point.extra))

    @property
    def json(self) -> list[Any]:
        return list(self) if self.extra else list(self[:-1])

    @property
    def coordinates(self) -> dict[str, Any]:
        """The value on each axis that it has."""
        named = {axis: getattr(self, axis) for axis in AXES} | dict(self.extra)
        named |= {axis: getattr(self, axis) for axis in SCORING_AXES}
        return {axis: value for axis, value in named.items() if value is not None}

    def moved(self, axis: str, value: Any) -> Point:
        """The point with another value on one axis."""
        return Point.at(self.method, self.coordinates | {axis: value})

    @property
    def values(self) -> dict[str, str]:
        """The coordinates as text."""
        return {axis: spelt(value) for axis, value in self.coordinates.items()}

    @property
    def _words(self) -> list[tuple[str, str]]:
        return [(axis.replace("_", "-"), value) for axis, value in self.values.items()]

    @property
    def name(self) -> str:
        parts = [self.method]
        for axis, value in self._words:
            parts.append(f"{axis}-{value}" if axis == "score-norm" else f"{axis}{value}")
        return "_".join(parts)

    @property
    def text(self) -> str:
        """As --points takes it."""
        return ":".join([self.method, *map("=".join, self._words)])

    @property
    def kernel(self) -> Point:
        """Without the scoring axes."""
        return self._replace(c=None, impostor_c=None, score_norm=None)

    @property
    def row(self) -> Point:
        """The point without its ξ. Points that differ only in ξ form a row."""
        return self._replace(xi=None)

    @property
    def scorer(self) -> str:
        return METHODS[self.method].scorer

    @property
    def uses_v(self) -> bool:
        return "speaker_rank" in METHODS[self.method].settings

    @property
    def corank_used(self) -> int:
        """How many directions of U its kernel needs."""
        if self.corank is not None:
            return self.corank
        return ALL if METHODS[self.method].needs_labels and not self.uses_v else 0

    @property
    def selectable(self) -> bool:
        """Whether tuning may choose it. With ξ = ∞ a method is just NAP, unless it whitens, so that is not chosen."""
        return self.xi != math.inf or METHODS[self.method].whitens

    @property
    def simplicity(self) -> tuple[float, ...]:
        """Of points that tie, the one that sorts first here is chosen."""
        values = (getattr(self, axis) or 0 for axis in (*AXES, "c"))
        return (
            *values,
            *(value for _, value in self.extra),
            -(self.impostor_c or 0),
            NORMS.index(self.score_norm or "none"),
        )
