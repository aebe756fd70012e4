"""The back end: a background with U and V, and the kernel of any sweep point on it. The steps and the API share it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vcsvm.arrays import Array, blocks, encode, single_product
from vcsvm.backend.background import Background
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.methods import METHODS
from vcsvm.backend.plda import Plda
from vcsvm.backend.points import Point
from vcsvm.backend.preparation import inner_products
from vcsvm.backend.score_norm import Cohort, choose_cohort
from vcsvm.backend.subspace import Subspaces
from vcsvm.backend.support import why_unsupported

Options = Mapping[str, Any]  # Conf keys by their names: c, renorm, speaker_rank and so on. Each has one value.


@dataclass
class BackEnd(Background):
    explicit: dict[Point, Compensation] = field(default_factory=dict)  # The one kernel of a tuned back end.

    def unsupported(self, point: Point, options: Options) -> str | None:
        """Why the data cannot support a point, or None if it can."""
        return next(why_unsupported(self, point, options), None)

    def metric(self, point: Point, options: Options) -> Compensation:
        """A point's kernel, with explicit directions."""
        if point in self.explicit:
            return self.explicit[point]
        kernel = kernel_of(point, options, self.subspaces)
        if not self.form.long:
            return kernel
        vectors = self.vectors[self.rows("subspace")]
        directions = [vectors[:, part].T @ kernel.directions for part in blocks(vectors.shape[1], 4096)]
        return Compensation(kernel.plain, kernel.weights, np.vstack(directions))

    def along(self, directions: Array, vectors: Array) -> Array:
        """The (vectors, rank) products with (dimension, rank) directions. A large back end computes them in float32."""
        return single_product(vectors, directions) if self.form.large else inner_products(vectors, directions.T)

    def metric_on_background(self, point: Point, options: Options) -> Array:
        """For long vectors: the (background, rank) products of the background with the directions of `metric`."""
        if self.form.large:
            return self.along(self.metric(point, options).directions, self.vectors)
        return self.gram[:, self.rows("subspace")] @ kernel_of(point, options, self.subspaces).directions

    def plda(self, point: Point) -> Plda:
        rows = self.rows("subspace")
        return Plda.fit(np.asarray(self.vectors[rows]), encode(self.arrays["people"][rows].tolist()), point.lda or 0)

    def cohort(self, utterances: Sequence[str], options: Options) -> Cohort:
        """`utterances` name the background's rows, which makes the choice independent of their order."""
        people, rows = self.arrays["people"], self.rows("cohort")
        chosen = rows.start + np.array(choose_cohort(utterances[rows], people[rows].tolist(), options["cohort_size"]))
        impostors = people[self.rows("impostors")]
        return Cohort(chosen, people[chosen], impostors, options["cohort_folds"], options["cohort_top"])

    def with_background(self, vectors: Array) -> Array:
        return inner_products(self.vectors, vectors) if len(vectors) else np.zeros((len(self.vectors), 0))

    def products(self, vectors: Array, enrolled: int, cross: Array | None = None) -> dict[str, Array]:
        """The products that all points share (Karam's eq. 8). The first `enrolled` prepared vectors are enrolment."""
        if not self.form.long:
            return {"vectors": vectors}
        cross = self.with_background(vectors) if cross is None else cross
        return {
            "with_enrolment": inner_products(vectors[:enrolled], vectors),
            "with_background": cross,
            "squares": np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64),
            **({"vectors": vectors} if self.explicit else self.factors(cross)),
        }


def kernel_of(point: Point, options: Options, subspaces: Subspaces) -> Compensation:
    """Call the kernel of the point's method in methods.py."""
    method, values = METHODS[point.method], {**options, **point.coordinates}
    return method.kernel(subspaces, **{name: values[name] for name in method.kernel_parameters})


def renormalises(point: Point, options: Options) -> bool:
    """Whether vectors are scaled to unit length in the point's kernel."""
    return point.scorer == "cosine" or METHODS[point.method].whitens or options["renorm"]
