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
from _gmm_jobs import TrialsByTest, adapt, score_cohort, score_tests, trials_by_test
from _scoring import ScoringStep

from vcsvm.arrays import Array, encode
from vcsvm.backend.points import Point
from vcsvm.backend.score_norm import Norm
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
        """The statistics of the tests, and then those of the enrolment if that has its own directory."""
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
        settings = {"map": as_text(self.statistics[-1].options)} | self.texts(Gmm)
        cohort = {"cohort": self.cohort.identity, "cohort utt2spk": self.cohort.feats.speakers} if self.cohort else {}
        sides = [stats.identity for stats in self.statistics]
        ubm = self.statistics[0].model
        return {
            "settings": ubm.settings | settings,
            "model": [ubm.identity, settings, cohort],
            "cohort": cohort,
            "sides": sides,
        }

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
            self.launcher, folder, "enrolment", lambda spoken: [u for u in spoken if u in used]
        )
        enrolments = [[u for u in utterances if u in enrolled.vectors] for utterances in self.trial_set.enrolments]
        parts = [enrolled.part(enrolled.vectors)]
        chosen = []
        if (cohort := self.cohort) and self.get(Gmm).norm != "none":
            size = self.get(Gmm).cohort_size
            stats = cohort.stored(
                self.launcher, folder, "cohort", lambda spoken: cohort_among(cohort.feats, spoken, size)
            )
            chosen = list(stats.vectors)
            parts.append(stats.part(chosen))
        models = [(1, [utterance]) for utterance in chosen] + [(0, utterances) for utterances in enrolments]
        self.launcher.run_one(f"adapt gmm {self.out.name}", adapt, folder, statistics=parts, models=models)
        return enrolments, chosen

    def _run(self, folder: Path, name: str, job: Any, work: list[dict[str, Any]], **shared: Any) -> list[Any]:
        """The arrays that the job saves for each piece of work."""
        tasks = [Task(folder, f"{name}{n}.{piece.get('cohort', 0)}", piece) for n, piece in enumerate(work)]
        shared |= {"ubm": self.statistics[0].model.path / UBM_FILE, "top": self.get(Gmm).top_gaussians}
        self.launcher.run(f"score gmm {self.out.name} {name}", job, tasks, shared)
        return [load_bundle(scratch(folder) / f"{task.name}.npz") for task in tasks]

    def _ratios(self, folder: Path, models_of: Mapping[str, list[int]], cohort: int) -> tuple[Array, Array]:
        """The LLRs of the trials, test by test, and those of `cohort` cohort models as (cohort, tests)."""
        tests = list(models_of)
        keys = column_keys(digest([self.request()["model"], self.statistics[0].identity, *self.code.items()]), tests)
        of_cohort = np.empty((cohort, len(tests)))
        is_missing = borrow(self.neighbours(POINT.name), _OF_COHORT, keys, of_cohort)

        frames = self.statistics[0].frames()
        parts = shards(range(len(tests)), 32)
        work = []
        for part in parts:
            names = [tests[n] for n in part]
            models = [models_of[test] for test in names]
            work.append(
                {"frames": frames.part(names), "models": models, "cohort": cohort if is_missing[part].any() else 0}
            )
        bundles = self._run(folder, "tests", score_tests, work)
        for part, bundle in zip(parts, bundles, strict=True):
            of_cohort[: len(bundle["cohort"]), part] = bundle["cohort"]
        if cohort:
            npy.save(folder, **{KEYS: keys, _OF_COHORT: of_cohort})
        return np.hstack([bundle["trials"] for bundle in bundles]), of_cohort

    def _on_cohort(self, folder: Path, cohort: list[str], with_cohort_models: bool) -> list[Any]:
        """What `score_cohort` saves for each part of the cohort."""
        assert self.cohort
        speakers = encode([self.cohort.feats.person(u) or u for u in cohort]).tolist()
        frames = self.cohort.frames()
        if with_cohort_models and not any(speakers):
            raise UserError(f"{self.cohort.feats.path}: ZT-norm needs a cohort of several speakers")
        parts = zip(shards(cohort, 16), shards(speakers, 16), strict=True)
        work = [{"frames": frames.part(utterances), "tested": tested} for utterances, tested in parts]
        last = len(cohort) + len(self.trial_set.trials.models)
        if with_cohort_models:
            return self._run(folder, "cohort", score_cohort, work, models=(0, last), speakers=speakers)
        return self._run(folder, "cohort", score_cohort, work, models=(len(cohort), last), speakers=[])

    def _normalised_ratios(self, folder: Path, by_test: TrialsByTest, cohort: list[str]) -> Array:
        """The normalised LLRs of the trials, in the order of `by_test`."""
        trials, norm = self.trial_set.trials, Norm(self.get(Gmm).norm, self.get(Gmm).cohort_top)
        bundles = self._on_cohort(folder, cohort, norm.name == "zt") if norm.by_model else []
        model_moments = norm.of_models(len(trials.models), lambda: np.hstack([bundle["ratios"] for bundle in bundles]))
        cohort_moments = norm.of_cohort(len(cohort), lambda: [bundle["sums"] for bundle in bundles])

        models_of = {test: (models + len(cohort)).tolist() for test, models in by_test.models_of.items()}
        ratios, of_cohort = self._ratios(folder, models_of, len(cohort) if norm.by_test else 0)
        test_moments = norm.of_tests(len(models_of), lambda: (of_cohort, cohort_moments))
        return norm(ratios, model_moments[:, trials.model[by_test.trials]], test_moments[:, by_test.columns])

    def score(self, outputs: Mapping[Point, Output]) -> None:
        folder, trials = outputs[POINT].begin(self.arguments.force), self.trial_set.trials
        enrolments, cohort = self._adapt(folder)
        speech_frames = self.statistics[0].frames().counts
        model_has_speech = np.array([bool(utterances) for utterances in enrolments])
        test_has_speech = np.array([test in speech_frames for test in trials.tests])
        usable = np.flatnonzero(model_has_speech[trials.model] & test_has_speech[trials.test])

        scores = np.full(len(trials), REJECT)
        if len(usable):
            by_test = trials_by_test(trials, usable)
            scores[by_test.trials] = self._normalised_ratios(folder, by_test, cohort)
        self.store(outputs[POINT], folder, scores)


if __name__ == "__main__":
    ScoreGmm.main()
