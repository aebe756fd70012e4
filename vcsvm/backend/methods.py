"""The methods. Each is one declaration: a kernel, with its name, its scorer and its look in the plots.

A kernel takes the Subspaces and returns a Compensation. Its further parameters are named like conf keys: those among
AXES are the axes of its sweep, and the others are settings. Equation numbers are Karam's.

Every step reads this module, so it loads no numerical library.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any, TypeVar

from vcsvm.backend.compensation import Compensation, penalised, relative

if TYPE_CHECKING:
    from vcsvm.backend.subspace import Subspaces

AXES = ("corank", "xi", "gamma", "alpha", "lda")
SCORING_AXES = ("c", "impostor_c", "score_norm")  # The lists of svm.conf.
# The axes and settings of each scorer of scorers.py.
_SCORER_PARAMETERS = {"svm": ("renorm", "solver"), "cosine": (), "plda": ("lda",)}
K = TypeVar("K", bound=Callable[..., Compensation])


@dataclass(frozen=True)
class Method:
    name: str
    kernel: Callable[..., Compensation]
    scorer: str
    style: int  # Picks the colour, the dashes and the marker.
    baseline: str  # If set, the sweep plots draw it as a level under this label.
    needs_labels: bool
    whitens: bool  # It inverts the within-speaker covariance, and then scales each vector to unit length.

    @cached_property
    def kernel_parameters(self) -> list[str]:
        return list(inspect.signature(self.kernel).parameters)[1:]

    @cached_property
    def axes(self) -> tuple[str, ...]:
        return tuple(axis for axis in AXES if axis in (*self.kernel_parameters, *_SCORER_PARAMETERS[self.scorer]))

    @property
    def settings(self) -> list[str]:
        return [name for name in (*_SCORER_PARAMETERS[self.scorer], *self.kernel_parameters) if name not in AXES]


METHODS: dict[str, Method] = {}


def method(
    name: str, scorer: str = "svm", *, style: int, baseline: str = "", labels: bool = True, whitens: bool = False
) -> Callable[[K], K]:
    def declare(kernel: K) -> K:
        METHODS[name] = Method(name, kernel, scorer, style, baseline, labels, whitens)
        return kernel

    return declare


@method("plda", "plda", style=11)
@method("cosine", "cosine", style=12, labels=False)
@method("none", style=0, baseline="no compensation", labels=False)
def plain(subspaces: "Subspaces") -> Compensation:
    return penalised(subspaces.cut(0, 0), 0.0)


@method("nap", style=1, baseline="NAP")
def nap(subspaces: "Subspaces", corank: int) -> Compensation:
    """Eq. 7 as ξ goes to infinity, which is Campbell's eq. 10."""
    return penalised(subspaces.cut(corank, 0), inf)


@method("vcsvm-equal", style=2)
def equal(subspaces: "Subspaces", corank: int, xi: float) -> Compensation:
    """Eq. 7 and 8."""
    return penalised(subspaces.cut(corank, 0), xi)


@method("cosine-vcsvm", "cosine", style=5)
@method("vcsvm-weighted", style=3)
def weighted(subspaces: "Subspaces", corank: int, xi: float) -> Compensation:
    """Eq. 9 and 10."""
    kept = subspaces.cut(corank, 0)
    return penalised(kept, xi * relative(kept.eigenvalues))


@method("wccn", style=7)
def wccn(subspaces: "Subspaces", alpha: float) -> Compensation:
    """Eq. 12."""
    kept = subspaces.cut(None, 0)
    metric = penalised(kept, alpha / (1 - alpha) * relative(kept.eigenvalues))
    return Compensation(1 / (1 - alpha), metric.weights / (1 - alpha), metric.directions)


@method("vcsvm-speaker", style=8)
def speaker(subspaces: "Subspaces", gamma: float, speaker_rank: int) -> Compensation:
    """Eq. 14 and 15."""
    return penalised(subspaces.cut(0, speaker_rank or None), 0.0, gamma)


@method("cosine-combined", "cosine", style=6)
@method("vcsvm-combined", style=4)
def combined(
    subspaces: "Subspaces", corank: int, xi: float, gamma: float, speaker_rank: int, combined_weighting: str
) -> Compensation:
    """Section 4."""
    kept = subspaces.cut(corank, speaker_rank or None)
    weights: Any = 1.0 if combined_weighting == "equal" else relative(kept.eigenvalues)
    return penalised(kept, xi * weights, gamma)


@method("cosine-graded", "cosine", style=10, whitens=True)
@method("vcsvm-graded", style=9, whitens=True)
def graded(subspaces: "Subspaces", xi: float, gamma: float) -> Compensation:
    """Ours: γ acts on each direction by how little the speakers differ along it."""
    from vcsvm.backend.graded import graded_metric

    return graded_metric(subspaces, xi, gamma)
