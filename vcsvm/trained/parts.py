"""The parts of a trained system: one, or those of a fusion. Each is one system at one point."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point
from vcsvm.backend.rounding import Unpacking
from vcsvm.backend.score_norm import Norm
from vcsvm.backend.tuned import Enrolled, Tuned
from vcsvm.conf.options import from_text
from vcsvm.errors import UserError
from vcsvm.gmm.likelihood_ratio import AdaptedModels, map_offsets
from vcsvm.io import npy
from vcsvm.systems.gmm import Gmm
from vcsvm.trained.recordings import Recording
from vcsvm.trained.sources import Source, Spec, Supervectors, source_of


class Part(Protocol):
    source: Source

    def represent(self, recording: Recording) -> Any:
        """What it enrols and scores; None for too little speech."""

    def enrol(self, enrolments: Sequence[Sequence[Any]]) -> Enrolled: ...

    def score(self, models: Enrolled, tests: Sequence[Any]) -> Array:
        """(models, tests), as in the experiment's score files."""


def _arrays(folder: Path) -> dict[str, Array]:
    return npy.load_all(folder, (path.name for path in folder.glob("[!.]*")))


class VectorPart:
    def __init__(self, home: Path, spec: Spec) -> None:
        self.source = source_of(home, spec["source"])
        point = Point.from_json(spec["point"])
        if point.method not in METHODS:
            raise UserError(
                f"{home}: has the method {point.method}, which this vcsvm lacks; use it with the clone that it was "
                "exported from, or copy that method into vcsvm/backend/methods.py"
            )
        self._tuned = Tuned(point, spec["options"], spec["info"], Unpacking(_arrays(home / spec["folder"])))

    @property
    def mean(self) -> Array:
        """Of the impostors; zero if the back end does not centre."""
        return self._tuned.arrays["mean"]

    def represent(self, recording: Recording) -> Array | None:
        return self.source.vector(recording)

    def enrol(self, enrolments: Sequence[Sequence[Array]]) -> Enrolled:
        return self._tuned.enrol([np.stack(vectors) for vectors in enrolments])

    def score(self, models: Enrolled, tests: Sequence[Array]) -> Array:
        return self._tuned.score(models, tests)


class GmmPart:
    """A model's weights are its MAP offsets. Z-norm needs the cohort's frames."""

    def __init__(self, home: Path, spec: Spec) -> None:
        self.source: Source
        self.source = self._supervectors = Supervectors(home, spec["source"])
        self.arrays = _arrays(home / spec["folder"])
        options = from_text(Gmm, spec["options"])
        self.norm = Norm(options.norm, options.cohort_top)
        self._top = options.top_gaussians

    def represent(self, recording: Recording) -> Array | None:
        speech = self._supervectors.speech(recording)
        return speech if len(speech) else None

    def offsets(self, enrolments: Sequence[Sequence[Array]]) -> Array:
        source = self._supervectors
        statistics = (source.statistics(map(source.adapted, speech)) for speech in enrolments)
        relevance = source.map.relevance_factor
        return np.stack([map_offsets(counts, first, relevance).ravel() for counts, first in statistics])

    def _adapted(self, offsets: Array) -> AdaptedModels:
        ubm = self._supervectors.ubm
        return AdaptedModels(ubm, np.ascontiguousarray(offsets.T, np.float32).reshape(*ubm.means.shape, -1))

    def _ratios(self, models: AdaptedModels, tests: Sequence[Array]) -> Array:
        return models.score(([frames] for frames in tests), self._top)

    def on_cohort(self, offsets: Array) -> Array:
        return self._ratios(self._adapted(offsets), np.split(self.arrays["frames"], self.arrays["ends"][:-1]))

    @cached_property
    def _cohort_models(self) -> AdaptedModels:
        return self._adapted(self.arrays["cohort_weights"])

    def enrol(self, enrolments: Sequence[Sequence[Array]]) -> Enrolled:
        offsets = self.offsets(enrolments)
        moments = self.norm.of_models(len(offsets), lambda: self.on_cohort(offsets))
        return Enrolled(offsets, np.zeros(len(offsets)), moments.T)

    def score(self, models: Enrolled, tests: Sequence[Array]) -> Array:
        def by_cohort() -> tuple[Array, Array]:
            return self._ratios(self._cohort_models, tests), self.arrays["cohort_moments"].T

        by_test = self.norm.of_tests(len(tests), by_cohort)
        return self.norm(self._ratios(self._adapted(models.weights), tests), models.moments.T[:, :, None], by_test)


def part_of(home: Path, spec: Spec) -> Part:
    return VectorPart(home, spec) if "point" in spec else GmmPart(home, spec)
