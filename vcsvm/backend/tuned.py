"""A back end at one point, for vectors that come later. The API and an exported system are both this.

Every model is compact: a weight vector and a bias, which apply to the features of a test. So are a cohort's models,
except in a rounded back end. There they are coefficients on the background, which take far less space.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.backend.back_end import BackEnd, Options, renormalises
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.plda import Plda
from vcsvm.backend.points import Point
from vcsvm.backend.preparation import Preparation, inner_products
from vcsvm.backend.rounding import Unpacking, packed
from vcsvm.backend.score_norm import Cohort, Norm, cohort_models, model_moments
from vcsvm.backend.scorers import PldaScorer, Scorer
from vcsvm.backend.trial_vectors import TrialVectors

_MODELS_AT_ONCE = 256


class Enrolled(NamedTuple):
    weights: Array  # (models, features)
    bias: Array  # (models,)
    moments: Array  # (models, 2): the mean and the deviation of its scores on the cohort

    def take(self, chosen: Any) -> Enrolled:
        return Enrolled(*(part[chosen] for part in self))

    @classmethod
    def joined(cls, parts: Sequence[Enrolled]) -> Enrolled:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class Tuned:
    """`info` and `stored_arrays` are all that there is to store."""

    point: Point
    options: Options  # With one value on each scoring axis.
    info: dict[str, Any]
    arrays: dict[str, Array]

    @classmethod
    def of(
        cls,
        back_end: BackEnd,
        point: Point,
        options: Options,
        cohort: Cohort | None,
        small: bool = False,
        bits: int = 0,
    ) -> Tuned:
        """It keeps only the background that the point needs. If `small`, long weights are in single precision.

        With `bits`, a background of long vectors is rounded as rounding.py says.
        """
        form = back_end.form
        dtype = np.float32 if small and form.factored else np.float64
        metric = back_end.metric(point, options)
        impostors = back_end.rows("impostors").stop if point.scorer == "svm" else 0
        rows = np.union1d(np.arange(impostors), cohort.rows if cohort else np.zeros(0, np.intp))
        arrays = {
            "mean": back_end.preparation.mean,
            "weights": metric.weights,
            "directions": metric.directions.astype(dtype, order="C"),
        }
        arrays["background"] = (
            np.asarray(back_end.vectors) if len(rows) == len(back_end.vectors) else back_end.vectors[rows]
        )
        info = {"scale": back_end.preparation.scale, "plain": metric.plain, "impostors": impostors}
        if bits:
            arrays = Unpacking(packed(arrays, bits))
            background = arrays["background"]
            arrays["gram"] = inner_products(background, background, width=4096)
            arrays["z"] = inner_products(background, arrays["directions"].T)
        elif form.factored:
            arrays["z"] = back_end.metric_on_background(point, options)[rows]
            if form.long:
                arrays["gram"] = back_end.gram[np.ix_(rows, rows)]
        if point.scorer == "plda":
            arrays |= {f"plda_{name}": part for name, part in asdict(back_end.plda(point)).items()}
        if cohort:
            arrays |= {"cohort_rows": np.searchsorted(rows, cohort.rows), "cohort_speakers": cohort.speakers}
            arrays |= {"impostor_speakers": cohort.impostor_speakers[:impostors]}
        tuned = cls(point, options, info | {"long": form.long, "large": form.large}, arrays)
        tuned._enrol_cohort()
        return tuned

    @property
    def stored_arrays(self) -> dict[str, Array]:
        """Without the unpacked copies of those that are rounded."""
        return {name: values for name, values in self.arrays.items() if f"{name}_integers" not in self.arrays}

    @property
    def dimension(self) -> int:
        return len(self.arrays["mean"])

    @cached_property
    def _metric(self) -> Compensation:
        return Compensation(self.info["plain"], self.arrays["weights"], self.arrays["directions"])

    @property
    def _preparation(self) -> Preparation:
        return Preparation(self.arrays["mean"], self.info["scale"])

    @cached_property
    def _back_end(self) -> BackEnd:
        back_end = BackEnd.of(self._preparation, self.arrays["background"])
        back_end.info["rows"]["impostors"] = 0, self.info["impostors"]
        back_end.info |= {name: self.info[name] for name in self.info.keys() & {"long", "large"}}
        back_end.arrays |= {name: self.arrays[name] for name in self.arrays.keys() & {"gram", "z"}}
        back_end.explicit[self.point] = self._metric
        return back_end

    @cached_property
    def _plda(self) -> Plda:
        return Plda(*(self.arrays[f"plda_{field.name}"] for field in fields(Plda)))

    @property
    def _cohort(self) -> Cohort | None:
        if "cohort_rows" not in self.arrays:
            return None
        return Cohort(
            rows=self.arrays["cohort_rows"],
            speakers=self.arrays["cohort_speakers"],
            impostor_speakers=self.arrays["impostor_speakers"],
            folds=self.options["cohort_folds"],
            top=self.options["cohort_top"],
        )

    @property
    def norm(self) -> Norm:
        return Norm(self.options["score_norm"], self.options["cohort_top"], self.info.get("resolution", 0.0))

    def _scorer(self, prepared: Array) -> tuple[TrialVectors, Scorer]:
        trial_vectors = TrialVectors(self._back_end, self._back_end.products(prepared, len(prepared)))
        if self.point.scorer == "plda":
            return trial_vectors, PldaScorer(self._plda, trial_vectors.vectors)
        return trial_vectors, trial_vectors.scorer(self.point, self.options)

    def _compact(self, trial_vectors: TrialVectors, models: Any, moments: Array) -> Enrolled:
        if self.point.scorer == "plda":
            return Enrolled(models, np.zeros(len(models)), moments.T)
        weights = np.empty((len(models), self.dimension), self._metric.directions.dtype)
        bias = np.empty(len(models))
        for part in blocks(len(models), _MODELS_AT_ONCE):
            weights[part], bias[part] = trial_vectors.compact(self.point, self.options, models[part])
        return Enrolled(weights, bias, moments.T)

    def _enrol_cohort(self) -> None:
        cohort = self._cohort
        if not cohort:
            return
        trial_vectors, scorer = self._scorer(self.arrays["background"][:0])
        self.info["resolution"] = scorer.resolution
        if not self.norm.by_test:
            return
        models, moments = cohort_models(scorer, cohort, self.norm)
        if "background_integers" in self.arrays:
            coefficients, bias = trial_vectors.coefficients(self.point, models)
            self.arrays["cohort_coefficients"] = coefficients.astype(np.float32).toarray()
        else:
            self.arrays["cohort_weights"], bias, _ = self._compact(trial_vectors, models, moments)
        self.arrays |= {"cohort_bias": bias, "cohort_moments": moments.T}

    def _scales(self, prepared: Array) -> Array:
        """What the kernel multiplies each prepared vector by."""
        if not renormalises(self.point, self.options) or not len(prepared):
            return np.ones(len(prepared))
        return 1 / np.sqrt(np.maximum(self._metric.squared_lengths(prepared), 1e-12))

    def prepared(self, vectors: Array) -> Array:
        return self._preparation.apply_in_place(np.array(vectors, np.float32))

    def enrol(self, enrolments: Sequence[Array]) -> Enrolled:
        """Train a model for each (utterances, dimension) array of enrolment vectors."""
        enrolled = []
        for part in blocks(len(enrolments), 2 * _MODELS_AT_ONCE):
            batch = enrolments[part]
            trial_vectors, scorer = self._scorer(self.prepared(np.vstack(batch)))
            ends = np.cumsum([len(vectors) for vectors in batch])
            rows = np.split(len(self._back_end.vectors) + np.arange(ends[-1]), ends[:-1])
            models = scorer.enrol(rows)
            moments = model_moments(scorer, self._cohort, rows, models, self.norm)
            enrolled.append(self._compact(trial_vectors, models, moments))
        return enrolled[0] if len(enrolled) == 1 else Enrolled.joined(enrolled)

    def transform(self, vectors: Array) -> Array:
        """Vectors whose inner products are the kernel. For PLDA, those with a within-speaker covariance of I."""
        prepared = self.prepared(vectors)
        if self.point.scorer == "plda":
            return self._plda.latent(prepared)
        return self._metric.root().apply(prepared.astype(np.float64)) * self._scales(prepared)[:, None]

    def score(self, models: Enrolled, tests: Sequence[Array] | Array) -> Array:
        """(models, tests) scores, normalised."""
        prepared = self.prepared(np.asarray(tests))
        if self.point.scorer == "plda":
            prepared = self._plda.features(prepared)
            scales = np.ones(1)
        else:
            scales = self._scales(prepared)

        def products(weights: Array) -> Array:
            return weights @ prepared.T if weights.dtype == np.float32 else inner_products(weights, prepared)

        def by_cohort() -> tuple[Array, Array]:
            arrays = self.arrays
            if "cohort_weights" in arrays:
                of_cohort = products(arrays["cohort_weights"])
            else:
                metric = replace(self._metric, weights=self._metric.weights.astype(np.float32))
                of_cohort = arrays["cohort_coefficients"] @ (arrays["background"] @ metric.apply(prepared).T)
            return of_cohort * scales + arrays["cohort_bias"][:, None], arrays["cohort_moments"].T

        by_test = self.norm.of_tests(len(prepared), by_cohort)
        return self.norm(
            products(models.weights) * scales + models.bias[:, None], models.moments.T[:, :, None], by_test
        )
