"""The back end on arrays, with the recipe's scores. docs/api.md has an example."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from vcsvm.arrays import Array, as_rows, encode
from vcsvm.backend.axes import ALL, AXES
from vcsvm.backend.back_end import BackEnd
from vcsvm.backend.form import form_of, is_long
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point
from vcsvm.backend.score_norm import neutral
from vcsvm.backend.tuned import Enrolled, Tuned
from vcsvm.conf.options import parse_value, rules
from vcsvm.conf.schema import Run, Subspace, Svm, Sweep
from vcsvm.io.files import StrPath, digest
from vcsvm.io.npy import load_kind, save_kind

FORMAT = 2  # Format 1 has no score normalisation, and its models no names.
# For an axis that is left at None. docs/performance.md has the sweeps in which these did well.
_DEFAULTS = {"corank": 64, "xi": 22.0, "gamma": 1.0, "alpha": 0.5, "lda": 0}
_GRADED_DEFAULTS = {"xi": 100.0, "gamma": 3.0}
Labels = Sequence[object] | Array
# `auto` sets the impostors' C so that about this share of them has α = C. The α of all impostors add up to about 3.
_AT_THE_BOUND = 0.01


@dataclass(frozen=True)
class Models:
    """Enrolled speakers, each compacted to a weight vector and a bias (Campbell's eq. 9)."""

    weights: Array  # (models, dimension), for prepared vectors
    bias: Array  # (models,)
    backend: str = ""  # A digest of the back end that enrolled them; empty if that is not known.
    names: tuple[str, ...] = ()
    moments: Array | None = None  # (models, 2), for score normalisation

    def __len__(self) -> int:
        return len(self.bias)

    def __getitem__(self, name: object) -> Models:
        """The one model of that name. Names are kept as text."""
        name = str(name)
        if name not in self.names:
            raise KeyError(name)
        weights, bias, moments = self._enrolled.take([self.names.index(name)])
        return Models(weights, bias, self.backend, (name,), moments)

    def __contains__(self, name: object) -> bool:
        return str(name) in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    @property
    def _enrolled(self) -> Enrolled:
        return Enrolled(self.weights, self.bias, neutral(len(self)).T if self.moments is None else self.moments)

    def save(self, path: StrPath) -> None:
        more = {"backend": np.array(self.backend), "names": np.array(self.names, str)}
        save_kind(path, "Models", FORMAT, **self._enrolled._asdict(), **more)

    @classmethod
    def load(cls, path: StrPath) -> Models:
        saved = load_kind(path, "Models", FORMAT)
        names = tuple(map(str, saved.get("names", ())))
        return cls(saved["weights"], saved["bias"], str(saved.get("backend", "")), names, saved.get("moments"))


@dataclass
class Backend:
    """One method at one point. Parameters mean what the conf keys of the same names do, and are kept as given."""

    method: str = "auto"
    corank: int | Literal["all"] | None = None
    xi: float | None = None
    gamma: float | None = None
    alpha: float | None = None
    c: float = Svm.c[0]
    center: bool = Svm.center
    length_norm: bool = Svm.length_norm
    renorm: bool = Svm.renorm
    speaker_rank: int = Subspace.speaker_rank
    combined_weighting: str = Sweep.combined_weighting
    impostor_c: float | None = None
    lda: int | None = None
    score_norm: str = Svm.score_norm[0]
    cohort_size: int = Svm.cohort_size
    cohort_top: int = Svm.cohort_top
    cohort_folds: int = Svm.cohort_folds
    extra: Mapping[str, float] | None = None  # The values of the axes that a method of your own brings.

    def __post_init__(self) -> None:
        self._checked()
        self._fitted: Tuned | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Backend:
        """They are checked together, and take effect at the next `fit`."""
        if unknown := sorted(params.keys() - self.get_params()):
            raise ValueError(f"Backend has no parameter {unknown[0]}; it has {', '.join(self.get_params())}")
        replace(self, **params)
        vars(self).update(params)
        return self

    def clone(self) -> Backend:
        """One with the same parameters that has not been fitted."""
        return replace(self)

    def __sklearn_tags__(self) -> Any:
        """What scikit-learn asks of an estimator: this is a transformer that is fitted with labels."""
        from sklearn.utils import Tags, TargetTags, TransformerTags

        transformer = TransformerTags(preserves_dtype=[])
        return Tags(estimator_type=None, target_tags=TargetTags(required=True), transformer_tags=transformer)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def _checked(self) -> dict[str, Any]:
        """The parameters, as the conf keys would have them."""
        values = self.get_params()
        for name, given in values.items():
            owner = next((section for section in (Sweep, Svm, Subspace) if name in rules(section)), None)
            try:
                if owner and (given is not None or name not in (*AXES, "impostor_c")):
                    value = parse_value(owner, name, str(given))
                    (values[name],) = value if isinstance(value, tuple) else [value]
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        method = self._methods_for(values)[0]
        given = values.pop("extra") or {}
        defaults = METHODS[method].extra_axes
        if given.keys() - defaults.keys() or None in (defaults | dict(given)).values():
            raise ValueError(f"{method} takes {list(defaults)} in `extra`, got {list(given)}")
        if defaults:
            values["extra"] = defaults | {axis: float(value) for axis, value in given.items()}
        return values

    def _methods_for(self, values: Mapping[str, Any]) -> list[str]:
        if self.method not in ("auto", *METHODS):
            raise ValueError(f"method must be auto or one of {', '.join(METHODS)}, got {self.method!r}")
        given = {axis for axis in AXES if values[axis] is not None}
        names = ["vcsvm-weighted", "vcsvm-graded"] if self.method == "auto" else [self.method]
        if not (fitting := [name for name in names if given <= set(METHODS[name].axes)]):
            takes = " or ".join(str(list(METHODS[name].axes)) for name in names)
            raise ValueError(f"{self.method} takes {takes}, got {sorted(given)}")
        return fitting

    def _filled(self, values: dict[str, Any], labels: Array, dimension: int, rank: int = ALL) -> dict[str, Any]:
        """The values, with a choice for each that was left to the data.

        With more speakers than dimensions, only the graded kernel does well.
        """
        methods = self._methods_for(values)
        method = methods[-1] if labels.max() >= dimension else methods[0]
        defaults = _DEFAULTS | {"corank": max(1, min(_DEFAULTS["corank"], rank // 2))}
        if METHODS[method].whitens:
            defaults |= _GRADED_DEFAULTS
        filled = {axis: defaults[axis] for axis in AXES if axis in METHODS[method].axes and values[axis] is None}
        is_soft = self.method == "auto" and METHODS[method].whitens
        impostor_c = min(values["c"], 3 / (_AT_THE_BOUND * len(labels))) if is_soft else values["c"]
        return values | filled | {"method": method, "impostor_c": values["impostor_c"] or impostor_c}

    def _adopt(self, tuned: Tuned) -> Backend:
        self._fitted_with = self._checked()
        self._fitted = tuned
        arrays = tuned.arrays
        self.params_ = _spelt({name: tuned.options[name] for name in self._fitted_with})
        parts = [arrays[name] for name in sorted(arrays.keys() - {"background", "gram", "z"})]
        sums = [zlib.crc32(part.tobytes()) for part in (*parts, arrays["background"][:99])]
        self._digest = digest([self.params_, tuned.info["scale"], tuned.info["plain"], sums])
        return self

    def fit(self, vectors: ArrayLike, speakers: Labels | None = None, *, y: Labels | None = None) -> Backend:
        """Learn from (n, dimension) background vectors and their n labels. They are the impostors and the cohort.

        `y` is scikit-learn's name for the speakers.
        """
        if (speakers is None) == (y is None):
            raise ValueError("expected one speaker label for each vector, either as `speakers` or as `y`")
        values = self._checked()
        background = as_rows(vectors)
        labels = _labels(speakers if y is None else y)
        if len(labels) != len(background):
            raise ValueError(f"expected {len(background)} speaker labels, got {len(labels)}")
        count, dimension = background.shape
        memory = Run.max_memory_gb * 1e9
        point, options = _point_and_options(self._filled(values, labels, dimension))
        back_end = BackEnd.fit(background, labels, options, form=form_of(count, dimension, [point], memory))
        rank = len(back_end.subspaces.eigenvalues)
        point, options = _point_and_options(self._filled(values, labels, dimension, rank))
        if reason := back_end.unsupported(point, options):
            raise ValueError(reason)
        cohort = None if values["score_norm"] == "none" else back_end.cohort([*map(str, range(len(labels)))], options)
        return self._adopt(Tuned.of(back_end, point, options, cohort))

    @property
    def _tuned(self) -> Tuned:
        if self._fitted is None:
            raise ValueError("call fit() first")
        if changed := [name for name, value in self._checked().items() if self._fitted_with[name] != value]:
            raise ValueError(f"{', '.join(changed)} changed after fit(); call fit() again")
        return self._fitted

    def transform(self, vectors: ArrayLike) -> Array:
        """The compensated vectors, whose inner products are the method's kernel."""
        return self._tuned.transform(as_rows(vectors, self._tuned.dimension))

    def fit_transform(self, vectors: ArrayLike, speakers: Labels | None = None, *, y: Labels | None = None) -> Array:
        return self.fit(vectors, speakers, y=y).transform(vectors)

    def enrol(self, enrolments: Sequence[ArrayLike] | Array | Mapping[str, ArrayLike]) -> Models:
        """One model for each item, which is a vector or an (utterances, dimension) array. A mapping names them."""
        names = tuple(map(str, enrolments)) if isinstance(enrolments, Mapping) else ()
        tuned = self._tuned
        items = enrolments.values() if isinstance(enrolments, Mapping) else enrolments
        parts = [as_rows(vectors, tuned.dimension) for vectors in items]
        if not parts:
            raise ValueError("expected at least one enrolment")
        weights, bias, moments = tuned.enrol(parts)
        return Models(weights, bias, self._digest, names, moments)

    def score(self, models: Models, tests: ArrayLike) -> Array:
        """(models, tests) scores, for (tests, dimension) vectors."""
        tuned = self._tuned
        if not isinstance(models, Models):
            raise ValueError(
                f"expected Models from enrol(), got {type(models).__name__}; "
                "scikit-learn's searches need a `scoring` function, as in docs/api.md"
            )
        is_plain = (
            not tuned.norm.by_model and tuned.point.scorer != "plda" and models.weights.shape[1] == tuned.dimension
        )
        if models.backend != self._digest and (models.backend or not is_plain):
            raise ValueError(
                "these models were enrolled by another back end; score them with that, or enrol them again"
            )
        return tuned.score(models._enrolled, as_rows(tests, tuned.dimension))

    def save(self, path: StrPath) -> None:
        """One .npz file, without pickles."""
        tuned = self._tuned
        texts = {"settings": _spelt(self._fitted_with), "filled": self.params_, "info": tuned.info}
        arrays = {name: part for name, part in tuned.arrays.items() if name != "gram"}
        save_kind(path, "Backend", FORMAT, **{name: np.array(json.dumps(v)) for name, v in texts.items()}, **arrays)

    @classmethod
    def load(cls, path: StrPath) -> Backend:
        saved = load_kind(path, "Backend", FORMAT)
        backend = cls(**json.loads(str(saved.pop("settings"))))
        if "info" in saved:
            filled, info = (json.loads(str(saved.pop(name))) for name in ("filled", "info"))
        else:  # Format 1.
            filled = backend.get_params() | {"impostor_c": backend.c}
            info = {"impostors": len(saved["background"]), "long": is_long(*saved["background"].shape)}
            info |= {name: saved.pop(name).item() for name in ("scale", "plain")}
        return backend._adopt(Tuned(*_point_and_options(cls(**filled)._checked()), info, saved))


def _labels(speakers: Any) -> Array:
    try:
        given = list(speakers.ravel() if getattr(speakers, "shape", ())[1:] == (1,) else speakers)
        if any(label is None or label != label for label in given):
            raise ValueError("a speaker label is missing: it is None or NaN")
        return encode(given)
    except (TypeError, AttributeError) as error:
        raise ValueError(f"expected a sequence with one speaker label for each vector: {error}") from error


def _spelt(values: dict[str, Any]) -> dict[str, Any]:
    return values | ({"corank": "all"} if values["corank"] == ALL else {})


def _point_and_options(values: Mapping[str, Any]) -> tuple[Point, dict[str, Any]]:
    point = Point.at(values["method"], {axis: values[axis] for axis in AXES} | values.get("extra", {}))
    return point, asdict(Svm()) | asdict(Subspace()) | dict(values)
