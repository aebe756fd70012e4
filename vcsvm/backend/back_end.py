"""The back end: preparation, U and V, every scorer and score normalisation. The steps and the API share it.

Vectors are numbered in one sequence: the background's rows, then the enrolment utterances, then the other tests.
The background's rows are the impostors, then the subspace set and the cohort where those are other vectors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from vcsvm.arrays import Array, blocks, encode, row_blocks
from vcsvm.backend import subspace
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.form import Form, corank_used, is_long, uses_v
from vcsvm.backend.kernel import FactoredKernel, FeatureKernel
from vcsvm.backend.methods import METHODS
from vcsvm.backend.plda import Plda
from vcsvm.backend.points import ALL, NORMS, Point
from vcsvm.backend.preparation import Preparation, inner_products
from vcsvm.backend.products import ComputedProducts, Products, StoredProducts, numbered, weighted_sums
from vcsvm.backend.score_norm import Cohort, choose_cohort
from vcsvm.backend.scorers import CosineScorer, PldaScorer, Scorer, SvmScorer
from vcsvm.backend.subspace import Speakers, StackedSubspaces, Subspaces
from vcsvm.svm.kernel import Kernel

Options = Mapping[str, Any]  # Conf keys by their names: c, renorm, speaker_rank and so on. Each has one value.
_STORED = "u", "eigenvalues", "v", "overlap"


@dataclass
class BackEnd:
    """`info` and `arrays` are all that there is to store.

    For long vectors, `u` and `v` are coefficients on the rows of the subspace set; `gram` holds the inner products
    of the background, and `x` and `y` its factors.
    """

    info: dict[str, Any]
    arrays: dict[str, Array]
    explicit: dict[Point, Compensation] = field(default_factory=dict)  # The one kernel of a tuned back end.

    @classmethod
    def fit(
        cls,
        vectors: Array,
        people: Array,
        options: Options,
        rows: Mapping[str, slice] | None = None,
        channels: Array | None = None,
        form: Form | None = None,
    ) -> "BackEnd":
        """From (n, dimension) float32 vectors, which are prepared in place, and a speaker's number for each.

        `rows` are those of the impostors, the subspace set and the cohort; by default each has all. Without a `form`,
        all directions are found.
        """
        preparation = Preparation.fit(
            vectors[rows["impostors"]] if rows else vectors, options["center"], options["length_norm"]
        )
        back_end = cls.of(preparation, preparation.apply_in_place(vectors), rows)
        form = form or back_end.form
        back_end.info |= form._asdict()
        own, criterion = back_end.rows("subspace"), options["criterion"]
        speakers = encode(people[own].tolist())
        groups = channels if criterion == "channel-pairs" and channels is not None else speakers
        if form.long:
            found = subspace.from_gram(back_end.gram[own, own], speakers, groups, criterion, form.corank)
        elif form.large:
            labels = speakers if form.has_v else None
            found = subspace.from_many_vectors(vectors[own], labels, groups, criterion, form.corank)
        else:
            found = subspace.from_vectors(vectors[own], speakers, groups, criterion)
        back_end.arrays |= {"people": people, **{name: getattr(found, name) for name in _STORED}}
        return back_end

    @classmethod
    def of(cls, preparation: Preparation, vectors: Array, rows: Mapping[str, slice] | None = None) -> "BackEnd":
        """A back end without subspaces, from prepared vectors."""
        rows = rows or dict.fromkeys(("impostors", "subspace", "cohort"), slice(0, len(vectors)))
        info = {"long": is_long(*vectors.shape), "dimension": vectors.shape[1], "scale": preparation.scale}
        places = {role: (part.start, part.stop) for role, part in rows.items()}
        return cls(info | {"rows": places}, {"vectors": vectors, "mean": preparation.mean})

    @classmethod
    def untrained(cls, dimension: int) -> "BackEnd":
        """It has no background, and so supports the cosine alone."""
        back_end, none = (
            cls.of(Preparation(np.zeros(dimension), 0.0), np.zeros((0, dimension), "f4")),
            np.zeros((dimension, 0)),
        )
        back_end.info["long"] = False
        back_end.arrays |= {"people": none[0], "u": none, "eigenvalues": none[0], "v": none, "overlap": none[:0]}
        return back_end

    def rows(self, role: str) -> slice:
        return slice(*self.info["rows"][role])

    @property
    def form(self) -> Form:
        return Form(**{name: self.info[name] for name in Form._fields if name in self.info})

    @property
    def vectors(self) -> Array:
        return self.arrays["vectors"]

    @property
    def preparation(self) -> Preparation:
        return Preparation(self.arrays["mean"], self.info["scale"])

    @property
    def subspaces(self) -> Subspaces:
        return Subspaces(**{name: self.arrays[name] for name in _STORED}, speakers=lambda: self._speakers)

    @cached_property
    def _speakers(self) -> Speakers:
        rows = self.rows("subspace")
        speakers = encode(self.arrays["people"][rows].tolist())
        means = subspace.group_means(self.gram[rows, rows] if self.form.long else self.vectors[rows], speakers)
        return Speakers(
            (means @ self.arrays["v"]).var(axis=0, ddof=1), len(means), len(speakers), self.info["dimension"]
        )

    @cached_property
    def _cohort_speakers(self) -> int:
        return len(np.unique(self.arrays["people"][self.rows("cohort")]))

    @property
    def gram(self) -> Array:
        if "gram" not in self.arrays:
            self.arrays["gram"] = inner_products(self.vectors, self.vectors, width=4096)
        return self.arrays["gram"]

    def factors(self, products: Array) -> dict[str, Array]:
        """x and y of long vectors, from their (background, n) inner products."""
        found = self.subspaces.mapped(products[self.rows("subspace")].T)
        return {"x": found.u, "y": found.v}

    def unsupported(self, point: Point, options: Options) -> str | None:
        """Why the data cannot support a point, or None if it can."""
        found, dimension, method = self.subspaces, self.info["dimension"], METHODS[point.method]
        rank, speakers = found.overlap.shape
        if not len(self.vectors) and point.method != "cosine":
            return "without training vectors there is only the method cosine"
        if options.get("score_norm") in NORMS[1:] and min(self._cohort_speakers, options["cohort_size"] or 3) < 3:
            return "score normalisation needs a cohort of at least three speakers; see --cohort-size"
        if method.scorer == "plda" and self.form.long:
            return "plda needs short vectors, and these have more dimensions than there are utterances"
        if corank_used(point) == ALL > self.form.corank:
            return f"{point.method} needs every direction of U; for so many long vectors, raise --max-memory-gb"
        if corank_used(point) > self.form.corank or (uses_v(point) and not self.form.has_v):
            return "the back end has only the directions that its sweep asked for; train it with this one in sweep.conf"
        if point.corank == ALL and rank == dimension and point.xi in (None, np.inf):
            return "corank all leaves nothing of the vectors once U is removed"
        if point.corank and dimension <= point.corank < ALL:
            return f"corank {point.corank} is not below the dimension, {dimension}"
        if point.corank and rank < point.corank < ALL:
            return f"corank {point.corank} is above the rank of the scatter, {rank}"
        if method.whitens and options["criterion"] != "within-speaker":
            return f"{point.method} needs --criterion=within-speaker"
        if method.whitens and (not speakers or (point.xi == np.inf and rank < dimension)):
            return f"{point.method} needs several speakers, and for ξ = ∞ a within-speaker scatter of full rank"
        if not rank and method.needs_labels and (point.xi is not None or point.gamma is None):
            return "the within-speaker scatter is zero"
        if (point.lda or 0) > min(rank, speakers):
            return f"LDA size {point.lda} is above the rank of the data, {min(rank, speakers)}"
        if point.gamma and "speaker_rank" in method.settings:
            kept = found.cut(point.corank or 0, options["speaker_rank"] or None)
            if not speakers:
                return "the speaker subspace V is empty"
            if len(kept.overlap) + kept.outside_u().shape[1] >= dimension:
                used = f"U of corank {point.corank} and V leave" if point.corank else "V leaves"
                return f"{used} no complement for gamma to act on; lower --speaker-rank in subspace.conf"
        return None

    def metric(self, point: Point, options: Options) -> Compensation:
        """A point's kernel, with explicit directions."""
        if point in self.explicit:
            return self.explicit[point]
        found = _kernel_of(point, options, self.subspaces)
        if not self.form.long:
            return found
        vectors = self.vectors[self.rows("subspace")]
        directions = [vectors[:, part].T @ found.directions for part in blocks(vectors.shape[1], 4096)]
        return Compensation(found.plain, found.weights, np.vstack(directions))

    def along(self, directions: Array, vectors: Array) -> Array:
        """Their products. A large back end has them in single precision, like the vectors themselves."""
        return vectors @ directions.astype(np.float32) if self.form.large else inner_products(vectors, directions.T)

    def metric_on_background(self, point: Point, options: Options) -> Array:
        """For long vectors, their products with those directions."""
        if self.form.large:
            return self.along(self.metric(point, options).directions, self.vectors)
        return self.gram[:, self.rows("subspace")] @ _kernel_of(point, options, self.subspaces).directions

    def plda(self, point: Point) -> Plda:
        rows = self.rows("subspace")
        return Plda.fit(self.vectors[rows], encode(self.arrays["people"][rows].tolist()), point.lda or 0)

    def cohort(self, utterances: Sequence[str], options: Options) -> Cohort:
        """`utterances` name the background's rows, which makes the choice independent of their order."""
        people, rows = self.arrays["people"], self.rows("cohort")
        chosen = rows.start + np.array(choose_cohort(utterances[rows], people[rows].tolist(), options["cohort_size"]))
        impostors = people[self.rows("impostors")]
        return Cohort(chosen, people[chosen], impostors, options["cohort_folds"], options["cohort_top"])

    def with_background(self, vectors: Array) -> Array:
        return inner_products(self.vectors, vectors) if len(vectors) else np.zeros((len(self.vectors), 0))

    def products(self, vectors: Array, enrolled: int, cross: Array | None = None) -> dict[str, Array]:
        """What all points share on some prepared vectors, of which the first are `enrolled` (Karam's eq. 8)."""
        if not self.form.long:
            return {"vectors": vectors}
        cross = self.with_background(vectors) if cross is None else cross
        return {
            "with_enrolment": inner_products(vectors[:enrolled], vectors),
            "with_background": cross,
            "squares": np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64),
            **({"vectors": vectors} if self.explicit else self.factors(cross)),
        }

    def scales(self, point: Point, options: Options, vectors: Array) -> Array:
        """What a point's kernel multiplies each prepared vector by."""
        if not _renormalises(point, options) or not len(vectors):
            return np.ones(len(vectors))
        metric, squares = self.metric(point, options), []
        for part in (vectors[rows] for rows in row_blocks(vectors)):
            plain = metric.plain * np.einsum("ij,ij->i", part, part, dtype=np.float64)
            squares.append(plain + (part @ metric.directions) ** 2 @ metric.weights)
        return 1 / np.sqrt(np.maximum(np.concatenate(squares), 1e-12))


