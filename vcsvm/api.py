"""The back end on arrays, with the recipe's scores. docs/api.md has an example."""

import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vcsvm.arrays import Array, encode, row_blocks, single_precision
from vcsvm.backend import subspace
from vcsvm.backend.compensation import Compensation, compensation, ranks_used, unsupported
from vcsvm.backend.kernel import FeatureKernel, GramKernel, Kernel
from vcsvm.backend.methods import METHODS, Point
from vcsvm.backend.preparation import Preparation, inner_products, is_long
from vcsvm.backend.scorers import CosineScorer, SvmScorer
from vcsvm.conf.options import parse_value
from vcsvm.conf.schema import Subspace, Svm, Sweep
from vcsvm.io.files import digest
from vcsvm.io.npy import load_bundle, save_bundle

FORMAT = 1
StrPath = str | os.PathLike[str]


def _save(path: StrPath, kind: str, **arrays: Any) -> None:
    save_bundle(Path(path), vcsvm_format=np.array(FORMAT), kind=np.array(kind), **arrays)


def _load(path: StrPath, kind: str) -> dict[str, Array]:
    try:
        bundle = load_bundle(Path(path))
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or is not a saved {kind}") from error
    if str(bundle.get("kind")) != kind:
        raise ValueError(f"{path} is not a saved {kind}")
    if bundle["vcsvm_format"] > FORMAT:
        raise ValueError(f"{path} has format {bundle['vcsvm_format']}, but this vcsvm reads up to {FORMAT}")
    return bundle


def _rows(vectors: ArrayLike, dimension: int | None = None) -> Array:
    """A float32 copy, with one vector in each row."""
    rows = np.array(vectors, ndmin=2)
    rows = rows if rows.dtype == np.float32 else rows.astype(np.float64)
    if rows.ndim != 2 or not rows.size or rows.shape[1] != (dimension or rows.shape[1]):
        raise ValueError(f"expected vectors of shape (n, {dimension or 'dimension'}), got {rows.shape}")
    try:
        return np.stack([single_precision(row) for row in rows]) if rows.dtype != np.float32 else single_precision(rows)
    except ValueError as error:
        raise ValueError(f"a vector {error}") from None


@dataclass(frozen=True)
class Models:
    """Enrolled speakers, each compacted to a weight vector and a bias (Campbell's eq. 9)."""

    weights: Array  # (models, dimension), for prepared vectors
    bias: Array  # (models,)
    backend: str = ""  # A digest of the back end that enrolled them; empty if that is not known.

    def __len__(self) -> int:
        return len(self.bias)

    def save(self, path: StrPath) -> None:
        _save(path, "Models", weights=self.weights, bias=self.bias, backend=np.array(self.backend))

    @classmethod
    def load(cls, path: StrPath) -> "Models":
        bundle = _load(path, "Models")
        return cls(bundle["weights"], bundle["bias"], str(bundle.get("backend", "")))


