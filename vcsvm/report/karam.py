"""Figures 3, 4 and 5 of Karam and Campbell, as their captions and text describe them, on an experiment's own data."""

import textwrap
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from vcsvm.backend.axes import spelt
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point
from vcsvm.report.det import Curve, det_figure
from vcsvm.report.formats import title_tag
from vcsvm.report.panels import lay_out
from vcsvm.report.results import ResultRow, Results
from vcsvm.report.saving import Plot
from vcsvm.report.style import line_style

_WEIGHTINGS = {"vcsvm-equal": "equal weighting", "vcsvm-weighted": "non-equal weighting"}
_MOST_CORANKS = 4
# For each system: its name in the paper, its figure of the EER against ξ, and its DET plot with the points in it.
_IN_THE_PAPER = {
    "factors": ("speaker factor SVM system", "3", "5a", [Point("nap", 50), Point("vcsvm-weighted", 50, 3.0)]),
    "gsv": ("GSV system", "4", "5b", [Point("nap", 64), Point("vcsvm-weighted", 256, 22.0)]),
}
_IN_FIGURE_5 = {"none": "no nuisance compensation", "nap": "NAP", "vcsvm-weighted": "VCSVM"}


def xi_figure(eers: Mapping[Point, float], title: str) -> Figure:
    """The EER against ξ, with a colour for each corank. NAP is each corank's limit for an infinite ξ."""
    coranks = sorted({point.corank or 0 for point in eers if point.xi is not None})
    figure = Figure((6.2, 3.8 + 0.17 * len(coranks)))
    axes = figure.subplots()
    places = lay_out(axes, sorted({point.xi for point in eers if point.xi is not None}), log=True)
    for method, name in _WEIGHTINGS.items():
        for number, corank in enumerate(coranks):
            curve = {
                p.xi: eer for p, eer in eers.items() if (p.method, p.corank) == (method, corank) and p.xi in places
            }
            xis = sorted(xi for xi in curve if xi is not None)
            style: dict[str, Any] = line_style(number) | {"linestyle": "-"}
            if method == "vcsvm-equal":
                style |= {"linestyle": "--", "markerfacecolor": "white"}
            if xis:
                label = f"{name}, corank {spelt(corank)}"
                axes.plot([places[xi] for xi in xis], [curve[xi] for xi in xis], label=label, **style)
    for point, eer in eers.items():
        if point.method == "nap" and point.corank in coranks:
            colour = line_style(coranks.index(point.corank))["color"]
            axes.axhline(eer, color=colour, linestyle=":", label=f"NAP, corank {spelt(point.corank)}")
    axes.set(xlabel="ξ", ylabel="EER (%)", title=textwrap.fill(title, 85))
    figure.legend(loc="outside lower center", ncols=3, handlelength=2.6, columnspacing=1)
    return figure


def xi_plots(results: Results, system: str) -> Iterator[Plot]:
    tuning = results.tunings[system]
    if system not in _IN_THE_PAPER or not _WEIGHTINGS.keys() <= tuning.selected.keys():
        return
    name, number, _, _ = _IN_THE_PAPER[system]
    eers = {}
    for point, metrics in tuning.metrics.items():
        tuned = tuning.selected.get(point.method)
        is_wanted = point.method in ("nap", *_WEIGHTINGS) and tuning.dev.points[point]["swept"]
        if is_wanted and tuned and point._replace(corank=tuned.corank, xi=tuned.xi) == tuned:
            eers[point] = metrics["eer"]
    coranks = sorted({point.corank or 0 for point in eers if point.xi is not None})[-_MOST_CORANKS:]
    eers = {point: eer for point, eer in eers.items() if point.corank in coranks}
    if len({point.xi for point in eers} - {None}) > 1:
        title = f"{name}: {tuning.sweep.select_condition} trials of {tuning.dev.name}{title_tag(results.description)}"
        caption = f"Karam's figure {number} on this data: the EER against ξ, for both weightings and each corank."
        yield Plot(f"karam_figure{number}", caption, partial(xi_figure, eers, title))


def _row_in_figure_5(rows: list[ResultRow], method: str, his_points: list[Point]) -> ResultRow | None:
    """At the paper's own point if that is pinned, and else at the tuned one."""
    of_method = [row for row in rows if row.key.point.method == method]
    his = [row for row in of_method if row.key.point.kernel in his_points]
    return next(iter(his + [row for row in of_method if row.selected] + of_method), None)


def det_plots(results: Results) -> Iterator[Plot]:
    trial_set = results.main_set
    if trial_set is None:
        return
    for system, (name, _, number, his_points) in _IN_THE_PAPER.items():
        rows = [row for row in results.on(trial_set) if row.key.system == system]
        curves = []
        for method, label in _IN_FIGURE_5.items():
            if row := _row_in_figure_5(rows, method, his_points):
                setting = f" ({row.key.setting})" if row.key.setting else ""
                curves.append(Curve(label + setting, row.roc, METHODS[method].style))
        if len(curves) == len(_IN_FIGURE_5):
            title = f"{name}: {trial_set.name}{title_tag(results.description)}"
            draw = partial(det_figure, curves, title, results.costs, results.options.det_limits)
            caption = (
                f"Karam's figure {number} on this data. NAP and VCSVM are at his points if those were scored on "
                f"{trial_set.name}, and else at the best ones on dev."
            )
            yield Plot(f"karam_figure{number}", caption, draw)
