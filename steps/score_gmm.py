#!/usr/bin/env python3
"""Score a trial list by the GMM-UBM likelihood ratio. OUT/none/scores holds `model test score`.

Where a data dir is what extract_vectors.py made with this UBM, its statistics are used, and not computed again.
"""

import argparse
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
import numpy as np
from _gmm_jobs import adapt, score_cohort, score_tests
from _scoring import ScoringStep

from vcsvm.arrays import encode
from vcsvm.backend.points import Point
from vcsvm.backend.score_norm import Norm, neutral
from vcsvm.conf.options import as_text, stamped
from vcsvm.conf.schema import Map
from vcsvm.dirs.cohort import cohort_among
from vcsvm.dirs.models import UBM_FILE, ModelDir
from vcsvm.dirs.shared import KEYS, borrow, column_keys
from vcsvm.dirs.statistics import StatisticsOf, inherited_map
from vcsvm.errors import UserError
from vcsvm.evaluation.metrics import REJECT
from vcsvm.io import npy
from vcsvm.io.files import digest
from vcsvm.io.npy import load_bundle
from vcsvm.io.output import Output, scratch
from vcsvm.jobs.tasks import Task, shards
from vcsvm.step import path
from vcsvm.systems.gmm import Gmm

POINT = Point("none")
_OF_COHORT = "of_cohort"


