#!/usr/bin/env python3
"""Calibrate and fuse scores, and write the tables, the figures and report.html.

The first score dir of each system is its dev: it chooses the points, and trains calibration and fusion. The others
need only those points. A set is named after its directory. One without labels gets calibrated scores alone.
"""

import argparse
import json
from collections import ChainMap
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401

from vcsvm.conf.options import as_text
from vcsvm.conf.schema import Report, Sweep
from vcsvm.dirs.profiles import check_conditions
from vcsvm.dirs.records import INDEX
from vcsvm.dirs.scores import ScoreDir, enrolment_size_dirs, enrolments_differ, sides_of
from vcsvm.edits import PACKAGE
from vcsvm.io.files import digest, read_json, write_json
from vcsvm.io.output import Output, read_stamp
from vcsvm.io.text import read_lines
from vcsvm.jobs.tasks import Task
from vcsvm.report.formats import Table
from vcsvm.report.memo import NUMBERS, Memo
from vcsvm.report.page import Page, Picture
from vcsvm.report.report_dir import write_tables
from vcsvm.report.results import Results
from vcsvm.report.summary import print_summary
from vcsvm.step import Step, path

_VERSION = 6
PICTURES = ".pictures.json"  # What the next report may take over.


@cache
def _results(out: str, about: str, afresh: bool) -> Results:

    return Results(Path(out), json.loads(about), Memo.stored_in(Path(out), afresh))


def _earlier(file: Path, afresh: bool) -> Any:
    return read_json(file) if file.exists() and not afresh else None


def write_part(folder: Path, _: str, out: str, about: str, afresh: bool, plots: str, system: str) -> Any:
    """The tables, or the `plots` of report/figures.py. Also returns the numbers that they used."""
    results = _results(out, about, afresh)
    if not plots:
        results.check_enrolment_size_scores()
        return write_tables(results, folder), results.memo.used
    from vcsvm.report import figures, saving  # Only the jobs that draw need matplotlib.

    known = {values[0]: Picture(*values) for values in _earlier(Path(out) / PICTURES, afresh) or ()}
    return saving.save_plots(getattr(figures, plots)(results, system), folder, known, Path(out)), results.memo.used


