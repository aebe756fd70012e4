#!/usr/bin/env python3
"""Calibrate and fuse scores, and write the tables, the figures and report.html.

The first score dir of each system is its dev: it chooses the points, and trains calibration and fusion. The others
need only those points. A set is named after its directory. One without labels gets calibrated scores alone.
"""

import argparse
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401

from vcsvm.conf.options import as_text
from vcsvm.conf.schema import Report, Sweep
from vcsvm.dirs.scores import ScoreDir, varied_dirs
from vcsvm.io.files import digest
from vcsvm.io.output import Output
from vcsvm.io.text import read_lines
from vcsvm.step import Step, path


def write_report(folder: Path, _: str, out: str, about: dict[str, Any]) -> None:
    from vcsvm.report.report_dir import write_report_dir
    from vcsvm.report.results import Results

    write_report_dir(Results(Path(out), about), folder)


class MakeReport(Step):
    inputs: ClassVar = {"scores+": "what score_trials.py or score_gmm.py wrote"}
    keys: ClassVar = {Report: (), Sweep: ("select_metric", "select_condition", "eval_points")}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "a text that says what the data is; none if the file is not there"
        parser.add_argument("--description", type=path, default="", metavar="FILE", help=about)
        about = "a system's dev, scored with --vary-enrolment, if that is there; may be repeated"
        parser.add_argument("--varied", type=path, action="append", default=[], metavar="DIR", help=about)
        parser.add_argument("--no-dev", action="store_true", help="tune and calibrate nothing, and show all points")

    @cached_property
    def dirs(self) -> list[ScoreDir]:
        return [ScoreDir(Path(folder)) for folder in self.arguments.scores]

    def plan(self) -> Output:
        file, sweeps = Path(self.arguments.description), {}
        for system in dict.fromkeys(scores.system for scores in self.dirs):
            sweeps[system] = as_text(self.get(Sweep, system), *self.keys[Sweep])
        description = " ".join(line for _, line in read_lines(file)) if file.is_file() else ""
        about = self.about(self.texts(Report), sweeps=sweeps, description=description)
        varied = varied_dirs(map(Path, self.arguments.varied), self.dirs)
        inputs = {
            "scores": digest([scores.identity for scores in (*self.dirs, *varied)]),
            "settings": digest([sweeps, description, self.arguments.no_dev]),
        }
        return Output(self.out, 4, as_text(self.get(Report)), inputs, about)

    def make(self, folder: Path) -> None:
        self.launcher.run_one("report", write_report, folder, out=self.out, about=self.output.about)

    def run(self) -> None:
        super().run()
        print("\n" + (self.out / "summary.txt").read_text(encoding="utf-8"))
        print(f"The tables (results.tsv) and any plots (det*.png, xi*.png) are in {self.out}")
        print(f"All on one page: {self.out / 'report.html'}")


if __name__ == "__main__":
    MakeReport.main()
