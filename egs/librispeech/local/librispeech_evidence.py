"""Bodies of evidence: experiments with the same settings on different folds, whose EERs are pooled."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

from librispeech_protocol import FOLDS

from vcsvm.backend.points import Point
from vcsvm.comparison.runs import Run
from vcsvm.conf.options import as_text
from vcsvm.conf.schema import Features, Map
from vcsvm.evaluation.bootstrap import Estimate, pooled
from vcsvm.io.files import digest
from vcsvm.recipes import root
from vcsvm.report.results import Key, Results
from vcsvm.report.tuning import Tuning
from vcsvm.step import read_settings


class MissingError(Exception):
    """The experiments lack a system, method or set that a claim needs."""


@dataclass
class Fold:
    experiments: list[Results]  # A measure comes from the first that has what it needs.
    _eers: dict[tuple[Key, str], Estimate] = field(default_factory=dict)

    def tuning(self, system: str, method: str) -> Tuning:
        for results in self.experiments:
            if system in results.tunings and method in results.tunings[system].selected:
                return results.tunings[system]
        raise MissingError

    def eer(self, key: Key, set_name: str) -> Estimate:
        for results, trial_set in ((own, s) for own in self.experiments for s in own.sets):
            if trial_set.name == set_name and key in results.keys(trial_set) and (key, set_name) not in self._eers:
                self._eers[key, set_name] = results.bootstrap(trial_set).estimate(results.scores(key, trial_set)[0])
        if (key, set_name) not in self._eers:
            raise MissingError
        return self._eers[key, set_name]


@dataclass
class Evidence:
    name: str
    folds: list[Fold]

    @property
    def description(self) -> str:
        return re.sub(r" Fold \d+ of \d+\.", "", self.folds[0].experiments[0].description)

    @property
    def short(self) -> str:
        """The system that has short vectors."""
        return "vectors" if "vectors" in self.folds[0].experiments[0].tunings else "factors"

    @cached_property
    def speakers(self) -> int:
        return sum(fold.experiments[0].sets[:2][-1].bootstrap(1).speakers for fold in self.folds)

    def on_dev(self, system: str, point: Point) -> Estimate:
        """Nothing is chosen here, so dev is as good a test as eval, and it has every point."""
        return pooled(fold.eer(Key(system, point), "dev") for fold in self.folds)

    def tuned(self, system: str, method: str, set_name: str = "eval", **but: Any) -> Estimate:
        """At the point that each fold's own dev chose, `but` for some of its axes."""
        keys = [Key(system, fold.tuning(system, method).selected[method]._replace(**but)) for fold in self.folds]
        return pooled(fold.eer(key, set_name) for fold, key in zip(self.folds, keys, strict=True))

    def grid(self, system: str, method: str) -> list[Point]:
        """The points from which all folds chose."""
        first, *others = (fold.tuning(system, method).dev.points for fold in self.folds)
        swept = (point for point, about in first.items() if about["swept"] and point.selectable)
        return [point for point in swept if point.method == method and all(point in own for own in others)]


def fold_of(run: Run) -> int:
    return int(run.experiment.prepared.get("--fold", 0))


def _title(run: Run) -> str:
    tunings, paper = run.results.tunings, read_settings([root() / "conf/paper"])
    if "vectors" in tunings:
        return "embeddings"
    own = next(iter(tunings.values())).dev.settings
    is_papers = (own["features"], own["map"]) == (as_text(paper.get(Features)), as_text(paper.get(Map)))
    return ", ".join(filter(None, ["papers'" if is_papers else "ours", run.experiment.condition]))


def _settings(run: Run) -> str:
    """A digest of the data's and the first system's, but for the fold, the sweep and where the corpus lay."""
    free = re.compile(r"sweep\.|report\.|librispeech\.(fold|corpus|download-dir|url)")
    kept = [{key: v for key, v in own.items() if not free.match(key)} for own in [*run.settings.values()][:2]]
    return digest([kept, run.results.options.resamples])


def _rank(title: str) -> tuple[int, str]:
    return next(n for n, start in enumerate(("papers'", "ours", "")) if title.startswith(start)), title


def bodies(runs: Sequence[Run]) -> list[Evidence]:
    """The folds hold all speakers of the default protocol, so where all are there, they take its place."""
    present = Counter(title for title, fold in {(_title(run), fold_of(run)) for run in runs} if fold)
    rotated = {title for title, count in present.items() if count == FOLDS}
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in (run for run in runs if run.results.dev and (fold_of(run) or _title(run) not in rotated)):
        groups.setdefault((_title(run), _settings(run) if fold_of(run) else run.name), []).append(run)
    titles, found = Counter(title for title, _ in groups), []
    for (title, _), own in sorted(groups.items(), key=lambda pair: _rank(pair[0][0])):
        own.sort(key=lambda run: (fold_of(run), -len(run.results.keys(run.results.sets[0]))))
        folds = [Fold([run.results for run in same]) for _, same in groupby(own, fold_of)]
        found.append(Evidence(title if titles[title] == 1 else f"{title} ({own[0].name})", folds))
    return found
