#!/usr/bin/env python3
"""Choose each method's best point on dev. OUT/points lists them and the pinned ones, as --points takes them."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar

import _environment  # noqa: F401

from vcsvm.conf.schema import Report, Sweep
from vcsvm.dirs.scores import ScoreDir
from vcsvm.io.files import write_json, write_text
from vcsvm.io.output import Output
from vcsvm.progress import say
from vcsvm.report.memo import NUMBERS, Memo
from vcsvm.report.tuning import Tuning
from vcsvm.step import Step


class TunePoints(Step):
    inputs: ClassVar = {"scores": "what score_trials.py wrote for dev"}
    keys: ClassVar = {
        Sweep: ("select_metric", "select_condition", "eval_points"),
        Report: ("p_target", "c_miss", "c_fa"),
    }

    only_chooses: ClassVar = True

    @cached_property
    def dev(self) -> ScoreDir:
        return ScoreDir(Path(self.arguments.scores))

    @property
    def system(self) -> str:
        return self.dev.system

    def plan(self) -> Output:
        settings = self.texts(Sweep, Report)
        return Output(
            self.out, 1, settings["sweep"] | settings["report"], {"scores": self.dev.identity}, self.about({})
        )

    def make(self, folder: Path) -> None:
        memo = Memo.stored_in(self.out, self.afresh)
        points = [point.text for point in Tuning(self.dev, self.get(Sweep), self.get(Report), memo=memo).for_eval]
        write_json(folder / NUMBERS, memo.used)
        write_text(folder / "points", ",".join(points) + "\n")
        say(f"{self.system}: {', '.join(points)}")


if __name__ == "__main__":
    TunePoints.main()
