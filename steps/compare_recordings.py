#!/usr/bin/env python3
"""Measure each trial's conditions: the length, noise and reverberation of its two sides, and what they share.

SCORES say what the trials are; their features must come from detect_speech.py. OUT/NAME.npy has a row for each trial of
the score dir of that name. make_report.py --quality takes OUT.
"""

from functools import cached_property
from pathlib import Path
from typing import ClassVar

import _environment  # noqa: F401

from vcsvm.dirs.profiles import conditions_of, profile_inputs
from vcsvm.dirs.scores import ScoreDir
from vcsvm.errors import UserError
from vcsvm.io import npy
from vcsvm.io.output import Output
from vcsvm.jobs.tasks import Task
from vcsvm.step import Step


def compare(folder: Path, name: str, scores: str) -> None:
    npy.save(folder, **{name: conditions_of(ScoreDir(Path(scores)))})


class CompareRecordings(Step):
    inputs: ClassVar = {"scores+": "what score_trials.py or score_gmm.py wrote, for one system"}

    @cached_property
    def dirs(self) -> dict[str, ScoreDir]:
        dirs = {Path(folder).name: ScoreDir(Path(folder)) for folder in self.arguments.scores}
        if len(dirs) < len(self.arguments.scores):
            raise UserError("two of the score dirs have the same name")
        return dirs

    def plan(self) -> Output:
        return Output(
            self.out, 1, {}, {name: profile_inputs(scores) for name, scores in self.dirs.items()}, self.about({})
        )

    def make(self, folder: Path) -> None:
        tasks = [Task(folder, name, {"scores": scores.path}) for name, scores in self.dirs.items()]
        self.launcher.run("conditions of the trials", compare, tasks)


if __name__ == "__main__":
    CompareRecordings.main()
