"""Which points dev chooses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from vcsvm.arrays import Array
from vcsvm.backend.axes import ALL
from vcsvm.backend.points import Point
from vcsvm.conf.options import from_text
from vcsvm.conf.schema import Report, Svm, Sweep
from vcsvm.conf.sweep import pinned_points
from vcsvm.dirs.scores import ScoreDir
from vcsvm.evaluation.bootstrap import Estimate
from vcsvm.evaluation.metrics import Costs, Roc
from vcsvm.report.memo import Memo, fingerprint

_BAR_DRAWS = 200  # A sweep has hundreds of points, and a bar in a figure needs no more.


def costs_of(options: Report) -> Costs:
    return Costs(options.p_target, options.c_miss, options.c_fa)


@dataclass
class Tuning:
    """The sweep of one system."""

    dev: ScoreDir
    sweep: Sweep
    report: Report
    tunes: bool = True  # If not, `dev` is any set, and all its points count as pinned.
    memo: Memo = field(default_factory=Memo)

    @cached_property
    def _mask(self) -> Array:
        """The trials that choose among the points."""
        return self.dev.trial_set.selection_mask(self.sweep.select_condition)

    @cached_property
    def _scores(self) -> dict[Point, str]:
        """A digest of each point's scores on those trials, with their labels."""
        trials = fingerprint(self._mask, self.dev.trial_set.trials.target)
        return {point: fingerprint(trials, self.dev.fingerprint(point)) for point in self.dev.points}

    def _metrics(self, point: Point) -> dict[str, float]:
        roc = Roc.of(self.dev.scores(point)[self._mask], self.dev.trial_set.trials.target[self._mask])
        return {"eer": roc.eer(), "min_dcf": roc.min_dcf(costs_of(self.report))}

    @cached_property
    def metrics(self) -> dict[Point, dict[str, float]]:
        costs = costs_of(self.report)
        return {p: self.memo(partial(self._metrics, p), "metrics", scores, costs) for p, scores in self._scores.items()}

    @cached_property
    def eer(self) -> Callable[[Point], Estimate]:
        """A point's EER on those trials, with the draws for its bar in a figure."""
        bootstrap = self.dev.trial_set.bootstrap(min(self.report.resamples, _BAR_DRAWS), self._mask)

        def eer(point: Point) -> Estimate:
            draw = lambda: bootstrap.eers(self.dev.scores(point)[self._mask])  # noqa: E731
            draws = self.memo.numbers(draw, bootstrap.identity, self._scores[point])
            return Estimate(self.metrics[point]["eer"], draws)

        return cache(eer)

    def _rank(self, point: Point) -> tuple[float, ...]:
        return round(self.metrics[point][self.sweep.select_metric], 9), *point.simplicity

    @cached_property
    def selected(self) -> dict[str, Point]:
        """Each method's best point."""

        candidates = [
            point for point, about in self.dev.points.items() if self.tunes and about["swept"] and point.selectable
        ]
        methods = dict.fromkeys(point.method for point in candidates)
        return {method: min((p for p in candidates if p.method == method), key=self._rank) for method in methods}

    @property
    def best(self) -> Point | None:
        """The best of those points, or of several the first of the sweep. None if nothing was swept."""
        return min(self.selected.values(), key=lambda point: self._rank(point)[0], default=None)

    def on_edge(self, method: str) -> list[str]:
        """The axes on which the best point has the grid's first or last value, though one could go beyond it."""
        best = self.selected[method]
        axes = []
        points = [p for p, about in self.dev.points.items() if p.method == method and about["swept"] and p.selectable]
        for axis, value in best.coordinates.items():
            if axis == "score_norm":
                continue
            values = {point.coordinates.get(axis, 0) for point in points}
            if axis == "lda":  # No LDA keeps the most.
                values = {size or ALL for size in values}
            is_hard = axis == "impostor_c" and value >= self.dev.points[best]["c"]
            if (
                len(values) > 1
                and value in (min(values), max(values))
                and value not in (0, ALL, math.inf)
                and not is_hard
            ):
                axes.append(axis)
        return axes

    @property
    def for_eval(self) -> list[Point]:
        svm = from_text(Svm, self.dev.settings.get("svm", {}))
        pinned = [point for point in pinned_points(self.sweep, svm) if point in self.dev.points]
        return list(dict.fromkeys([*self.selected.values(), *pinned] if self.tunes else self.dev.points))
