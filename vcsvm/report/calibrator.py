"""From the scores of an experiment to log-likelihood ratios. Everything is trained on dev."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.scores import ScoreDir
from vcsvm.evaluation.calibration import Calibration
from vcsvm.evaluation.fusion import Fusion, fuse
from vcsvm.evaluation.score_shift import ScoreShift
from vcsvm.report.formats import axis_value

FUSION = "fusion"


class Key(NamedTuple):
    """A system at one sweep point."""

    system: str
    point: Point

    @property
    def setting(self) -> str:
        return ", ".join(axis_value(*pair) for pair in self.point.values.items())

    @property
    def label(self) -> str:
        return self.point.method + (f" ({self.setting})" if self.setting else "")


FUSED = Key(FUSION, Point("logistic"))


@dataclass
class Calibrator:
    dirs: Mapping[str, Mapping[str, ScoreDir]]  # By system, then by set.
    varied: Mapping[str, ScoreDir]  # For some systems, dev with other numbers of enrolment utterances.
    dev: TrialSet
    fused: Sequence[Key]
    prior: float
    _shifts: dict[Key, ScoreShift] = field(default_factory=dict)
    _calibrations: dict[Key, Calibration] = field(default_factory=dict)

    def parts(self, key: Key) -> Sequence[Key]:
        return self.fused if key == FUSED else [key]

    def shift(self, key: Key) -> ScoreShift:
        """For the number of enrolment utterances. It does nothing at a point that `varied` lacks."""
        if key not in self._shifts:
            usual = float(np.median(np.maximum(self.dev.sizes, 1)[self.dev.trials.model]))
            self._shifts[key] = ScoreShift(usual)
            if (varied := self.varied.get(key.system)) and key.point in varied.points:
                varied.check_made_like(self.dirs[key.system][self.dev.name], key.point)
                trials, sizes = varied.trial_set.trials, varied.trial_set.sizes
                scores = varied.scores(key.point)
                self._shifts[key] = ScoreShift.fit(scores, trials.target, sizes[trials.model], usual, self.prior)
        return self._shifts[key]

    def _shifted(self, key: Key, trial_set: TrialSet) -> Array:
        """(parts, trials)."""
        sizes = trial_set.sizes[trial_set.trials.model]
        parts = (
            (self.shift(part), self.dirs[part.system][trial_set.name].scores(part.point)) for part in self.parts(key)
        )
        return np.stack([shift(scores, sizes) for shift, scores in parts])

    @cached_property
    def fusion(self) -> Fusion:
        (models, tests), trials = self.dev.linked_people(), self.dev.trials
        return fuse(self._shifted(FUSED, self.dev), trials.target, self.prior, models[trials.model], tests[trials.test])

    def calibration(self, key: Key) -> Calibration:
        if key == FUSED:
            return self.fusion.calibration
        if key not in self._calibrations:
            self._calibrations[key] = Calibration.fit(self._shifted(key, self.dev), self.dev.trials.target, self.prior)
        return self._calibrations[key]

    def llrs(self, key: Key, trial_set: TrialSet) -> Array:
        return self.calibration(key)(self._shifted(key, trial_set))
