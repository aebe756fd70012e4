"""Detection error trade-off curves, on probit axes."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri as probit

from vcsvm.arrays import Array
from vcsvm.evaluation.metrics import Costs, Roc
from vcsvm.report.style import line_style

_TICKS = np.array([0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90, 95, 99, 99.9])
_RING: dict[str, Any] = {"markersize": 8, "markerfacecolor": "none", "marker": "o", "linestyle": "none"}


class Curve(NamedTuple):
    label: str
    roc: Roc
    style: int | None = None  # By default its place among the curves.


def _cheapest(roc: Roc, costs: Costs) -> tuple[float, float]:
    """False alarms and misses in percent, where the detection cost is lowest."""
    p_miss, p_fa = roc.rates
    at = costs.normalised(p_miss, p_fa).argmin()
    return 100 * p_fa[at], 100 * p_miss[at]


def _fitted(marks: Array, trials: int) -> tuple[float, float]:
    """Ticks with room around the marks of one axis, but not far below the rate of a single error."""
    is_finite = (marks > 0) & (marks < 100)  # On a probit axis.
    inside = np.clip(marks[is_finite], 0.003, 99) if is_finite.any() else [100 / trials]
    low, high = probit(min(*inside, 50) / 100) - 0.45, probit(min(max(inside), 99) / 100) + 0.55
    places = probit(_TICKS / 100)
    return max(_TICKS[places <= low], default=_TICKS[0]), min(_TICKS[places >= high], default=_TICKS[-1])


def _ticks(low: float, high: float) -> list[float]:
    """As many as have room for their labels, the rounder ones first."""
    room = (probit(high / 100) - probit(low / 100)) / 14
    chosen: list[float] = []
    for tick in (low, high, *sorted(_TICKS, key=lambda tick: np.log10(tick) % 1 != 0)):
        if low <= tick <= high and all(abs(probit(tick / 100) - probit(other / 100)) > room for other in chosen):
            chosen.append(tick)
    return sorted(chosen)


def det_figure(curves: Sequence[Curve], title: str, costs: Costs, limits: Sequence[float] = ()) -> Figure:
    """`limits` are those of --det-limits. Without, the axes fit around the marks of the EERs and the lowest costs."""
    eers = [curve.roc.eer() for curve in curves]
    marks = np.array([[(eer, eer), _cheapest(curve.roc, costs)] for curve, eer in zip(curves, eers, strict=True)])
    if limits:
        spans = np.resize(limits, (2, 2))
    else:
        nontargets = max(int(curve.roc.nontargets.sum()) for curve in curves)
        targets = max(int(curve.roc.targets.sum()) for curve in curves)
        spans = np.array([_fitted(marks[..., 0], nontargets), _fitted(marks[..., 1], targets)])
    labels = [textwrap.fill(f"{curve.label}: {eer:.2f}%", 60) for curve, eer in zip(curves, eers, strict=True)]
    figure = Figure((4.8, 5.1 + 0.17 * sum(label.count("\n") + 1 for label in labels)))
    axes, handles = figure.subplots(), []
    axes.axline((0, 0), slope=1, color="0.75", linewidth=0.6)
    for number, (curve, rates_at_marks) in enumerate(zip(curves, marks, strict=True)):
        style = number if curve.style is None else curve.style
        p_miss, p_fa = (probit(np.clip(rates, 1e-7, 1 - 1e-7)) for rates in curve.roc.rates)
        axes.plot(p_fa, p_miss, **line_style(style, marked=False))
        # A rate of 0 or 1 lies at infinity, so its mark goes onto the edge.
        eer, cheapest = probit(
            np.where(rates_at_marks % 100 == 0, np.clip(rates_at_marks, *spans.T), rates_at_marks) / 100
        )
        handles += axes.plot(*eer, zorder=3, **line_style(style))
        axes.plot(*cheapest, zorder=3, **line_style(style) | _RING)
    for axis, span in zip((axes.xaxis, axes.yaxis), spans, strict=True):
        ticks = _ticks(*span)
        axis.set_ticks(probit(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks])
    x_span, y_span = probit(spans / 100)
    axes.set(xlim=x_span, ylim=y_span, xlabel="False alarms (%)", ylabel="Misses (%)", title=textwrap.fill(title, 65))
    ring = f"minimum cost (Ptarget {costs.p_target:g}, Cmiss {costs.c_miss:g}, Cfa {costs.c_fa:g}); filled: the EER"
    figure.legend([*handles, Line2D([], [], color="0.4", **_RING)], [*labels, ring], loc="outside lower center")
    return figure
