"""A back end together with the vectors of some trials. Each point's kernel and scorer are made from them.

Vectors are numbered in one sequence: the background's rows, then the enrolment utterances, then the other tests.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from vcsvm.arrays import Array
from vcsvm.backend.back_end import BackEnd, Options, kernel_of, renormalises
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.kernel import FactoredKernel, FeatureKernel
from vcsvm.backend.points import Point
from vcsvm.backend.products import ComputedProducts, Products, StoredProducts, numbered, weighted_sums
from vcsvm.backend.scorers import CosineScorer, PldaScorer, Scorer, SvmScorer
from vcsvm.backend.subspace import StackedSubspaces
from vcsvm.svm.kernel import Expansion, Kernel


@dataclass
class TrialVectors:
    """A back end together with the products of some further vectors, which any point can then score."""

    back_end: BackEnd
    products: Mapping[str, Array]
    _last_kernel: dict[Point, Kernel] = field(default_factory=dict)
    _last_directions: Array = field(default_factory=lambda: np.zeros(0))
    _last_factors: Array = field(default_factory=lambda: np.zeros(0))  # The products of all vectors with those.

    def vectors(self, rows: Array) -> Array:
        """Prepared vectors by number."""
        return numbered(self.back_end.vectors, self.products["vectors"], rows)

    @cached_property
    def _plain(self) -> Products:
        back_end, products = self.back_end, self.products
        impostors = back_end.rows("impostors").stop
        if back_end.form.long:
            squares = np.concatenate([back_end.gram.diagonal(), products["squares"]])
            return StoredProducts(
                back_end.gram, products["with_background"], products["with_enrolment"], squares, impostors
            )
        return ComputedProducts(back_end.vectors, products["vectors"], impostors)

    def _factors(self, point: Point, options: Options) -> Compensation:
        """A point's kernel, with the products of all vectors in place of its directions."""
        back_end, products = self.back_end, self.products
        if not back_end.explicit and back_end.form.long:
            parts = [(arrays["x"], arrays["y"]) for arrays in (back_end.arrays, products)]
            return kernel_of(point, options, StackedSubspaces(parts, back_end.subspaces))
        metric = back_end.metric(point, options)
        # The points of a sweep differ in their weights far more often than in their directions.
        if not np.array_equal(self._last_directions, metric.directions):
            self._last_directions = self._last_factors = np.zeros(0)  # Their memory is needed.
            self._last_factors = self._along(metric.directions)
            self._last_directions = metric.directions
        return replace(metric, directions=self._last_factors)

    def _along(self, directions: Array) -> Array:
        """The (vectors, rank) products of all vectors with the directions. A tuned back end has its own stored."""
        back_end = self.back_end
        z = back_end.arrays.get("z")
        if z is None:
            z = back_end.along(directions, back_end.vectors)
            if back_end.explicit:
                back_end.arrays["z"] = z
        return np.vstack([z, back_end.along(directions, self.products["vectors"])])

    def kernel(self, point: Point, options: Options) -> Kernel:
        back_end = self.back_end
        renorm = renormalises(point, options)
        if back_end.form.factored:
            return FactoredKernel(self._plain, self._factors(point, options), renorm)
        parts = [back_end.vectors, self.products["vectors"]]
        return FeatureKernel(parts, back_end.metric(point, options), back_end.rows("impostors").stop, renorm)

    def scorer(self, point: Point, options: Options) -> Scorer:
        if point.scorer == "plda":
            return PldaScorer(self.back_end.plda(point), self.vectors)
        if point.kernel not in self._last_kernel:
            self._last_kernel.clear()
            self._last_kernel[point.kernel] = self.kernel(point, options)
        kernel = self._last_kernel[point.kernel]
        if point.scorer == "cosine":
            return CosineScorer(kernel)
        return SvmScorer(kernel, options["c"], options["impostor_c"], options["solver"])

    def coefficients(self, point: Point, models: Sequence[Any]) -> tuple[sparse.csr_array, Array]:
        """For long vectors: the scorer's models as (models, vectors) coefficients on prepared vectors, and biases."""
        kernel = self._last_kernel[point.kernel]
        assert isinstance(kernel, FactoredKernel)
        expansions, bias = _expansions(models)
        return kernel.coefficients(expansions), bias

    def compact(self, point: Point, options: Options, models: Sequence[Any]) -> tuple[Array, Array]:
        """The scorer's models, each as a weight vector on prepared vectors and a bias (Campbell's eq. 9)."""
        metric, kernel = self.back_end.metric(point, options), self._last_kernel[point.kernel]
        if isinstance(kernel, FeatureKernel):
            expansions, bias = _expansions(models)
            return metric.root().apply(kernel.compact(expansions)), bias
        coefficients, bias = self.coefficients(point, models)
        return metric.apply(weighted_sums(coefficients, self.vectors).astype(metric.directions.dtype)), bias


def _expansions(models: Sequence[Any]) -> tuple[list[Expansion], Array]:
    """The scoring functions of SVMs or of cosine models, and their biases."""
    expansions = [getattr(model, "model", model) for model in models]
    return expansions, np.array([expansion.bias for expansion in expansions])
