"""What all sweep points share on one trial set, and the kernel of any point from it.

Vectors are numbered in one sequence: the background's rows, the enrolment utterances, the other tests.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.compensation import compensation, ranks_used
from vcsvm.backend.kernel import FeatureKernel, GramKernel, Kernel
from vcsvm.backend.methods import Point
from vcsvm.backend.preparation import inner_products
from vcsvm.backend.subspace import Subspaces
from vcsvm.data.trial_set import TrialSet
from vcsvm.io import npy
from vcsvm.jobs.progress import Progress
from vcsvm.recipe.plan import Plan
from vcsvm.stages.background import Background, raw_background
from vcsvm.stages.vectors import open_vectors


def make_products(plan: Plan, system: str, trial_set: TrialSet, background: Background) -> None:
    enrol_vectors = open_vectors(plan, system, trial_set.enrol_data)
    test_vectors, trials = open_vectors(plan, system, trial_set.data), trial_set.trials
    first = len(background["people"])
    enrolled = sorted({utt for utts in trial_set.enrolments for utt in utts if utt in enrol_vectors.entries})
    enrol_row = {utterance: first + n for n, utterance in enumerate(enrolled)}
    test_row = dict(enrol_row) if trial_set.enrol_data is trial_set.data else {}
    tests = [test for test in trials.tests if test in test_vectors.entries and test not in test_row]
    test_row |= {test: first + len(enrolled) + n for n, test in enumerate(tests)}
    models = [[enrol_row[utt] for utt in utts if utt in enrol_row] for utts in trial_set.enrolments]
    with (
        Progress(f"{system} {trial_set.name} inner products", 1),
        plan.products(system, trial_set).building() as folder,
    ):
        vectors = np.empty((len(enrolled) + len(tests), background.info["dimension"]), np.float32)
        enrol_vectors.matrix(enrolled, out=vectors[: len(enrolled)])
        test_vectors.matrix(tests, out=vectors[len(enrolled) :])
        background.preparation.apply_in_place(vectors)
        npy.save(
            folder,
            model_rows=np.array([row for rows in models for row in rows], np.intp),
            model_sizes=np.array([len(rows) for rows in models]),
            trial_model=trials.model,
            trial_row=np.array([test_row.get(test, -1) for test in trials.tests])[trials.test],
        )
        if not background.info["long"]:
            npy.save(folder, vectors=vectors)
            return
        npy.save(folder, with_enrolment=inner_products(vectors[: len(enrolled)], vectors))
        cross = inner_products(background.preparation.apply_in_place(raw_background(plan, system)[0]), vectors)
        factors = background.subspaces.mapped(cross[background.rows("subspace")].T)
        squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
        npy.save(folder, with_background=cross, squares=squares, x=factors.u, y=factors.v)


@dataclass(frozen=True)
class Products:
    """That output, opened."""

    folder: Path
    background: Background

    def __getitem__(self, name: str) -> Array:
        return npy.load(self.folder, name)

    @cached_property
    def enrolments(self) -> list[Array]:
        """The rows of each model; none if all its utterances are silent."""
        return np.split(np.array(self["model_rows"]), np.cumsum(self["model_sizes"])[:-1])

    def vectors(self, rows: Array) -> Array:
        """Prepared short vectors by number."""
        background, own = self.background["vectors"], self["vectors"]
        vectors, inside = np.empty((len(rows), own.shape[1]), np.float32), rows < len(background)
        vectors[inside], vectors[~inside] = background[rows[inside]], own[rows[~inside] - len(background)]
        return vectors

    @cached_property
    def _inner_products(self) -> Array:
        cross, enrolment = self["with_background"], self["with_enrolment"]
        return np.block([[self.background["gram"], cross], [cross[:, : len(enrolment)].T, enrolment]])

    def kernel(self, point: Point, speaker_rank: int, equal_combined: bool, renorm: bool) -> Kernel:
        background, impostors = self.background, self.background.rows("impostors").stop
        if not background.info["long"]:
            explicit = compensation(point, background.subspaces, speaker_rank, equal_combined)
            return FeatureKernel([background["vectors"], self["vectors"]], explicit, impostors, renorm)
        x, y = (
            np.vstack([background[name][:, :rank], self[name][:, :rank]])
            for name, rank in zip("xy", ranks_used(point, speaker_rank), strict=True)
        )
        overlap = background["overlap"][: x.shape[1], : y.shape[1]]
        factors = compensation(point, Subspaces(x, background["eigenvalues"], y, overlap), speaker_rank, equal_combined)
        squares = np.concatenate([background["gram"].diagonal(), self["squares"]])
        return GramKernel(self._inner_products, squares, factors, impostors, renorm)