def _kernel_of(point: Point, options: Options, subspaces: Subspaces) -> Compensation:
    method, values = METHODS[point.method], {**options, **point._asdict()}
    return method.kernel(subspaces, **{name: values[name] for name in method.kernel_parameters})


def _renormalises(point: Point, options: Options) -> bool:
    return point.scorer == "cosine" or METHODS[point.method].whitens or options["renorm"]


@dataclass
class TrialVectors:
    """A back end together with the products of some further vectors, which any point can then score."""

    back_end: BackEnd
    products: Mapping[str, Array]
    _last_kernel: dict[Point, Kernel] = field(default_factory=dict)

    def vectors(self, rows: Array) -> Array:
        """Prepared vectors by number."""
        return numbered(self.back_end.vectors, self.products["vectors"], rows)

    @cached_property
    def _plain(self) -> Products:
        back_end, own, impostors = self.back_end, self.products, self.back_end.rows("impostors").stop
        if back_end.form.long:
            squares = np.concatenate([back_end.gram.diagonal(), own["squares"]])
            return StoredProducts(back_end.gram, own["with_background"], own["with_enrolment"], squares, impostors)
        return ComputedProducts(back_end.vectors, own["vectors"], impostors)

    def _factors(self, point: Point, options: Options) -> Compensation:
        """A point's kernel, with the products of all vectors in place of its directions."""
        back_end, own = self.back_end, self.products
        if not back_end.explicit and back_end.form.long:
            parts = [(arrays["x"], arrays["y"]) for arrays in (back_end.arrays, own)]
            return _kernel_of(point, options, StackedSubspaces(parts, back_end.subspaces))
        metric, z = back_end.metric(point, options), back_end.arrays.get("z")
        if z is None:
            z = back_end.along(metric.directions, back_end.vectors)
            back_end.arrays |= {"z": z} if back_end.explicit else {}
        return replace(metric, directions=np.vstack([z, back_end.along(metric.directions, own["vectors"])]))

    def kernel(self, point: Point, options: Options) -> Kernel:
        back_end, renorm = self.back_end, _renormalises(point, options)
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

    def compact(self, point: Point, options: Options, models: Sequence[Any]) -> tuple[Array, Array]:
        """The scorer's models, each as a weight vector on prepared vectors and a bias (Campbell's eq. 9)."""
        metric, kernel = self.back_end.metric(point, options), self._last_kernel[point.kernel]
        expansions = [getattr(model, "model", model) for model in models]
        bias = np.array([model.bias for model in expansions])
        if isinstance(kernel, FeatureKernel):
            return metric.root().apply(kernel.compact(expansions)), bias
        assert isinstance(kernel, FactoredKernel)
        sums = weighted_sums(kernel.coefficients(expansions), self.vectors)
        return metric.apply(sums.astype(metric.directions.dtype)), bias
