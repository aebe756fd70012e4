"""Train one SVM for each model. Many are trained side by side, so that one matrix product checks them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.svm import qp
from vcsvm.svm.dual import Dual, karam_dual
from vcsvm.svm.frank_wolfe import start_by_frank_wolfe
from vcsvm.svm.kernel import Expansion, Kernel
from vcsvm.svm.limits import WHOLE_LIMIT, NotOptimalError, tolerance_for
from vcsvm.svm.working_set import Search

_MAX_ROUNDS = 500
_EXAMPLES_AT_ONCE = 1 << 23
_FEWEST_MODELS_AT_ONCE, _MOST_MODELS_AT_ONCE = 16, 256
_SOFT = 0.08  # With impostor costs below this share of the enrolment's, hundreds of impostors may be at α = C.
# For vectors of about unit length, one whole class is at α = C if no α can reach this. The weights, and the distance of
# the bias from a margin, are then proportional to the costs. Solved directly, they would drown in rounding.
_PROPORTIONAL = 1e-5


class TrainedSvm(NamedTuple):
    model: Expansion
    working: Array  # The impostors from which to start at a neighbouring sweep point. None if many α are at C.


def _max_alpha(dual: Dual) -> float:
    """The most that the α of one enrolment utterance can be."""
    impostors = dual.kernel.impostors
    return float(min(dual.costs[impostors:].max(), dual.costs[:impostors].sum()))


def _is_soft(dual: Dual) -> bool:
    impostors = dual.kernel.impostors
    return bool(dual.costs[:impostors].mean() < _SOFT * dual.costs[impostors:].mean())


def _solve_whole(dual: Dual) -> TrainedSvm:
    if dual.kernel.impostors > WHOLE_LIMIT:
        raise NotOptimalError(f"--solver=whole takes up to {WHOLE_LIMIT} impostors, not {dual.kernel.impostors}")
    examples = np.flatnonzero(dual.costs)
    rows, labels = dual.rows[examples], dual.labels[examples]
    program = qp.Program(dual.kernel.block(rows), labels, dual.costs[examples], labels * dual.margins[examples])
    return TrainedSvm(Expansion(rows, *qp.solve_whole(program)), np.zeros(0, np.intp))


def _start(kernel: Kernel, searches: Sequence[Search], starts: Sequence[TrainedSvm | None]) -> None:
    soft, cold = [], []
    for search, start in zip(searches, starts, strict=True):
        if _is_soft(search.dual):
            soft.append(search)
            continue
        if start:
            search.start_from(start.model, start.working)
        if not len(search.working):
            cold.append(search)
    if soft:
        start_by_frank_wolfe(kernel, soft)
    if cold:
        for search, similarity in zip(cold, kernel.impostor_scores([search.model for search in cold]), strict=True):
            search.start_near_enrolment(similarity)


def _solve_by_working_sets(duals: Sequence[Dual], starts: Sequence[TrainedSvm | None]) -> list[TrainedSvm]:
    kernel = duals[0].kernel
    searches = [Search(dual, tolerance_for(_max_alpha(dual))) for dual in duals]
    _start(kernel, searches, starts)
    unfinished = searches
    for round_number in range(_MAX_ROUNDS):
        for search in unfinished:
            search.solve()
        scores = kernel.impostor_scores([search.model for search in unfinished])
        unfinished = [s for s, row in zip(unfinished, scores, strict=True) if not s.is_finished(row, round_number)]
        if not unfinished:
            return [TrainedSvm(s.model, s.working[:0] if len(s.held) else s.working) for s in searches]
    raise NotOptimalError(f"the working set did not settle in {_MAX_ROUNDS} rounds")


def _scaled_down(svm: TrainedSvm, factor: float) -> TrainedSvm:
    """The model for costs so many times as large, below _PROPORTIONAL."""
    rows, coefficients, bias = svm.model
    margin = round(bias)
    return TrainedSvm(Expansion(rows, factor * coefficients, margin + factor * (bias - margin)), svm.working)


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

    `starts` are the same models in a similar kernel. They save time, and do not change the optimum.
    """
    kernel.prepare_for(len(enrolments))
    # A costly kernel reads its whole background for each round, so it pays to use more memory for more models.
    examples = 2 * _EXAMPLES_AT_ONCE if kernel.is_costly else _EXAMPLES_AT_ONCE
    at_once = min(_MOST_MODELS_AT_ONCE, max(_FEWEST_MODELS_AT_ONCE, examples // kernel.impostors))
    trained = []
    for part in blocks(len(enrolments), at_once):
        duals, factors = [], []
        for number in range(part.start, part.stop):
            dual = karam_dual(kernel, enrolments[number], c, impostor_c or c)
            if excluded:
                dual.costs[excluded[number]] = 0
            if not _max_alpha(dual) > 0 or dual.costs.min() < 0:
                raise NotOptimalError("there are no impostors, or a cost is negative")
            factors.append(min(1.0, _max_alpha(dual) / _PROPORTIONAL))
            dual.costs /= factors[-1]
            duals.append(dual)
        if solver == "whole":
            solved = [_solve_whole(dual) for dual in duals]
        else:
            solved = _solve_by_working_sets(duals, starts[part] if starts else [None] * len(duals))
        trained += [_scaled_down(svm, factor) for svm, factor in zip(solved, factors, strict=True)]
    return trained
