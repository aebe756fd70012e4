"""The three ways to turn numbered vectors into scores, behind one interface."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.plda import Plda
from vcsvm.svm.kernel import Expansion, Kernel
from vcsvm.svm.limits import tolerance_for

if TYPE_CHECKING:
    from vcsvm.svm.training import TrainedSvm


class Scorer(Protocol):
    uses_impostors: bool
    resolution: float  # Scores that differ by less differ by rounding.

    def enrol(self, enrolments: Sequence[Array], excluded: Sequence[Array] | None = None, starts: Any = None) -> Any:
        """A sequence of models, from their enrolment rows.

        Each model leaves out its `excluded` impostors. `starts` may hold an earlier model for each, as a warm start.
        """

    def score(self, models: Any, rows: Array) -> Array:
        """(models, rows) scores."""


class SvmScorer:
    uses_impostors = True

    def __init__(self, kernel: Kernel, c: float, impostor_c: float, solver: str = "fast") -> None:
        self.kernel, self.c, self.impostor_c, self.solver = kernel, c, impostor_c, solver
        self.resolution = max(10 * tolerance_for(min(c, impostor_c * kernel.impostors)), 1e-16)

    def enrol(
        self, enrolments: Sequence[Array], excluded: Sequence[Array] | None = None, starts: Any = None
    ) -> list[TrainedSvm]:
        from vcsvm.svm.training import train_svms  # A system that only verifies needs no solver.

        return train_svms(self.kernel, enrolments, self.c, excluded, starts, self.solver, self.impostor_c)

    def score(self, models: Sequence[TrainedSvm], rows: Array) -> Array:
        return self.kernel.scores([svm.model for svm in models], rows)


class CosineScorer:
    """The cosine between a test and the mean of the enrolment, in a kernel that gives vectors unit length."""

    uses_impostors = False
    resolution = 1e-6

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def enrol(
        self, enrolments: Sequence[Array], excluded: Sequence[Array] | None = None, starts: Any = None
    ) -> list[Expansion]:
        def model(rows: Array) -> Expansion:
            return Expansion(rows, np.full(len(rows), max(self.kernel.block(rows).sum(), 1e-12) ** -0.5))

        one = np.ones(1)  # A cohort is thousands of single vectors.
        return [model(rows) if len(rows) > 1 else Expansion(rows, one) for rows in enrolments]

    def score(self, models: Sequence[Expansion], rows: Array) -> Array:
        return self.kernel.scores(models, rows)


class PldaScorer:
    uses_impostors = False
    resolution = 1e-6

    def __init__(self, plda: Plda, vectors: Callable[[Array], Array]) -> None:
        self.plda, self.vectors = plda, vectors

    def enrol(self, enrolments: Sequence[Array], excluded: Sequence[Array] | None = None, starts: Any = None) -> Array:
        return self.plda.enrol(self.vectors(np.concatenate(enrolments)), np.array([len(rows) for rows in enrolments]))

    def score(self, models: Array, rows: Array) -> Array:
        return self.plda.score(models, self.vectors(rows))


SCORERS = {"svm": SvmScorer, "cosine": CosineScorer, "plda": PldaScorer}
