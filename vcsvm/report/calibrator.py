"""From the scores of an experiment to log-likelihood ratios. Everything is trained on dev."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.scores import ScoreDir
from vcsvm.evaluation.calibration import Calibration, has_speech
from vcsvm.evaluation.fusion import Fusion, fuse
from vcsvm.evaluation.scene_calibration import SceneCalibration
from vcsvm.evaluation.score_shift import ScoreShift
from vcsvm.report.formats import axis_value
from vcsvm.report.memo import Memo
from vcsvm.report.scenes import Scenes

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


def _fitted_shift(scores: ScoreDir, point: Point, usual: float, prior: float) -> tuple[float, ...]:
    trials, sizes = scores.trial_set.trials, scores.trial_set.sizes
    return astuple(ScoreShift.fit(scores.scores(point), trials.target, sizes[trials.model], usual, prior))


@dataclass
class Calibrator:
    dirs: Mapping[str, Mapping[str, ScoreDir]]  # By system, then by set.
    # For some systems, dev scored with other numbers of enrolment utterances.
    enrolment_size_scores: Mapping[str, ScoreDir]
    dev: TrialSet
    fused: Sequence[Key]
    prior: float
    memo: Memo
    scenes: Scenes | None = None
    _shifts: dict[Key, ScoreShift] = field(default_factory=dict)
    _calibrations: dict[Key, Calibration] = field(default_factory=dict)

    def parts(self, key: Key) -> Sequence[Key]:
        return self.fused if key == FUSED else [key]

    def shift(self, key: Key) -> ScoreShift:
        """The shift for the number of enrolment utterances. It does nothing at a point without such scores."""
        if key not in self._shifts:
            usual = float(np.median(np.maximum(self.dev.sizes, 1)[self.dev.trials.model]))
            self._shifts[key] = ScoreShift(usual)
            scores = self.enrolment_size_scores.get(key.system)
            if scores and key.point in scores.points:
                scores.check_made_like(self.dirs[key.system][self.dev.name], key.point)
                fit = partial(_fitted_shift, scores, key.point, usual, self.prior)
                data = scores.trials_identity, scores.fingerprint(key.point), usual, self.prior
                self._shifts[key] = ScoreShift(*self.memo(fit, "shift", *data))
        return self._shifts[key]

    def _shifted(self, key: Key, trial_set: TrialSet) -> Array:
        """The (parts, trials) scores, shifted for the number of enrolment utterances."""
        sizes = trial_set.sizes[trial_set.trials.model]
        shifted = []
        for part in self.parts(key):
            if self.scenes and trial_set is self.scenes.trial_set:
                scores = self.scenes.dirs[part.system]
                scores.check_made_like(self.dirs[part.system][self.dev.name], part.point)
            else:
                scores = self.dirs[part.system][trial_set.name]
            shifted.append(self.shift(part)(scores.scores(part.point), sizes))
        return np.stack(shifted)

    @cached_property
    def fusion(self) -> Fusion:
        models, tests = self.dev.linked_people()
        trials = self.dev.trials
        return fuse(self._shifted(FUSED, self.dev), trials.target, self.prior, models[trials.model], tests[trials.test])

    def calibration(self, key: Key) -> Calibration:
        if key == FUSED:
            return self.fusion.calibration
        if key not in self._calibrations:
            self._calibrations[key] = Calibration.fit(self._shifted(key, self.dev), self.dev.trials.target, self.prior)
        return self._calibrations[key]

    def plain_llrs(self, key: Key, trial_set: TrialSet) -> Array:
        """The LLRs that hold for recordings like dev's, without the scene calibration."""
        return self.calibration(key)(self._shifted(key, trial_set))

    def scene_calibration(self, key: Key) -> SceneCalibration | None:
        """What turns the plain LLRs into ones that allow for the recordings, if there are scenes."""
        if not self.scenes:
            return None
        name = f"{key.system} {key.point.text}"
        if name not in self.scenes.fitted:
            scores = self._shifted(key, self.scenes.trial_set)
            self.scenes.fit(name, self.calibration(key)(scores), has_speech(scores))
        return SceneCalibration.from_lists(self.scenes.fitted[name])

    def llrs(self, key: Key, trial_set: TrialSet) -> Array:
        scores = self._shifted(key, trial_set)
        plain = self.calibration(key)(scores)
        if self.scenes and (calibration := self.scene_calibration(key)):
            return calibration(plain, self.scenes.conditions(trial_set), has_speech(scores))
        return plain