@dataclass
class Backend:
    """One method at one point. Arguments mean what the conf keys of the same names do."""

    method: str = "vcsvm-weighted"
    corank: int | None = None
    xi: float | None = None
    gamma: float | None = None
    alpha: float | None = None
    c: float = Svm.c
    center: bool = Svm.center
    length_norm: bool = Svm.length_norm
    renorm: bool = Svm.renorm
    speaker_rank: int = Subspace.speaker_rank
    combined_weighting: str = Sweep.combined_weighting

    def __post_init__(self) -> None:
        self._check_settings()
        self._fitted: tuple[Preparation, Array, Compensation] | None = None
        self._gram: Array | None = None

    def _check_settings(self) -> None:
        methods = [name for name, method in METHODS.items() if method.scorer != "plda"]
        if self.method not in methods:
            raise ValueError(f"method must be one of {', '.join(methods)}, got {self.method!r}")
        given = {axis for axis in ("corank", "xi", "gamma", "alpha") if getattr(self, axis) is not None}
        if given != set(METHODS[self.method].axes):
            raise ValueError(f"{self.method} takes {list(METHODS[self.method].axes)}, got {sorted(given)}")
        owners = dict.fromkeys([*given, "combined_weighting"], Sweep) | {"speaker_rank": Subspace}
        for name in (*owners, "c", "center", "length_norm", "renorm"):
            try:
                value = parse_value(owners.get(name, Svm), name, str(getattr(self, name)))
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            setattr(self, name, value[0] if name in given else value)
        self._point = Point(self.method, self.corank, self.xi, self.gamma, self.alpha)
        self._renorm = self.renorm or self._point.scorer == "cosine"

    def _adopt(self, preparation: Preparation, background: Array, metric: Compensation) -> None:
        self._fitted, self._fitted_with = (preparation, background, metric), asdict(self)
        parts = preparation.mean, np.array([preparation.scale, metric.plain]), metric.weights, metric.directions
        self._digest = digest([self._fitted_with, [zlib.crc32(part.tobytes()) for part in (*parts, background[:99])]])

    def fit(self, vectors: ArrayLike, speakers: Sequence[object] | Array) -> "Backend":
        """Learn from (n, dimension) background vectors and their n labels. They are also the impostors."""
        self._check_settings()
        background, labels = _rows(vectors), encode(list(speakers))
        if len(labels) != len(background):
            raise ValueError(f"expected {len(background)} speaker labels, got {len(labels)}")
        preparation = Preparation.fit(background, self.center, self.length_norm)
        preparation.apply_in_place(background)
        gram = inner_products(background, background) if is_long(*background.shape) else None
        if gram is None:
            found = subspace.from_vectors(background, labels, labels, Subspace.criterion)
        else:
            found = subspace.from_gram(gram, labels, labels, Subspace.criterion)
        if reason := unsupported(self._point, found, background.shape[1], self.speaker_rank):
            raise ValueError(reason)
        found = found.cut(*ranks_used(self._point, self.speaker_rank))
        found = found if gram is None else found.mapped(background.T)
        metric = compensation(self._point, found, self.speaker_rank, self.combined_weighting == "equal")
        self._adopt(preparation, background, metric)
        self._gram = gram
        return self

    def _state(self) -> tuple[Preparation, Array, Compensation]:
        if self._fitted is None:
            raise ValueError("call fit() first")
        if changed := [name for name, value in self._fitted_with.items() if getattr(self, name) != value]:
            raise ValueError(f"{', '.join(changed)} changed after fit(); call fit() again")
        return self._fitted

    def _prepared(self, vectors: ArrayLike) -> Array:
        preparation, background, _ = self._state()
        return preparation.apply_in_place(_rows(vectors, background.shape[1]))

    def _scales(self, vectors: Array) -> Array:
        """What renorm multiplies each prepared vector by."""
        if not self._renorm:
            return np.ones(len(vectors))
        parts = (vectors[rows].astype(np.float64) for rows in row_blocks(vectors))
        squares = np.concatenate([np.vecdot(part, self._state()[2].apply(part)) for part in parts])
        return 1 / np.sqrt(np.maximum(squares, 1e-12))

    def _kernel(self, enrolled: Array) -> Kernel:
        _, background, metric = self._state()
        if not is_long(*background.shape):
            return FeatureKernel([background, enrolled], metric, len(background), self._renorm)
        if self._gram is None:
            self._gram = inner_products(background, background)
        cross = inner_products(background, enrolled)
        products = np.block([[self._gram, cross], [cross.T, inner_products(enrolled, enrolled)]])
        z = np.vstack([inner_products(part, metric.directions.T) for part in (background, enrolled)])
        factors = Compensation(metric.plain, metric.weights, z)
        return GramKernel(products, products.diagonal(), factors, len(background), self._renorm)

    def enrol(self, enrolments: Sequence[ArrayLike] | Array) -> Models:
        """One model for each item, which is a vector or an (utterances, dimension) array."""
        _, background, metric = self._state()
        parts = [self._prepared(vectors) for vectors in enrolments]
        if not parts:
            raise ValueError("expected at least one enrolment")
        enrolled = np.vstack(parts)
        rows = np.split(len(background) + np.arange(len(enrolled)), np.cumsum([len(part) for part in parts])[:-1])
        kernel = self._kernel(enrolled)
        if self._point.scorer == "cosine":
            expansions = CosineScorer(kernel).enrol(rows)
        else:
            expansions = [svm.model for svm in SvmScorer(kernel, self.c).enrol(rows)]
        weights = np.empty((len(parts), enrolled.shape[1]))
        for n, (support, coefficients, _) in enumerate(expansions):
            own = support >= len(background)
            vectors = np.vstack([enrolled[support[own] - len(background)], background[support[~own]]])
            weights[n] = (np.concatenate([coefficients[own], coefficients[~own]]) * self._scales(vectors)) @ vectors
        return Models(metric.apply(weights), np.array([model.bias for model in expansions]), self._digest)

    def score(self, models: Models, tests: ArrayLike) -> Array:
        """(models, tests) scores, for (tests, dimension) vectors."""
        prepared = self._prepared(tests)
        if models.backend not in ("", self._digest) or models.weights.shape[1] != prepared.shape[1]:
            raise ValueError(
                "these models were enrolled by another back end; score them with that, or enrol them again"
            )
        return inner_products(models.weights, prepared) * self._scales(prepared) + models.bias[:, None]

    def save(self, path: StrPath) -> None:
        """One .npz file, without pickles."""
        preparation, background, metric = self._state()
        settings = np.array(json.dumps(asdict(self)))
        _save(path, "Backend", settings=settings, background=background, **asdict(preparation), **asdict(metric))

    @classmethod
    def load(cls, path: StrPath) -> "Backend":
        bundle = _load(path, "Backend")
        backend = cls(**json.loads(str(bundle["settings"])))
        metric = Compensation(float(bundle["plain"]), bundle["weights"], bundle["directions"])
        backend._adopt(Preparation(bundle["mean"], float(bundle["scale"])), bundle["background"], metric)
        return backend
