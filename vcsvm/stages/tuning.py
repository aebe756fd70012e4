"""Which points the data supports, and which of them dev chooses."""

from functools import cached_property

from vcsvm.backend.compensation import unsupported
from vcsvm.backend.methods import Point
from vcsvm.conf.schema import Report, Subspace, Sweep
from vcsvm.errors import UserError
from vcsvm.evaluation.metrics import Costs, Roc
from vcsvm.recipe.experiment import Experiment
from vcsvm.recipe.plan import Plan
from vcsvm.recipe.points import pinned_points, requested_points, selection_mask, swept_points
from vcsvm.stages.background import Background
from vcsvm.stages.score_files import load_scores


def costs_of(experiment: Experiment) -> Costs:
    options = experiment.settings.get(Report)
    return Costs(options.p_target, options.c_miss, options.c_fa)


class Tuning:
    """The sweep of one system."""

    def __init__(self, experiment: Experiment, plan: Plan, system: str) -> None:
        self.experiment, self.plan, self.system = experiment, plan, system
        reasons = self._reasons(requested_points(experiment, system))
        self.points = [point for point, reason in reasons.items() if not reason]
        self.left_out = [
            f"{system}: left out {sum(r == reason for r in reasons.values())} of the points: {reason}"
            for reason in dict.fromkeys(filter(None, reasons.values()))
        ]
        if not self.points:
            raise UserError(*self.left_out, f"sweep.conf leaves no point that the data of {system} can support")

    def _reasons(self, points: list[Point]) -> dict[Point, str | None]:
        if self.system == "gmm":
            return dict.fromkeys(points)
        background = Background(self.plan.background(self.system).require())
        found, dimension = background.subspaces, background.info["dimension"]
        speaker_rank = self.plan.get(Subspace, self.system).speaker_rank
        too_long = "plda needs short vectors, and these have more dimensions than there are utterances"
        return {
            point: too_long
            if point.scorer == "plda" and background.info["long"]
            else unsupported(point, found, dimension, speaker_rank)
            for point in points
        }

    @cached_property
    def selected(self) -> dict[str, Point]:
        """Each method's best point on dev."""
        dev, mask = self.experiment.roles.dev, selection_mask(self.experiment, self.system)
        by_eer, costs = self.plan.get(Sweep, self.system).select_metric == "eer", costs_of(self.experiment)

        def rank(point: Point) -> tuple[float, ...]:
            roc = Roc.of(load_scores(self.plan.scores(self.system, dev, point))[mask], dev.trials.target[mask])
            return round(roc.eer() if by_eer else roc.min_dcf(costs), 9), *point.simplicity

        candidates = [p for p in swept_points(self.experiment, self.system) if p in self.points and p.selectable]
        methods = dict.fromkeys(point.method for point in candidates)
        return {method: min((p for p in candidates if p.method == method), key=rank) for method in methods}

    @property
    def for_eval(self) -> list[Point]:
        pinned = [point for point in pinned_points(self.experiment, self.system) if point in self.points]
        return list(dict.fromkeys([*self.selected.values(), *pinned]))
