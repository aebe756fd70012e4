"""The methods. Each is one declaration: a kernel, with its name, its scorer and its look in the plots.

A kernel takes the Subspaces and returns a Compensation. Each further parameter is an axis of the sweep, such as corank
or xi, unless it is in SETTINGS. A parameter with a new name is an axis too: its values come from sweep.conf, or else
from its default here. Equation numbers are Karam's.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vcsvm.backend.axes import AXES
from vcsvm.backend.compensation import Compensation, penalised, relative
from vcsvm.backend.graded import graded_metric
from vcsvm.backend.subspace import Subspaces

# The conf keys with one value that a kernel can ask for.
SETTINGS = ("speaker_rank", "combined_weighting", "criterion", "center", "length_norm", "renorm", "solver")
# The axes and settings of each scorer of scorers.py.
_SCORER_PARAMETERS = {"svm": ("renorm", "solver"), "cosine": (), "plda": ("lda",)}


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

    @property
    def _parameters(self) -> list[str]:
        return [*_SCORER_PARAMETERS[self.scorer], *self.kernel_parameters]

    @cached_property
    def extra_axes(self) -> dict[str, float | None]:
        """The axes that the method itself brings, each with its default if it has one."""
        parameters = inspect.signature(self.kernel).parameters
        axes: dict[str, float | None] = {}
        for name in self.kernel_parameters:
            if name not in (*AXES, *SETTINGS):
                default = parameters[name].default
                axes[name] = None if default is inspect.Parameter.empty else float(default)
        return axes

    @cached_property
    def axes(self) -> tuple[str, ...]:
        return (*(axis for axis in AXES if axis in self._parameters), *self.extra_axes)

    @property
    def settings(self) -> list[str]:
        return [name for name in self._parameters if name in SETTINGS]


METHODS: dict[str, Method] = {}


def method[K: Callable[..., Compensation]](
    name: str,
    scorer: str = "svm",
    *,
    style: int | None = None,
    baseline: str = "",
    labels: bool = True,
    whitens: bool = False,
) -> Callable[[K], K]:
    """Declare a kernel as a method. The arguments are the fields of Method."""

    def declare(kernel: K) -> K:
        METHODS[name] = Method(
            name, kernel, scorer, len(METHODS) if style is None else style, baseline, labels, whitens
        )
        return kernel

    return declare


def all_extra_axes() -> list[str]:
    return sorted({axis for declared in METHODS.values() for axis in declared.extra_axes})


@method("plda", "plda", style=11)
@method("cosine", "cosine", style=12, labels=False)
@method("none", style=0, baseline="no compensation", labels=False)
def plain(subspaces: Subspaces) -> Compensation:
    return penalised(subspaces.cut(0, 0), 0.0)


@method("nap", style=1, baseline="NAP")
def nap(subspaces: Subspaces, corank: int) -> Compensation:
    """Eq. 7 as ξ goes to infinity, which is Campbell's eq. 10."""
    return penalised(subspaces.cut(corank, 0), np.inf)


@method("vcsvm-equal", style=2)
def equal(subspaces: Subspaces, corank: int, xi: float) -> Compensation:
    """Eq. 7 and 8."""
    return penalised(subspaces.cut(corank, 0), xi)


@method("cosine-vcsvm", "cosine", style=5)
@method("vcsvm-weighted", style=3)
def weighted(subspaces: Subspaces, corank: int, xi: float) -> Compensation:
    """Eq. 9 and 10."""
    kept = subspaces.cut(corank, 0)
    return penalised(kept, xi * relative(kept.eigenvalues))


@method("wccn", style=7)
def wccn(subspaces: Subspaces, alpha: float) -> Compensation:
    """Eq. 12."""
    kept = subspaces.cut(None, 0)
    metric = penalised(kept, alpha / (1 - alpha) * relative(kept.eigenvalues))
    return Compensation(1 / (1 - alpha), metric.weights / (1 - alpha), metric.directions)


@method("vcsvm-speaker", style=8)
def speaker(subspaces: Subspaces, gamma: float, speaker_rank: int) -> Compensation:
    """Eq. 14 and 15."""
    return penalised(subspaces.cut(0, speaker_rank or None), 0.0, gamma)


@method("cosine-combined", "cosine", style=6)
@method("vcsvm-combined", style=4)
def combined(
    subspaces: Subspaces, corank: int, xi: float, gamma: float, speaker_rank: int, combined_weighting: str
) -> Compensation:
    """Section 4."""
    kept = subspaces.cut(corank, speaker_rank or None)
    if combined_weighting == "equal":
        return penalised(kept, xi, gamma)
    return penalised(kept, xi * relative(kept.eigenvalues), gamma)


@method("cosine-graded", "cosine", style=10, whitens=True)
@method("vcsvm-graded", style=9, whitens=True)
def graded(subspaces: Subspaces, xi: float, gamma: float) -> Compensation:
    """Ours: γ acts on each direction by how little the speakers differ along it."""
    return graded_metric(subspaces, xi, gamma)