class MakeReport(Step):
    inputs: ClassVar = {"scores+": "what score_trials.py or score_gmm.py wrote"}
    keys: ClassVar = {Report: (), Sweep: ("select_metric", "select_condition", "eval_points")}

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "a text that says what the data is; none if the file is not there"
        parser.add_argument("--description", type=path, default="", metavar="FILE", help=about)
        about = "a system's dev, scored with --vary-enrolment, if that is there; may be repeated"
        parser.add_argument("--varied", type=path, action="append", default=[], metavar="DIR", help=about)
        about = "a system's scores on what make_scenes.py wrote; once for each system, and with --quality"
        parser.add_argument("--scenes", type=path, action="append", default=[], metavar="DIR", help=about)
        about = "what compare_recordings.py wrote for all sets and the scenes"
        parser.add_argument("--quality", type=path, default="", metavar="DIR", help=about)
        about = "dev's target trials are known to cross sessions, even where utt2session does not say so"
        parser.add_argument("--across-sessions", action="store_true", help=about)
        parser.add_argument("--no-dev", action="store_true", help="tune and calibrate nothing, and show all points")

    @cached_property
    def dirs(self) -> list[ScoreDir]:
        return [ScoreDir(Path(folder)) for folder in self.arguments.scores]

    def sources(self) -> list[Path]:
        """--varied counts only where the calibration needs it."""
        scored = [Path(folder) for folder in (*self.arguments.scores, *self.arguments.scenes)]
        finished = [ScoreDir(folder) for folder in scored if (folder / INDEX).exists()]
        by_enrolment_size = self.arguments.varied if enrolments_differ(finished) and not self.arguments.no_dev else []
        return scored + [Path(folder) for folder in (*by_enrolment_size, self.arguments.quality) if folder]

    def further_code(self) -> list[Path]:
        return sorted(PACKAGE.glob("report/templates/[!.]*"))

    def staleness_for_reader(self) -> str | None:
        """A report of an earlier version still has the scores that an export needs, but its settings must hold."""
        stamp = read_stamp(self.out)
        if stamp["version"] == _VERSION:
            return super().staleness_for_reader()
        same_options = stamp["options"].items() <= self.output.options.items()
        if same_options and stamp["about"]["sweeps"] == self.output.about["sweeps"]:
            return None
        return "its settings have changed"

    def plan(self) -> Output:
        file = Path(self.arguments.description)
        sides = dict.fromkeys(side for scores in self.dirs for side in sides_of(scores.arguments))
        sweeps = {}
        for system in dict.fromkeys(scores.system for scores in self.dirs):
            sweeps[system] = as_text(self.get(Sweep, system), *self.keys[Sweep])
        description = " ".join(line for _, line in read_lines(file)) if file.is_file() else ""
        about = self.about(self.texts(Report), sweeps=sweeps, description=description)
        scenes = [ScoreDir(Path(folder)) for folder in self.arguments.scenes]
        by_enrolment_size = enrolment_size_dirs(map(Path, self.arguments.varied), [*self.dirs, *scenes])
        inputs = {
            "scores": digest([scores.identity for scores in (*self.dirs, *scenes, *by_enrolment_size)]),
            "settings": digest([sweeps, description, self.arguments.no_dev, self.arguments.across_sessions]),
            "sessions": digest([self.data_dir(side).table("utt2session", str) for side in sides]),
        }
        if scenes:
            check_conditions(Path(self.arguments.quality), [*self.dirs, *scenes])
        return Output(self.out, _VERSION, as_text(self.get(Report)), inputs, about)

    def make(self, folder: Path) -> None:

        swept = dict.fromkeys(d.system for d in self.dirs if "backend" in d.arguments and not self.arguments.no_dev)
        parts = [("", "")]  # The plots and the system of each task. The first task writes the tables.
        if self.get(Report).figures:
            parts += [("det_plots", ""), ("error_plots", "")]
            for system in swept:
                parts += [("curve_plots", system), ("map_plots", system)]
        costs = {"": 0.4 + 1.2 * len(swept), "det_plots": 0.8 * len(swept), "curve_plots": 1.5, "map_plots": 0.9}
        costs["error_plots"] = 1.2
        tasks = []
        for plots, system in parts:
            tasks.append(Task(folder, f"{plots}.{system}", {"plots": plots, "system": system}, costs[plots]))
        shared = {"out": self.out, "about": json.dumps(self.output.about), "afresh": self.afresh}
        (content, *drawn), numbers = zip(*self.launcher.run("report", write_part, tasks, shared), strict=True)
        write_json(folder / NUMBERS, dict(sorted(ChainMap(*numbers).items())))
        pictures = [values for part in drawn for values in part]
        write_json(folder / PICTURES, pictures)
        self._write_pages(folder, content, pictures)

    def _write_pages(self, folder: Path, content: dict[str, Any], drawn: list[Any]) -> None:

        pictures = {values[0]: Picture(*values) for values in sorted(drawn, key=lambda v: not v[0].startswith("det_"))}
        leading = []
        for names in content["leading"]:
            available = [name for name in names if name in pictures]
            if available:
                leading.append(pictures.pop(available[0]))
        of_errors = []
        if content.get("worst", {}).get("trials"):
            of_errors = [pictures.pop(name) for name in list(pictures) if name.startswith(("errors_", "spectrograms_"))]
        content |= {
            "leading": leading,
            "error_figures": of_errors,
            "figures": [*pictures.values()],
            "tables": [Table(**t) for t in content["tables"]],
        }
        page = Page("Speaker verification results", "stage 9 of run.sh", self.output.about["description"], **content)
        page.write(folder / "RESULTS.md", folder / "report.html")

    def run(self) -> None:
        super().run()
        print_summary(self.out)


if __name__ == "__main__":
    MakeReport.main()
