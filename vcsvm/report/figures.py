"""Which figures a report has."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from vcsvm.backend.methods import METHODS
from vcsvm.data.trial_set import TrialSet
from vcsvm.evaluation.calibration_curves import CalibrationCurves
from vcsvm.evaluation.metrics import Roc
from vcsvm.io import npy
from vcsvm.io.files import digest, signature
from vcsvm.report import karam, sweeps
from vcsvm.report.calibration_figures import bayes_error_figure, tippett_figure
from vcsvm.report.det import Curve, det_figure
from vcsvm.report.error_figures import SHOWN_SECONDS, Shown, rates_figure, spectrogram_figure
from vcsvm.report.errors import Errors, main_row
from vcsvm.report.formats import AXIS_NAMES, MAX_CONDITIONS, OPENING_DET, PLOTTED_AXES, title_tag
from vcsvm.report.panels import BARS
from vcsvm.report.results import FUSION, ResultRow, Results
from vcsvm.report.saving import Plot

# The curves of the opening DET. Each is the first of these methods that the sweep has, with its name in the legend.
_OPENING = (
    {"none": "baseline, no compensation"},
    {"nap": "NAP"},
    {"vcsvm-weighted": "VCSVM", "vcsvm-equal": "VCSVM, equal weights", "vcsvm-combined": "VCSVM with γ"},
)
_FOR_A_NETWORK = {"cosine": "baseline, the plain cosine"}
_STYLE_OF_BEST = 5  # No method of the other curves has it.
_SPECTROGRAMS = 3  # Trials of each kind.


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


def _opening_system(results: Results, best: ResultRow) -> str:
    """The best system that has NAP. If none has, it is that of the best row, or the first part of the fusion."""
    for key in results.winners:
        if results.find(best.trial_set, key.system, "nap"):
            return key.system
    return results.parts[0].system if best.key.system == FUSION else best.key.system


def _opening_rows(results: Results, trial_set: TrialSet, system: str) -> Iterator[tuple[str, ResultRow]]:
    """The baseline, NAP and VCSVM of a system, as far as it has them, each with its name in the legend."""
    for methods in (_FOR_A_NETWORK, *_OPENING[1:]) if system == "neural" else _OPENING:
        for method, name in methods.items():
            if row := results.find(trial_set, system, method):
                yield name, row
                break


def _opening_det(results: Results) -> Iterator[Plot]:
    """The baseline, NAP and VCSVM of the best system that has them, and the best row of all."""
    best = main_row(results)
    if best is None or not results.dev:
        return
    trial_set, system = best.trial_set, _opening_system(results, best)
    curves, shown = [], []
    for name, row in _opening_rows(results, trial_set, system):
        label = f"{system}: {name}"
        if row.key.setting:
            label += f" ({row.key.setting})"
        if row is best:
            label += ", the best on dev"
        curves.append(Curve(label, row.roc, METHODS[row.key.point.method].style))
        shown.append(row)
    if best not in shown:
        name = "the fusion" if best.key.system == FUSION else f"{best.key.system} {best.label}"
        curves.append(Curve(f"the best on dev: {name}", best.roc, _STYLE_OF_BEST))
    title = trial_set.name + title_tag(results.description)
    caption = f"The trade-off between the two kinds of error on {trial_set.name}. Lower left is better."
    yield Plot(OPENING_DET, caption, partial(det_figure, curves, title, results.costs, results.options.det_limits))


def det_plots(results: Results, _: str) -> Iterator[Plot]:
    yield from _opening_det(results)
    yield from karam.det_plots(results)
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
        yield Plot(f"{axis}_{system}", f"{system}: EER against {AXIS_NAMES.get(axis, axis)}. {BARS}", draw)


def map_plots(results: Results, system: str) -> Iterator[Plot]:
    yield from karam.xi_plots(results, system)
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


def _spectrograms(errors: Errors, title: str) -> Iterator[Plot]:
    trials = []
    for trial in errors.examples(_SPECTROGRAMS):
        sides = []
        for side, heard in zip(("enrolment", "test"), errors.heard, strict=True):
            utterance = trial[side]
            if heard and heard.identity and (cut := heard.cut(utterance)):
                name = f"{trial['error']}: enrolment {utterance}" if side == "enrolment" else f"test {utterance}"
                source = digest([heard.identity, signature(heard.file(utterance))])
                sides.append(Shown(name, cut, heard.audio.root, heard.reading, heard.speech(utterance), source))
        if len(sides) == 2:
            trials.append(sides)
    if trials:
        caption = (
            f"The worst trials of {errors.trial_set.name}, one in each row: the first {SHOWN_SECONDS} s of the test, "
            "and of the first utterance of the enrolment. "
            "The bars below mark what was taken for speech."
        )
        yield Plot(f"spectrograms_{errors.trial_set.name}", caption, partial(spectrogram_figure, trials, title))


def _calibration_plots(row: ResultRow, tag: str) -> Iterator[Plot]:
    results, name = row.results, row.trial_set.name

    def work() -> CalibrationCurves:
        assert row.llrs is not None
        return CalibrationCurves.of(row.llrs, row.trial_set.trials.target)

    stored = results.memo(work, "calibration curves", results.sources(row.key, row.trial_set))
    curves = {f"{row.key.system} {row.label}": CalibrationCurves(*stored)}
    caption = (
        f"Tippett plot of the LLRs on {name}. The solid curve left of 0 and the dashed curve right of 0 are the trials "
        "whose evidence misleads."
    )
    yield Plot(f"tippett_{name}", caption, partial(tippett_figure, curves, name + tag))
    caption = (
        f"The cost of deciding by the LLRs on {name}, for any prior. The gap between the two curves is what the "
        "calibration loses. Above 1, it is better to ignore the recordings."
    )
    yield Plot(f"bayes_error_{name}", caption, partial(bayes_error_figure, curves, name + tag, results.costs))


def error_plots(results: Results, _: str) -> Iterator[Plot]:
    """Those of the best row, on the first eval set, or else on dev."""
    tag = title_tag(results.description)
    row = main_row(results)
    if row is None:
        return
    errors, name = Errors(row), row.trial_set.name
    title = f"{row.key.system} {row.label}, {name}{tag}"
    if (rates := errors.by_length_and_noise()) and rates[0]:
        caption = (
            f"Error rates on {name} at the threshold of its EER, with the trials in up to five groups of equal "
            "size. Length and SNR are estimated from the loud and the quiet parts of each test."
        )
        yield Plot(f"errors_{name}", caption, partial(rates_figure, rates[0], rates[1], title))
    yield from _spectrograms(errors, title)
    if results.dev:
        yield from _calibration_plots(row, tag)
