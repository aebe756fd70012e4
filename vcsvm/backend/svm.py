"""One SVM for each model, against all impostors.

Each SVM is solved on a working set of impostors; then all impostors are scored, for many models in one matrix
product, and those that break the optimality conditions join. A model is finished when there are none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.backend.kernel import Expansion, Kernel
from vcsvm.backend.qp import NotOptimalError, solve_whole
from vcsvm.backend.soft_margin import SoftSearch
from vcsvm.backend.working_set import Box, HardSearch, Search

_MAX_ROUNDS = 500
WHOLE_LIMIT = 10_000  # Impostors. There, one whole QP takes 4 GB and several minutes.
# For vectors of about unit length, one whole class is at the bound below this reach. The weights, and the distance of
# the bias from a whole number, are then proportional to it. Solved directly, they would drown in rounding.
_PROPORTIONAL = 1e-5
_SOFT = 0.08  # Below this share of the enrolment's box, hundreds of impostors may be at the bound.


@dataclass
class TrainedSvm:
    """A trained model, with the working set from which to start at a neighbouring sweep point."""

    model: Expansion
    working: Array  # Impostor rows.


def _whole(kernel: Kernel, search: Search) -> None:
    if kernel.impostors > WHOLE_LIMIT:
        raise NotOptimalError(f"--solver=whole takes up to {WHOLE_LIMIT} impostors, not {kernel.impostors}")
    search.working = np.setdiff1d(np.arange(kernel.impostors), search.excluded)
    search.model = Expansion(search.rows, *solve_whole(search.dual()))


def _settle(kernel: Kernel, active: Sequence[Search]) -> None:
    kind = type(active[0])
    kind.begin(kernel, active)
    for round_ in range(_MAX_ROUNDS):
        kind.solve(kernel, active)
        screened = zip(active, kernel.screen([search.model for search in active]), strict=True)
        if not (active := [search for search, scores in screened if not search.finished(kernel, scores, round_)]):
            return
    raise NotOptimalError(f"the working set did not settle in {_MAX_ROUNDS} rounds")


def _shrunk(model: Expansion, factor: float) -> Expansion:
    whole, summed = round(model.bias), None if model.summed is None else factor * model.summed
    return Expansion(model.rows, factor * model.coefficients, whole + factor * (model.bias - whole), summed)


def train_svms(
    kernel: Kernel,
    enrolments: Sequence[Array],
    c: float,
    excluded: Sequence[Array] | None = None,
    starts: Sequence[TrainedSvm] | None = None,
    solver: str = "fast",
    impostor_c: float | None = None,
) -> list[TrainedSvm]:
    """For each model, its enrolment rows against the kernel's impostors, less its `excluded` ones.

    `starts` are the same models under a similar kernel. They save time and do not change the optimum.
    """
    box = Box(c, impostor_c or c, kernel.impostors)
    shrink = min(1.0, box.reach / _PROPORTIONAL)
    box = Box(box.enrolment / shrink, box.impostor / shrink, box.impostors)
    kind = SoftSearch if box.impostor < _SOFT * box.enrolment else HardSearch
    trained = []
    kernel.expect(len(enrolments))
    for part in blocks(len(enrolments), max(1, min(kernel.models_at_once, kind.scores_at_once // kernel.impostors))):
        searches = [
            kind(kernel, enrolments[n], excluded[n] if excluded else np.zeros(0, np.intp), box)
            for n in range(part.start, part.stop)
        ]
        if any(len(search.excluded) >= kernel.impostors for search in searches):
            raise NotOptimalError("there are no impostors")
        for search, start in zip(searches, starts[part] if starts else (), strict=False):
            search.resume(start.model, start.working)
        for search in searches if solver == "whole" else ():
            _whole(kernel, search)
        if solver == "fast":
            _settle(kernel, searches)
        trained += [
            TrainedSvm(_shrunk(s.model, shrink), s.working[: None if kind is HardSearch else 0]) for s in searches
        ]
    return trained
