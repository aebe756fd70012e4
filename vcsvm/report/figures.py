"""Which figures a report has."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from vcsvm.backend.methods import METHODS
from vcsvm.data.trial_set import TrialSet
from vcsvm.evaluation.metrics import Roc
from vcsvm.io import npy
from vcsvm.report import sweeps
from vcsvm.report.det import Curve, det_figure
from vcsvm.report.formats import AXIS_NAMES, MAX_CONDITIONS, PLOTTED_AXES, title_tag
from vcsvm.report.panels import BANDS
from vcsvm.report.results import Results
from vcsvm.report.saving import Plot


def _det_plots(results: Results, trial_set: TrialSet, tag: str, in_full: bool) -> Iterator[Plot]:
    name, best = trial_set.name, results.best(trial_set)
    det = partial(partial, det_figure, costs=results.costs, limits=results.options.det_limits)
    if len(best) > 1:
        curves = [Curve(f"{row.key.system} {row.label}", row.roc) for row in best]
        yield Plot(f"det_{name}", f"DET on {name}: each system's best method on dev.", det(curves, name + tag))
    systems = list(results.tunings) if in_full or len(best) == 1 else []
    for system in systems:
        rows = [row for row in results.on(trial_set) if row.key.system == system]
        # A tuned method looks as in the sweep's figures, and the pinned points take the looks that are left.
        tuned = {row.key: METHODS[row.key.point.method].style for row in rows if row.selected}
        spare = (style for style in count() if style not in tuned.values())
        curves = [Curve(row.label, row.roc, tuned[row.key] if row.selected else next(spare)) for row in rows]
        if len(curves) > 1 or (curves and len(best) < 2):
            figure = det(curves, f"{system}, {name}{tag}")
            yield Plot(f"det_{system}_{name}", f"DET of {system} on {name}, at the tuned and pinned points.", figure)
    target = trial_set.trials.target
    masks = {c: mask for c, mask in trial_set.conditions.items() if target[mask].any() and not target[mask].all()}
    if len(masks) > 1 and best and in_full:
        row = next(row for row in best if row.key == results.winners[0])
        curves = [Curve(c, Roc.of(row.scores[mask], target[mask])) for c, mask in list(masks.items())[:MAX_CONDITIONS]]
        figure = det(curves, f"{row.key.system} {row.label}, {name}{tag}")
        yield Plot(f"det_{name}_conditions", f"DET on {name} by condition, for the best system on dev.", figure)


def det_plots(results: Results, _: str) -> Iterator[Plot]:
    for number, trial_set in enumerate(results.sets):
        yield from _det_plots(results, trial_set, title_tag(results.description), in_full=number < 2)


def _title(results: Results, system: str) -> str:
    tuning = results.tunings[system]
    return f"{system}, {tuning.dev.name}, {tuning.sweep.select_condition} trials{title_tag(results.description)}"


def curve_plots(results: Results, system: str) -> Iterator[Plot]:
    tuning = results.tunings[system]
    figures = sweeps.SweepFigures(tuning.dev.points, tuning.eer, tuning.selected, _title(results, system))
    for axis in (*PLOTTED_AXES, *results.extra_axes):
        draw = figures.against_xi() if axis == "xi" else figures.against(axis)
        yield Plot(f"{axis}_{system}", f"{system}: EER against {AXIS_NAMES.get(axis, axis)}. {BANDS}", draw)


def map_plots(results: Results, system: str) -> Iterator[Plot]:
    tuning = results.tunings[system]
    for number, method in enumerate(name for name in tuning.selected if {"xi", "gamma"} <= set(METHODS[name].axes)):
        eers = {point: metrics["eer"] for point, metrics in tuning.metrics.items() if point.method == method}
        draw = partial(sweeps.heat_map_figure, eers, tuning.selected[method], _title(results, system))
        name = f"xi_gamma_{system}_{method}" if number else f"xi_gamma_{system}"
        yield Plot(name, f"{system}: {method} over ξ and γ.", draw)
    eigenvalues = np.array(npy.load(tuning.dev.arguments["backend"], "eigenvalues"))
    if len(eigenvalues) > 1:
        draw = partial(sweeps.spectrum_figure, eigenvalues, system + title_tag(results.description))
        yield Plot(f"spectrum_{system}", f"{system}: eigenvalues of the nuisance scatter.", draw)
