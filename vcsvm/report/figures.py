"""Which figures a report has."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from vcsvm.backend.methods import METHODS
from vcsvm.data.trial_set import TrialSet
from vcsvm.evaluation.metrics import Roc
from vcsvm.io import npy
from vcsvm.report import sweeps
from vcsvm.report.det import det_figure
from vcsvm.report.formats import AXIS_NAMES, MAX_CONDITIONS
from vcsvm.report.results import ResultRow, Results


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure | None


def _roc(row: ResultRow) -> Roc:
    return Roc.of(row.scores, row.trial_set.trials.target)


def _det_plots(results: Results, trial_set: TrialSet, tag: str, in_full: bool) -> Iterator[Plot]:
    name, best = trial_set.name, results.best(trial_set)
    if len(best) > 1:
        curves = [(f"{row.key.system} {row.label}", _roc(row)) for row in best]
        yield Plot(f"det_{name}", f"DET on {name}: each system's best method on dev.", det_figure(curves, name + tag))
    for system in results.tunings if in_full or len(best) == 1 else ():
        curves = [(row.label, _roc(row)) for row in results.on(trial_set) if row.key.system == system]
        if len(curves) > 1 or (curves and len(best) < 2):
            figure = det_figure(curves, f"{system}, {name}{tag}")
            yield Plot(f"det_{system}_{name}", f"DET of {system} on {name}, at the tuned and pinned points.", figure)
    target = trial_set.trials.target
    masks = {c: mask for c, mask in trial_set.conditions.items() if target[mask].any() and not target[mask].all()}
    if len(masks) > 1 and best and in_full:
        dev_eers = {row.key: row.figures["eer"] for row in results.on(results.sets[0])}
        row = min(best, key=lambda row: dev_eers[row.key])
        curves = [(c, Roc.of(row.scores[mask], target[mask])) for c, mask in list(masks.items())[:MAX_CONDITIONS]]
        figure = det_figure(curves, f"{row.key.system} {row.label}, {name}{tag}")
        yield Plot(f"det_{name}_conditions", f"DET on {name} by condition, for the best system on dev.", figure)


def _sweep_plots(results: Results, system: str, tag: str) -> Iterator[Plot]:
    tuning = results.tunings[system]
    eers, selected = {point: roc.eer() for point, roc in tuning.rocs.items()}, tuning.selected
    title = f"{system}, {tuning.dev.name}, {tuning.sweep.select_condition} trials{tag}"
    yield Plot(f"xi_{system}", f"{system}: EER against ξ.", sweeps.xi_figure(eers, selected, title))
    for axis in ("corank", "gamma", "c", "impostor_c"):
        caption = f"{system}: EER against {AXIS_NAMES.get(axis, axis)}."
        yield Plot(f"{axis}_{system}", caption, sweeps.axis_figure(axis, eers, selected, title))
    for number, method in enumerate(name for name in selected if {"xi", "gamma"} <= set(METHODS[name].axes)):
        name = f"xi_gamma_{system}" + f"_{method}" * bool(number)
        yield Plot(name, f"{system}: {method} over ξ and γ.", sweeps.heat_map_figure(eers, selected[method], title))
    figure = sweeps.spectrum_figure(npy.load(tuning.dev.arguments["backend"], "eigenvalues"), system + tag)
    yield Plot(f"spectrum_{system}", f"{system}: eigenvalues of the nuisance scatter.", figure)


def plots(results: Results, description: str) -> Iterator[Plot]:
    """A figure travels without its report, so its title says what the `description` calls simulated."""
    simulated = re.search(r"simulated \w+", description.lower())
    tag = f" ({simulated[0]})" if simulated else ""
    for number, trial_set in enumerate(results.sets):
        yield from _det_plots(results, trial_set, tag, in_full=number < 2)
    for system, tuning in results.tunings.items():
        if results.dev and "backend" in tuning.dev.arguments:
            yield from _sweep_plots(results, system, tag)
