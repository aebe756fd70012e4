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
        if (key, set_name) in self._eers:
            return self._eers[key, set_name]
        for results in self.experiments:
            for trial_set in results.sets:
                if trial_set.name == set_name and key in results.keys(trial_set):
                    self._eers[key, set_name] = results.bootstrap(trial_set).estimate(results.scores(key, trial_set)[0])
                    return self._eers[key, set_name]
        raise MissingError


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
        systems = self.folds[0].experiments[0].tunings
        return next((system for system in ("vectors", "neural") if system in systems), "factors")

    @cached_property
    def speakers(self) -> int:
        return sum(fold.experiments[0].sets[:2][-1].bootstrap(1).speakers for fold in self.folds)

    def on_dev(self, system: str, point: Point) -> Estimate:
        """Nothing is chosen here, so dev is as good a test as eval, and it has every point."""
        return pooled(fold.eer(Key(system, point), "dev") for fold in self.folds)

    def tuned(self, system: str, method: str, set_name: str = "eval", **but: Any) -> Estimate:
        """The pooled EER at the point that each fold's dev chose. `but` replaces some of that point's axes."""
        keys = [Key(system, fold.tuning(system, method).selected[method]._replace(**but)) for fold in self.folds]
        return pooled(fold.eer(key, set_name) for fold, key in zip(self.folds, keys, strict=True))

    def best(self, system: str) -> Estimate:
        """The pooled EER on eval, of the method and the point that each fold's dev chose."""
        points = [fold.tuning(system, "none").best for fold in self.folds]
        return pooled(fold.eer(Key(system, p), "eval") for fold, p in zip(self.folds, points, strict=True) if p)

    def grid(self, system: str, method: str) -> list[Point]:
        """The points from which all folds chose."""
        first, *others = (fold.tuning(system, method).dev.points for fold in self.folds)
        swept = (point for point, about in first.items() if about["swept"] and point.selectable)
        return [point for point in swept if point.method == method and all(point in points for points in others)]


def fold_of(run: Run) -> int:
    return int(run.experiment.prepared.get("--fold", 0))


def _title(run: Run) -> str:
    tunings, paper = run.results.tunings, read_settings([root() / "conf/paper"])
    if "vectors" in tunings:
        return "embeddings"
    if "neural" in tunings:
        return f"neural, {run.experiment.condition}"
    settings = next(iter(tunings.values())).dev.settings
    is_papers = (settings["features"], settings["map"]) == (as_text(paper.get(Features)), as_text(paper.get(Map)))
    return ", ".join(filter(None, ["papers'" if is_papers else "ours", run.experiment.condition]))


def _settings(run: Run) -> str:
    """A digest of the settings of the data and the first system, without the fold, the sweep and the corpus's path."""
    free = re.compile(r"sweep\.|report\.|librispeech\.(fold|corpus|download-dir|url)")
    kept = []
    for settings in list(run.settings.values())[:2]:
        kept.append({key: value for key, value in settings.items() if not free.match(key)})
    return digest([kept, run.results.options.resamples])


def _rank(title: str) -> tuple[int, str]:
    return next(n for n, start in enumerate(("papers'", "ours", "neural", "")) if title.startswith(start)), title


def bodies(runs: Sequence[Run]) -> list[Evidence]:
    """Group the runs into bodies of evidence.

    The folds hold all speakers of the default protocol. So if all folds are there, the run without folds is left out.
    """
    present = Counter(title for title, fold in {(_title(run), fold_of(run)) for run in runs} if fold)
    rotated = {title for title, count in present.items() if count == FOLDS}
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        if run.results.dev and (fold_of(run) or _title(run) not in rotated):
            groups.setdefault((_title(run), _settings(run) if fold_of(run) else run.name), []).append(run)
    titles = Counter(title for title, _ in groups)
    evidence = []
    for (title, _), group in sorted(groups.items(), key=lambda pair: _rank(pair[0][0])):
        group.sort(key=lambda run: (fold_of(run), -len(run.results.keys(run.results.sets[0]))))
        folds = [Fold([run.results for run in same]) for _, same in groupby(group, fold_of)]
        evidence.append(Evidence(title if titles[title] == 1 else f"{title} ({group[0].name})", folds))
    return evidence