class ScoreGmm(ScoringStep):
    inputs: ClassVar = {
        "ubm": "what train_ubm.py wrote",
        "feats": "a data dir with the feats.scp and vad.scp of the tests, and usually of the enrolment",
        "trials": "the trial list",
    }
    keys: ClassVar = {Gmm: ()}

    @property
    def system(self) -> str:
        return "gmm"

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--cohort", type=path, default="", metavar="DIR", help="the features of the cohort")
        super().add_arguments(parser)

    @cached_property
    def statistics(self) -> list[StatisticsOf]:
        """Of the tests, then of the enrolment if that has its own directory."""
        ubm = ModelDir(Path(self.arguments.ubm), "train_ubm")
        options = inherited_map(self.get(Map), (), *reversed(self.sides))
        # A likelihood ratio needs the true posteriors, whatever suits supervectors.
        relevance = self.get(Gmm).relevance_factor or options.relevance_factor
        return [StatisticsOf(ubm, side, Map(relevance, posterior_scale=1.0)) for side in self.sides]

    @cached_property
    def cohort(self) -> StatisticsOf | None:
        if self.get(Gmm).norm != "none" and not self.arguments.cohort:
            raise UserError("score normalisation needs --cohort; or give --score-norm=none")
        folder, tests = self.arguments.cohort, self.statistics[0]
        return StatisticsOf(tests.model, self.data_dir(folder), tests.options) if folder else None

    def request(self) -> dict[str, Any]:
        own = {"map": as_text(self.statistics[-1].options)} | self.texts(Gmm)
        cohort = {"cohort": self.cohort.identity, "cohort utt2spk": self.cohort.feats.speakers} if self.cohort else {}
        sides, ubm = [stats.identity for stats in self.statistics], self.statistics[0].model
        return {"settings": ubm.settings | own, "model": [ubm.identity, own, cohort], "cohort": cohort, "sides": sides}

    def check(self) -> None:
        cohort = self.cohort and self.cohort.feats
        people = {u: cohort.person(u) for u in cohort.table_of("feats").entries} if cohort else {}
        self.check_trials("speech", Path(self.arguments.cohort), people)

    def outputs(self) -> dict[Point, Output]:
        request = self.request()
        inputs = request["cohort"] | self.trial_inputs(request["sides"])
        return {POINT: Output(self.out / POINT.name, 1, stamped(self.get(Gmm)), inputs)}

    def about_point(self, point: Point) -> dict[str, Any]:
        return {"swept": True, "score_norm": self.get(Gmm).norm}

    def _adapt(self, folder: Path) -> tuple[list[list[str]], list[str]]:
        """Have a job adapt all models, the cohort's first. Returns the utterances of the others, and the cohort."""

        used = set(self.trial_set.sides[1][1])
        enrolled = self.statistics[-1].stored(
            self.launcher, folder, "enrolment", lambda all_: [u for u in all_ if u in used]
        )
        enrolments = [[u for u in own if u in enrolled.vectors] for own in self.trial_set.enrolments]
        parts, chosen = [enrolled.part(enrolled.vectors)], []
        if (cohort := self.cohort) and self.get(Gmm).norm != "none":
            size = self.get(Gmm).cohort_size
            stats = cohort.stored(self.launcher, folder, "cohort", lambda all_: cohort_among(cohort.feats, all_, size))
            chosen = list(stats.vectors)
            parts.append(stats.part(chosen))
        models = [(1, [utterance]) for utterance in chosen] + [(0, own) for own in enrolments]
        self.launcher.run_one(f"adapt gmm {self.out.name}", adapt, folder, statistics=parts, models=models)
        return enrolments, chosen

    def _run(self, folder: Path, name: str, job: Any, work: list[dict[str, Any]], **shared: Any) -> list[Any]:
        """The arrays that the job saves for each piece of work."""

        tasks = [Task(folder, f"{name}{n}.{own.get('cohort', 0)}", own) for n, own in enumerate(work)]
        shared |= {"ubm": self.statistics[0].model.path / UBM_FILE, "top": self.get(Gmm).top_gaussians}
        self.launcher.run(f"score gmm {self.out.name} {name}", job, tasks, shared)
        return [load_bundle(scratch(folder) / f"{task.name}.npz") for task in tasks]

    def _ratios(self, folder: Path, models: Mapping[str, list[int]], cohort: int) -> tuple[Any, Any]:
        """Of tests, each with its models: their ratios in one row, and the (cohort, tests) ones."""

        keys = column_keys(
            digest([self.request()["model"], self.statistics[0].identity, *self.code.items()]), tests := list(models)
        )
        left = borrow(self.neighbours(POINT.name), _OF_COHORT, keys, of_cohort := np.empty((cohort, len(keys))))
        frames, work, parts = self.statistics[0].frames(), [], shards(range(len(keys)), 32)
        for part in parts:
            own, size = [tests[n] for n in part], cohort * bool(left[part].any())
            work.append({"frames": frames.part(own), "models": [models[test] for test in own], "cohort": size})
        for part, bundle in zip(parts, found := self._run(folder, "tests", score_tests, work), strict=True):
            of_cohort[: len(bundle["cohort"]), part] = bundle["cohort"]
        if cohort:
            npy.save(folder, **{KEYS: keys, _OF_COHORT: of_cohort})
        return np.hstack([bundle["own"] for bundle in found]), of_cohort

    def _model_moments(self, folder: Path, norm: "Norm", cohort: list[str]) -> tuple[Any, Any]:
        """Those of the trials' models, and of the cohort's."""

        size, count, is_zt = len(cohort), len(self.trial_set.trials.models), norm.name == "zt"
        if not (norm.by_model and self.cohort):
            return neutral(count), neutral(size)
        speakers, frames = encode([self.cohort.feats.person(u) or u for u in cohort]).tolist(), self.cohort.frames()
        if is_zt and not any(speakers):
            raise UserError(f"{self.cohort.feats.path}: ZT-norm needs a cohort of several speakers")
        parts = zip(shards(cohort, 16), shards(speakers, 16), strict=True)
        work = [{"frames": frames.part(utterances), "own": own} for utterances, own in parts]
        models = 0 if is_zt else size, size + count
        found = self._run(folder, "cohort", score_cohort, work, models=models, speakers=speakers if is_zt else [])
        of_cohort = norm.of_cohort([bundle["sums"] for bundle in found]) if is_zt else neutral(size)
        return norm.of_models(np.hstack([bundle["ratios"] for bundle in found])), of_cohort

    def score(self, outputs: Mapping[Point, Output]) -> None:

        folder, trials = outputs[POINT].begin(self.arguments.force), self.trial_set.trials
        norm, (enrolments, cohort) = Norm(self.get(Gmm).norm, self.get(Gmm).cohort_top), self._adapt(folder)
        counts, scores = self.statistics[0].frames().counts, np.full(len(trials), REJECT)
        spoken = np.array([test in counts for test in trials.tests])
        usable = np.flatnonzero(np.array([bool(own) for own in enrolments])[trials.model] & spoken[trials.test])
        if len(usable):
            # Tests of the same models go together, so that a job adapts few in vain.
            np.minimum.at(first := np.full(len(spoken), len(trials.models)), trials.test[usable], trials.model[usable])
            rank = (order := np.argsort(first, kind="stable")).argsort()[trials.test]
            usable = usable[np.argsort(rank[usable], kind="stable")]
            places, starts, column = np.unique(rank[usable], return_index=True, return_inverse=True)
            tests = order[places]
            columns = np.split(trials.model[usable] + len(cohort), starts[1:])
            models = {trials.tests[test]: own.tolist() for test, own in zip(tests, columns, strict=True)}
            by_model, own = self._model_moments(folder, norm, cohort)
            ratios, of_cohort = self._ratios(folder, models, len(cohort) * norm.by_test)
            by_test = norm.of_tests(of_cohort, own) if norm.by_test else neutral(len(tests))
            scores[usable] = norm(ratios, by_model[:, trials.model[usable]], by_test[:, column])
        self.store(outputs[POINT], folder, scores)


if __name__ == "__main__":
    ScoreGmm.main()
