"""Dev in simulated scenes, as the report has it: what the calibration is fitted on, and the errors by distortion."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array, encode
from vcsvm.data.trial_set import TrialSet
from vcsvm.dirs.data import moved
from vcsvm.dirs.scores import ScoreDir
from vcsvm.distortion.kinds import CLEAN, KINDS, LEAD_IN
from vcsvm.errors import UserError
from vcsvm.evaluation.scene_calibration import ENOUGH_SPEAKERS, SceneCalibration
from vcsvm.evaluation.sides import BOTH, NEITHER, ONE, sides_distorted
from vcsvm.io import npy
from vcsvm.io.output import identity, read_stamp
from vcsvm.report.formats import Table
from vcsvm.report.memo import Memo

CALIBRATIONS = "calibrations.json"  # An export takes them from here, as another fit would be rounded otherwise.


@dataclass
class Scenes:
    dirs: dict[str, ScoreDir]  # By system.
    quality: Path  # What steps/compare_recordings.py wrote.
    memo: Memo
    fitted: dict[str, Any] = field(default_factory=dict)  # Calibrations as lists, by the names of their rows.

    @classmethod
    def named_in(cls, about: Mapping[str, Any], report_dir: Path, memo: Memo) -> Scenes | None:
        """Those among the arguments of steps/make_report.py."""
        arguments = about["arguments"]
        dirs = [ScoreDir(Path(moved(folder, about, report_dir))) for folder in arguments.get("scenes", ())]
        if not dirs:
            return None
        return cls(
            {scores.system: scores for scores in dirs}, Path(moved(arguments["quality"], about, report_dir)), memo
        )

    @cached_property
    def trial_set(self) -> TrialSet:
        return next(iter(self.dirs.values())).trial_set

    @cached_property
    def identity(self) -> str:
        """Of the conditions of all sets."""
        return identity(read_stamp(self.quality))

    def conditions(self, trial_set: TrialSet) -> Array:
        return npy.load(self.quality, trial_set.name)

    def _of_both_sides(self, table: str) -> tuple[Array, Array]:
        """For each trial, what that table says of its model and of its test."""
        trials, values = self.trial_set.trials, self.trial_set.data.table(table)
        models, tests = (np.array([values[name] for name in names]) for names in (trials.models, trials.tests))
        return models[trials.model], tests[trials.test]

    @cached_property
    def _sides(self) -> Array:
        (model_kind, test_kind), scenes = self._of_both_sides("utt2chan"), self._of_both_sides("utt2session")
        return sides_distorted(model_kind != CLEAN, test_kind != CLEAN, scenes[0] == scenes[1])

    def fit(self, name: str, scores: Array, spoken: Array) -> None:
        """Add a calibration of these scores to `fitted`."""

        def work() -> dict[str, Any]:
            trial_set, target = self.trial_set, self.trial_set.trials.target[spoken]
            if target.all() or not target.any():
                raise UserError(
                    f"{trial_set.name}: too little of dev has speech to calibrate on; add to it, or set --scenes=0 in "
                    "augment.conf"
                )
            scenes = encode(self._of_both_sides("utt2session")[0].tolist())[spoken]
            conditions, speakers = self.conditions(trial_set)[spoken], len(trial_set.data.spk2utt)
            return SceneCalibration.fit(
                scores[spoken], conditions, target, self._sides[spoken], scenes, speakers
            ).as_lists()

        self.fitted[name] = self.memo(work, "scenes", scores, read_stamp(self.quality)["inputs"][self.trial_set.name])

    def table(self, name: str, accepted: Array) -> Table:
        """From the decision on each trial."""
        target = self.trial_set.trials.target
        model_kind, test_kind = self._of_both_sides("utt2chan")
        kinds = np.where(model_kind == CLEAN, test_kind, model_kind)

        def errors(kind: str, sides: int) -> list[str]:
            chosen = (kinds == kind) & (self._sides == sides)
            wrong = accepted[chosen & ~target], ~accepted[chosen & target]
            return [f"{100 * trials.mean():.1f}" if len(trials) else "n/a" for trials in wrong]

        rows = [["none", *errors(CLEAN, NEITHER), "", ""]]
        rows += [[kind, *errors(kind, BOTH), *errors(kind, ONE)] for kind in dict.fromkeys([*KINDS, LEAD_IN])]
        caption = (
            f"Strangers accepted and owners missed by {name}, in percent, at the threshold of the costs. Dev was cut "
            "to lengths from 2 s up, and put into simulated scenes: both sides of a trial into the same one, or one "
            "side alone. The calibration was fitted on these trials."
        )
        if (speakers := len(self.trial_set.data.spk2utt)) < ENOUGH_SPEAKERS:
            caption += (
                f" They are of only {speakers} speakers, so these figures and dev's actual cost are too good: with new "
                f"people, expect several times the errors of both kinds. A dev of {ENOUGH_SPEAKERS} or more cures that."
            )
        header = ["distortion", "both: accepted", "both: missed", "one: accepted", "one: missed"]
        return Table("distortions", "Errors by distortion", caption, header, rows, 1)
