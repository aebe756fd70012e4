"""The back end on arrays, with the recipe's scores. docs/api.md has an example."""

import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from vcsvm.arrays import Array, encode, single_precision
from vcsvm.backend.back_end import BackEnd, TrialVectors
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import ALL, Point
from vcsvm.backend.preparation import Preparation, inner_products
from vcsvm.conf.options import parse_value
from vcsvm.conf.schema import Subspace, Svm, Sweep
from vcsvm.io.files import digest
from vcsvm.io.npy import load_bundle, save_bundle

FORMAT = 2  # Format 1 lacks impostor_c.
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

    def __post_init__(self) -> None:
        self._check_settings()
        self._fitted: BackEnd | None = None

    def _check_settings(self) -> None:
        methods = [name for name, method in METHODS.items() if method.scorer != "plda"]
        if self.method not in methods:
            raise ValueError(f"method must be one of {', '.join(methods)}, got {self.method!r}")
        given = {axis for axis in ("corank", "xi", "gamma", "alpha") if getattr(self, axis) is not None}
        if given != set(METHODS[self.method].axes):
            raise ValueError(f"{self.method} takes {list(METHODS[self.method].axes)}, got {sorted(given)}")
        owners = dict.fromkeys([*given, "combined_weighting"], Sweep) | {"speaker_rank": Subspace}
        values = {}
        for name in (*owners, "c", "center", "length_norm", "renorm", *["impostor_c"] * (self.impostor_c is not None)):
            try:
                value = parse_value(owners.get(name, Svm), name, str(getattr(self, name)))
                (values[name],) = value if isinstance(value, tuple) else [value]
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        vars(self).update(values | ({"corank": "all"} if values.get("corank") == ALL else {}))
        self._point = Point(self.method, **{axis: values[axis] for axis in given})
        self._options = asdict(Svm()) | asdict(Subspace()) | asdict(self) | {"impostor_c": self.impostor_c or self.c}

    def _adopt(self, back_end: BackEnd, metric: Compensation) -> "Backend":
        self._fitted, self._fitted_with = back_end, asdict(self)
        back_end.explicit[self._point] = metric
        scales = np.array([back_end.preparation.scale, metric.plain])
        parts = back_end.preparation.mean, scales, metric.weights, metric.directions, back_end.vectors[:99]
        self._digest = digest([self._fitted_with, [zlib.crc32(part.tobytes()) for part in parts]])
        return self

    def fit(self, vectors: ArrayLike, speakers: Sequence[object] | Array) -> "Backend":
        """Learn from (n, dimension) background vectors and their n labels. They are also the impostors."""
        self._check_settings()
        background, labels = _rows(vectors), encode(list(speakers))
        if len(labels) != len(background):
            raise ValueError(f"expected {len(background)} speaker labels, got {len(labels)}")
        back_end = BackEnd.fit(background, labels, self._options)
        if reason := back_end.unsupported(self._point, self._options):
            raise ValueError(reason)
        return self._adopt(back_end, back_end.metric(self._point, self._options))

    @property
    def _back_end(self) -> BackEnd:
        if self._fitted is None:
            raise ValueError("call fit() first")
        if changed := [name for name, value in self._fitted_with.items() if getattr(self, name) != value]:
            raise ValueError(f"{', '.join(changed)} changed after fit(); call fit() again")
        return self._fitted

    def _prepared(self, vectors: ArrayLike) -> Array:
        return self._back_end.preparation.apply_in_place(_rows(vectors, self._back_end.info["dimension"]))

    def enrol(self, enrolments: Sequence[ArrayLike] | Array) -> Models:
        """One model for each item, which is a vector or an (utterances, dimension) array."""
        back_end, parts = self._back_end, [self._prepared(vectors) for vectors in enrolments]
        if not parts:
            raise ValueError("expected at least one enrolment")
        enrolled, ends = np.vstack(parts), np.cumsum([len(part) for part in parts])
        rows = np.split(len(back_end.vectors) + np.arange(len(enrolled)), ends[:-1])
        together = TrialVectors(back_end, back_end.products(enrolled, len(enrolled)))
        return Models(*together.compact(self._point, self._options, rows), self._digest)

    def score(self, models: Models, tests: ArrayLike) -> Array:
        """(models, tests) scores, for (tests, dimension) vectors."""
        prepared = self._prepared(tests)
        if models.backend not in ("", self._digest) or models.weights.shape[1] != prepared.shape[1]:
            raise ValueError(
                "these models were enrolled by another back end; score them with that, or enrol them again"
            )
        scales = self._back_end.scales(self._point, self._options, prepared)
        return inner_products(models.weights, prepared) * scales + models.bias[:, None]

    def save(self, path: StrPath) -> None:
        """One .npz file, without pickles."""
        back_end = self._back_end
        parts = vars(back_end.preparation) | vars(back_end.explicit[self._point])
        _save(path, "Backend", settings=np.array(json.dumps(asdict(self))), background=back_end.vectors, **parts)

    @classmethod
    def load(cls, path: StrPath) -> "Backend":
        bundle = _load(path, "Backend")
        back_end = BackEnd.of(Preparation(bundle["mean"], float(bundle["scale"])), bundle["background"])
        metric = Compensation(float(bundle["plain"]), bundle["weights"], bundle["directions"])
        return cls(**json.loads(str(bundle["settings"])))._adopt(back_end, metric)
