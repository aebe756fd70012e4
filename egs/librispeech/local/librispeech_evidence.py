"""Bodies of evidence: experiments with the same settings on different folds, whose EERs are pooled."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vcsvm.backend.points import Point
from vcsvm.comparison.runs import Run
from vcsvm.conf.options import as_text
from vcsvm.conf.schema import Features, Map
from vcsvm.errors import UserError
from vcsvm.evaluation.bootstrap import Estimate, pooled
from vcsvm.io.files import digest
from vcsvm.recipes import root
from vcsvm.report.results import Key, Results
from vcsvm.step import read_settings


class MissingError(Exception):
    """The experiments lack a system, method or set that a claim needs."""


@dataclass
class Evidence:
    name: str
    folds: list[Results]
    _eers: dict[tuple[int, Key, str], Estimate] = field(default_factory=dict)

    @property
    def short(self) -> str:
        """The system that has short vectors."""
        return "vectors" if "vectors" in self.folds[0].tunings else "factors"

    @property
    def speakers(self) -> int:
        return sum(fold.bootstrap(fold.sets[:2][-1]).speakers for fold in self.folds)

    def _of_fold(self, number: int, key: Key, set_name: str) -> Estimate:
        fold = self.folds[number]
        trial_set = next((s for s in fold.sets if s.name == set_name), None)
        if trial_set is None or key not in fold.keys(trial_set):
            raise MissingError
        if (number, key, set_name) not in self._eers:
            self._eers[number, key, set_name] = fold.bootstrap(trial_set).estimate(fold.scores(key, trial_set)[0])
        return self._eers[number, key, set_name]

    def on_dev(self, system: str, point: Point) -> Estimate:
        """Nothing is chosen here, so dev is as good a test as eval, and it has every point."""
        return pooled(self._of_fold(n, Key(system, point), "dev") for n in range(len(self.folds)))

    def tuned(self, system: str, method: str, set_name: str = "eval", **but: int) -> Estimate:
        """At the point that each fold's own dev chose, `but` for some of its axes."""
        self.grid(system, method)
        points = [fold.tunings[system].selected[method]._replace(**but) for fold in self.folds]  # type: ignore[arg-type]
        return pooled(self._of_fold(n, Key(system, point), set_name) for n, point in enumerate(points))

    def grid(self, system: str, method: str) -> list[Point]:
        """The points from which all folds chose."""
        if not all(system in fold.tunings and method in fold.tunings[system].selected for fold in self.folds):
            raise MissingError
        first, *others = (fold.tunings[system].dev.points for fold in self.folds)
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
    """A digest of all but the fold, and where the corpus lay."""
    free = ".fold", ".corpus", ".download-dir", ".url"
    return digest({s: {k: v for k, v in own.items() if not k.endswith(free)} for s, own in run.settings.items()})


def _rank(title: str) -> tuple[int, str]:
    return next(n for n, start in enumerate(("papers'", "ours", "")) if title.startswith(start)), title


def bodies(runs: Sequence[Run]) -> list[Evidence]:
    """The folds hold all speakers of the default protocol, so where there are some, they take its place."""
    rotated = {_title(run) for run in runs if fold_of(run)}
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in (run for run in runs if run.results.dev and (fold_of(run) or _title(run) not in rotated)):
        groups.setdefault((_title(run), _settings(run) if fold_of(run) else run.name), []).append(run)
    titles, found = Counter(title for title, _ in groups), []
    for (title, _), own in sorted(groups.items(), key=lambda pair: _rank(pair[0][0])):
        _check_folds(own)
        name = title if titles[title] == 1 else f"{title} ({Path(own[0].name).name})"
        found.append(Evidence(name, [run.results for run in sorted(own, key=fold_of)]))
    return found


def _check_folds(runs: Iterable[Run]) -> None:
    seen: dict[int, Run] = {}
    for run in runs:
        if (other := seen.setdefault(fold_of(run), run)) is not run:
            raise UserError(f"{other.path} and {run.path} are the same fold with the same settings; leave one out")
    if len({run.results.options.resamples for run in seen.values()}) > 1:
        raise UserError(f"{run.path}: the folds differ in --resamples of report.conf; give them the same")
