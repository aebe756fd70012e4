"""Which figures a report has."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import count

from vcsvm.backend.methods import METHODS
from vcsvm.data.trial_set import TrialSet
from vcsvm.evaluation.metrics import Roc
from vcsvm.io import npy
from vcsvm.report import sweeps
from vcsvm.report.det import Curve, det_figure
from vcsvm.report.formats import AXIS_NAMES, MAX_CONDITIONS
from vcsvm.report.page import Plot
from vcsvm.report.panels import BANDS
from vcsvm.report.results import Results

_AXES = "xi", "corank", "gamma", "c", "impostor_c"


def _det_plots(results: Results, trial_set: TrialSet, tag: str, in_full: bool) -> Iterator[Plot]:
    name, best = trial_set.name, results.best(trial_set)
    det = partial(det_figure, costs=results.costs, limits=results.options.det_limits)
    if len(best) > 1:
        curves = [Curve(f"{row.key.system} {row.label}", row.roc) for row in best]
        yield Plot(f"det_{name}", f"DET on {name}: each system's best method on dev.", det(curves, name + tag))
    for system in results.tunings if in_full or len(best) == 1 else ():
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


def _sweep_plots(results: Results, system: str, tag: str) -> Iterator[Plot]:
    tuning = results.tunings[system]
    eers, selected = {point: roc.eer() for point, roc in tuning.rocs.items()}, tuning.selected
    title = f"{system}, {tuning.dev.name}, {tuning.sweep.select_condition} trials{tag}"
    figures = sweeps.SweepFigures(eers, tuning.eer, selected, title)
    for axis in _AXES:
        figure = figures.against_xi() if axis == "xi" else figures.against(axis)
        yield Plot(f"{axis}_{system}", f"{system}: EER against {AXIS_NAMES.get(axis, axis)}. {BANDS}", figure)
    for number, method in enumerate(name for name in selected if {"xi", "gamma"} <= set(METHODS[name].axes)):
        name = f"xi_gamma_{system}" + f"_{method}" * bool(number)
        yield Plot(name, f"{system}: {method} over ξ and γ.", sweeps.heat_map_figure(eers, selected[method], title))
    figure = sweeps.spectrum_figure(npy.load(tuning.dev.arguments["backend"], "eigenvalues"), system + tag)
    yield Plot(f"spectrum_{system}", f"{system}: eigenvalues of the nuisance scatter.", figure)


def title_tag(description: str) -> str:
    """A figure travels without its report, so its title says what the `description` calls simulated."""
    simulated = re.search(r"simulated \w+", description.lower())
    return f" ({simulated[0]})" if simulated else ""


def leading(results: Results, names: Collection[str]) -> list[str]:
    """Of these figures, those that open the report: the best system's DET curve, and its sweep."""
    systems, shown = [key.system for key in results.winners] or list(results.tunings), results.sets[:2][-1:]
    dets = [f"det_{prefix}{s.name}" for s in shown for prefix in ("", *(f"{system}_" for system in systems))]
    curves = [f"{axis}_{system}" for system in systems for axis in _AXES]
    return [name for wanted in (dets, curves) for name in [own for own in wanted if own in names][:1]]


def plots(results: Results, description: str) -> Iterator[Plot]:
    tag = title_tag(description)
    for number, trial_set in enumerate(results.sets):
        yield from _det_plots(results, trial_set, tag, in_full=number < 2)
    for system, tuning in results.tunings.items():
        if results.dev and "backend" in tuning.dev.arguments:
            yield from _sweep_plots(results, system, tag)
