#!/usr/bin/env python3
"""Score a trial list by the GMM-UBM likelihood ratio. OUT/none/scores holds `model test score`.

Where a data dir is what extract_vectors.py made with this UBM, its statistics are used, and not computed again.
"""

import argparse
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import _environment  # noqa: F401
from _scoring import ScoringStep

from vcsvm.backend.points import Point
from vcsvm.conf.options import as_text, stamped
from vcsvm.conf.schema import Map
from vcsvm.dirs.models import ModelDir
from vcsvm.dirs.statistics import StatisticsOf, inherited_map
from vcsvm.errors import UserError
from vcsvm.io.output import Output, scratch
from vcsvm.jobs.tasks import Task, shards
from vcsvm.step import path
from vcsvm.systems.gmm import Gmm

POINT = Point("none")


def adapt(folder: Path, _: str, statistics: list[Any], models: list[tuple[int, list[str]]]) -> None:
    """Each model is some utterances in one of the `statistics`."""
    import numpy as np

    from vcsvm.dirs.frames import StoredStatistics
    from vcsvm.gmm.likelihood_ratio import map_offsets
    from vcsvm.io import npy

    opened = [StoredStatistics(**part) for part in statistics]
    offsets = np.zeros((*opened[0].gmm.means.shape, len(models)), np.float32)
    for column, (n, utterances) in enumerate(models):
        if utterances:
            offsets[:, :, column] = map_offsets(*opened[n].read(utterances), opened[0].relevance)
    npy.save(scratch(folder), offsets=offsets)


def score_tests(folder: Path, _: str, ubm: str, top: int, cohort: int, frames: Any, models: list[list[int]]) -> Any:
    """For each test, the scores of its `models`. The first `cohort` columns of the offsets are the cohort's."""
    import numpy as np

    from vcsvm.backend.score_norm import moments
    from vcsvm.dirs.frames import read_frames
    from vcsvm.gmm.likelihood_ratio import AdaptedModels
    from vcsvm.io import npy
    from vcsvm.io.dubm import read_dubm

    needed, results = np.unique(np.concatenate([np.arange(cohort), *models])), []
    adapted = AdaptedModels(read_dubm(Path(ubm)), npy.load(scratch(folder), "offsets").take(needed, axis=2))
    for (_, speech), own in zip(read_frames(**frames), models, strict=True):
        ratios = adapted.score(speech, top)
        mean, deviation = moments(ratios[None, :cohort])[:, 0] if cohort else (0, 1)
        results.append(((ratios[np.searchsorted(needed, own)] - mean) / deviation).tolist())
    return results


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
        parser.add_argument("--cohort", type=path, default="", metavar="DIR", help="the features of T-norm's cohort")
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
        if self.get(Gmm).t_norm and not self.arguments.cohort:
            raise UserError("T-norm needs --cohort; or give --t-norm=false")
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
        return {"swept": True, "score_norm": "t" if self.get(Gmm).t_norm else "none"}

    def _adapt(self, folder: Path) -> tuple[list[list[str]], int, str]:
        """Have a job adapt all models. Returns the utterances of the trials' models, the cohort's size, and the UBM."""
        from vcsvm.backend.score_norm import choose_cohort

        used = set(self.trial_set.sides[1][1])
        enrolled = self.statistics[-1].stored(
            self.launcher, folder, "enrolment", lambda all_: [u for u in all_ if u in used]
        )
        enrolments = [[u for u in own if u in enrolled.vectors] for own in self.trial_set.enrolments]
        parts, chosen = [enrolled.part(enrolled.vectors)], []
        if (cohort := self.cohort) and self.get(Gmm).t_norm:

            def choose(utterances: Iterable[str]) -> list[str]:
                names = list(utterances)
                people = [cohort.feats.person(u) or u for u in names]
                return [names[n] for n in choose_cohort(names, people, self.get(Gmm).cohort_size)]

            stats = cohort.stored(self.launcher, folder, "cohort", choose)
            chosen = list(stats.vectors)
            parts.append(stats.part(chosen))
        models = [(1, [utterance]) for utterance in chosen] + [(0, own) for own in enrolments]
        self.launcher.run_one(f"adapt gmm {self.out.name}", adapt, folder, statistics=parts, models=models)
        return enrolments, len(chosen), enrolled.ubm

    def score(self, outputs: Mapping[Point, Output]) -> None:
        import numpy as np

        from vcsvm.evaluation.metrics import REJECT

        folder, trials, frames = (
            outputs[POINT].begin(self.arguments.force),
            self.trial_set.trials,
            self.statistics[0].frames(),
        )
        enrolments, cohort, ubm = self._adapt(folder)
        usable = np.flatnonzero(np.array([bool(own) for own in enrolments])[trials.model])
        usable = usable[np.argsort(trials.test[usable], kind="stable")]
        by_test = np.split(usable, np.searchsorted(trials.test[usable], np.arange(1, len(trials.tests))))
        trials_of = {t: own for t, own in zip(trials.tests, by_test, strict=True) if t in frames.counts and len(own)}
        parts, tasks = shards(list(trials_of), 16) if trials_of else [], []
        for n, part in enumerate(parts):
            models = [(trials.model[trials_of[test]] + cohort).tolist() for test in part]
            tasks.append(Task(folder, f"tests{n}", {"frames": frames.part(part), "models": models}))
        shared, scores = (
            {"ubm": ubm, "top": self.get(Gmm).top_gaussians, "cohort": cohort},
            np.full(len(trials), REJECT),
        )
        results = self.launcher.run(f"score gmm {self.out.name}", score_tests, tasks, shared)
        for test, values in zip(trials_of, (values for part in results for values in part), strict=True):
            scores[trials_of[test]] = values
        self.store(outputs[POINT], folder, scores)


if __name__ == "__main__":
    ScoreGmm.main()
