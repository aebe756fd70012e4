"""The Tippett plot of forensic work, and the plot of the normalised Bayes error as in BOSARIS."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vcsvm.evaluation.calibration_curves import LOG_ODDS, SHARES, CalibrationCurves
from vcsvm.evaluation.metrics import Costs
from vcsvm.report.style import line_style

_DASHED: dict[str, Any] = {"linestyle": (0, (4, 2))}
_WIDEST = 12  # The Tippett plot ends at ratios of 10 to this power.


def _figure(labels: list[str], title: str, solid: str, dashed: str, more: Mapping[str, Line2D]) -> tuple[Figure, Axes]:
    """Its legend has a colour for each label, and says what solid and dashed lines are."""
    entries = [(Line2D([], [], color=line_style(n)["color"], linewidth=5), label) for n, label in enumerate(labels)]
    entries += [(Line2D([], [], color="0.3"), solid), (Line2D([], [], color="0.3", **_DASHED), dashed)]
    entries += [(line, label) for label, line in more.items()]
    texts = [textwrap.fill(label, 65) for _, label in entries]
    figure = Figure((4.8, 3.6 + 0.17 * sum(text.count("\n") + 1 for text in texts)))
    axes = figure.subplots()
    axes.set_title(textwrap.fill(title, 65))
    figure.legend([line for line, _ in entries], texts, loc="outside lower center")
    return figure, axes


def tippett_figure(curves: Mapping[str, CalibrationCurves], title: str) -> Figure:
    solid, dashed = "same speaker: the share at or below this ratio", "different speakers: the share above it"
    figure, axes = _figure(list(curves), title, solid, dashed, {})
    axes.axvline(0, color="0.6", linewidth=0.8)
    for number, curve in enumerate(curves.values()):
        colour = line_style(number)["color"]
        axes.plot(np.divide(curve.targets, np.log(10)), SHARES, color=colour)
        axes.plot(np.divide(curve.nontargets, np.log(10)), 1 - SHARES, color=colour, **_DASHED)
    ends = np.divide([[curve.nontargets[5], curve.targets[-6]] for curve in curves.values()], np.log(10))
    low, high = np.clip([min(ends.min(), -1) - 0.3, max(ends.max(), 1) + 0.3], -_WIDEST, _WIDEST)
    axes.set(xlim=(low, high), ylim=(0, 1), xlabel="log₁₀ likelihood ratio", ylabel="share of the trials")
    return figure


def bayes_error_figure(curves: Mapping[str, CalibrationCurves], title: str, costs: Costs) -> Figure:
    prior: dict[str, Any] = {"color": "0.4", "linestyle": ":"}
    guessing: dict[str, Any] = {"color": "0.7", "linewidth": 2.5}
    more = {
        "deciding by the prior alone": Line2D([], [], **guessing),
        f"Ptarget {costs.p_target:g}, Cmiss {costs.c_miss:g}, Cfa {costs.c_fa:g}": Line2D([], [], **prior),
    }
    figure, axes = _figure(list(curves), title, "actual", "minimum, after the best calibration", more)
    axes.axhline(1, **guessing)
    axes.axvline(-costs.threshold, **prior)
    for number, curve in enumerate(curves.values()):
        colour = line_style(number)["color"]
        axes.plot(LOG_ODDS, curve.actual, color=colour)
        axes.plot(LOG_ODDS, curve.minimum, color=colour, **_DASHED)
    axes.set(xlim=LOG_ODDS[[0, -1]], ylim=(0, 1.2), xlabel="log odds of the prior", ylabel="normalised Bayes error")
    return figure
