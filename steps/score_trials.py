#!/usr/bin/env python3
"""Score a trial list at each point of a sweep. OUT/POINT/scores holds `model test score`, in the order of the list.

Without --points, the points are those of sweep.conf. Points that are up to date are not scored again.
"""

import argparse
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
from _format_2 import SHIPPED_METHODS
from _point_jobs import inner_products, number_vectors, score_points
from _point_tasks import collected_scores, point_tasks
from _scoring import ScoringStep

from vcsvm.backend.axes import AXES
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point
from vcsvm.conf.options import as_text, flag, rules, show, stamped
from vcsvm.conf.schema import Run, Subspace, Svm, Sweep
from vcsvm.conf.sweep import parse_points, pinned_points, scoring_of, shared_options, swept_points
from vcsvm.dirs.models import ModelDir, check_same_space
from vcsvm.dirs.scores import CONSTANT
from vcsvm.errors import UserError
from vcsvm.io.files import read_json, write_lines
from vcsvm.io.output import Output
from vcsvm.io.reuse import PRODUCTS, Finished
from vcsvm.progress import say
from vcsvm.step import path
from vcsvm.systems import all_systems
from vcsvm.threads import in_threads


class ScoreTrials(ScoringStep):
    inputs: ClassVar = {
        "backend": "what train_subspaces.py wrote",
        "vectors": "a data dir with the vectors of the tests, and usually of the enrolment",
        "trials": "the trial list",
    }
    keys: ClassVar = {
        Sweep: ("methods", *AXES, "combined_weighting", "eval_points"),
        Svm: [name for name in rules(Svm) if name not in ("center", "length_norm")],
        Subspace: ("speaker_rank",),
    }

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        about = "such as none,nap:corank=16,vcsvm-equal:corank=16:xi=3; or `pinned`, for those of --eval-points"
        parser.add_argument("--points", metavar="LIST", help=about)
        about = "what tune_points.py wrote; its points are scored, in place of --points"
        parser.add_argument("--tuning", type=path, default="", metavar="DIR", help=about)
        super().add_arguments(parser)

    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__(arguments)
        if arguments.tuning and (file := Path(arguments.tuning, "points")).exists():
            arguments.points, arguments.tuning = file.read_text(encoding="utf-8").strip(), ""

    @cached_property
    def model(self) -> ModelDir:
        return ModelDir(Path(self.arguments.backend), "train_subspaces")

    @property
    def system(self) -> str:
        return self.model.about["system"]

    @cached_property
    def options(self) -> dict[str, Any]:
        trained = {"criterion": self.model.settings["subspace"]["--criterion"]}
        return shared_options(self.get(Svm), self.get(Sweep), self.get(Subspace)) | trained

    @cached_property
    def requested(self) -> dict[Point, bool]:
        """Each point, and whether it is in the sweep from which the best are chosen."""
        sweep, svm = self.get(Sweep), self.get(Svm)
        if self.arguments.points == "pinned":
            return dict.fromkeys(pinned_points(sweep, svm), False)
        if self.arguments.points is not None:
            return dict.fromkeys(parse_points(filter(None, self.arguments.points.split(",")), "--points", svm), True)
        info = read_json(self.model.path / "info.json")
        short = all_systems()[self.system].short and not (info["long"] or info.get("large"))
        swept = swept_points(sweep, svm, self.system, self.get(Run).max_points, short)
        return dict.fromkeys([*swept, *pinned_points(sweep, svm)], False) | dict.fromkeys(swept, True)

    def request(self) -> dict[str, Any]:
        scoring = self.texts(Subspace, Svm, Sweep)
        earlier = self.model.settings
        if self.arguments.points is not None:  # An edit of the sweep does not touch these scores.
            scoring["sweep"] = as_text(self.get(Sweep), "combined_weighting", "eval_points")
        else:
            scoring["sweep"] |= {flag(axis): show(values) for axis, values in self.get(Sweep).extra.items()}
        settings = earlier | {name: earlier.get(name, {}) | values for name, values in scoring.items()}
        inputs = [self.model.stamp["carried"], *(side.identity("vectors") for side in self.sides)]
        return {"settings": settings, "model": self.model.identity, "inputs": inputs}

    @cached_property
    def reasons(self) -> dict[Point, str | None]:
        back_end, svm = self.model.back_end, self.get(Svm)
        return {point: back_end.unsupported(point, self.options | scoring_of(point, svm)) for point in self.requested}

    def facts(self) -> dict[str, Any]:
        counts = Counter(filter(None, self.reasons.values()))
        return {"left_out": [f"{self.system}: left out {n} of the points: {reason}" for reason, n in counts.items()]}

    def check(self) -> None:
        if self.arguments.tuning:
            raise UserError(f"--tuning {self.arguments.tuning}: is not what steps/tune_points.py writes")
        for side in self.sides:
            check_same_space(side, self.model.about, self.model.path)
        needing = sorted({point.method for point in self.requested if METHODS[point.method].needs_labels})
        if needing and not self.model.about["labelled"] and not self.model.about["arguments"].get("untrained"):
            raise UserError(
                f"{self.model.path}: had no utt2spk, and speaker labels are needed for {', '.join(needing)}"
            )
        self.check_trials("vectors", self.model.path, self.model.background())
        if self.requested and not self._outputs:
            raise UserError(
                *self.facts()["left_out"], f"the sweep leaves no point that the data of {self.system} can support"
            )

    @cached_property
    def products(self) -> Output:
        inputs = {
            "subspaces": self.model.identity,
            **self.trial_inputs([side.identity("vectors") for side in self.sides]),
        }
        return Output(self.out / PRODUCTS, 1, {}, inputs, code=self.code)

    def _stamped(self, point: Point) -> dict[str, str]:
        method, scoring = METHODS[point.method], scoring_of(point, self.get(Svm))
        names = method.settings
        if scoring["score_norm"] != "none":
            names = [*names, "cohort_size", "cohort_top", "cohort_folds"]
        options = {"point": point.kernel.name} | {flag(axis): show(value) for axis, value in scoring.items()}
        if scoring.get("impostor_c") == scoring.get("c"):
            options.pop("--impostor-c", None)
        for section in self.keys:
            if keys := [name for name in names if name in rules(section)]:
                options |= stamped(self.get(section), *keys)
        return options

    def outputs(self) -> dict[Point, Output]:
        outputs = {}
        for point, reason in self.reasons.items():
            if not reason:
                outputs[point] = Output(self.out / point.name, 1, self._stamped(point), {"set": self.products.key})
                outputs[point].former_options = {"code": SHIPPED_METHODS.get(point.method, "")}
        return outputs

    def about_point(self, point: Point) -> dict[str, Any]:
        return {"swept": self.requested[point], **scoring_of(point, self.get(Svm))}

    def _make_products(self) -> None:
        with self.products.building(self.arguments.force) as folder:
            work: dict[str, Any] = {"back_end_dir": str(self.model.path), "root": self.arguments.root}
            work["sides"] = number_vectors(folder, self.trial_set, len(self.model.back_end.vectors))
            sources = (self.products.inputs[f"{side} vectors"] for side in ("enrolment", "test"))
            work |= {
                "sources": [self.model.identity + side + "".join(self.code.values()) for side in sources],
                "neighbours": self.neighbours(PRODUCTS),
            }
            if self.model.back_end.form.long:
                self.launcher.run_one(f"{self.system} {self.out.name} inner products", inner_products, folder, **work)
            else:  # Short vectors are only read and prepared.
                inner_products(folder, "", **work)

    def score(self, outputs: Mapping[Point, Output]) -> None:
        for line in self.facts()["left_out"]:
            say(line)
        if self.arguments.force or (
            self.products.staleness() and not Finished(self.arguments.reuse).supply(self.products)
        ):
            self._make_products()

        trials, large = self.trial_set.trials, self.model.back_end.form.large
        folders = {point: output.begin(self.arguments.force) for point, output in outputs.items()}
        scoring = {point: scoring_of(point, self.get(Svm)) for point in outputs}
        shared = {"back_end_dir": self.model.path, "products": self.products.path, "options": self.options}
        self.launcher.run(
            f"score {self.system} {self.out.name}", score_points, point_tasks(trials, folders, scoring, large), shared
        )

        def store(point: Point) -> None:
            scores, constant_models = collected_scores(trials, folders[point], large)
            write_lines(folders[point] / CONSTANT, constant_models)
            self.store(outputs[point], folders[point], scores)

        in_threads(store, outputs)


if __name__ == "__main__":
    ScoreTrials.main()
