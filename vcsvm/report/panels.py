"""What the plots of the EER against a setting share: panels, a numeric axis, and lines with their bars."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from matplotlib.transforms import offset_copy

from vcsvm.backend.axes import ALL, spelt
from vcsvm.evaluation.bootstrap import Estimate, over
from vcsvm.report.style import line_style

IN_A_ROW = 3
BARS = (
    "The bars are 95% intervals for comparing the points of one panel: where two do not overlap, the difference is "
    "more than chance. Each EER by itself is less certain than its bar."
)
_APART = 3.0  # Printer's points between the bars of neighbouring lines.


class Line(NamedTuple):
    label: str
    style: int
    eers: Mapping[float, Estimate]  # By the setting's value.


class Panel(NamedTuple):
    title: str
    lines: Sequence[Line]
    levels: Sequence[tuple[str, int, float]] = ()  # A label, a style and an EER.
    paired: bool = True  # Lines on different trials get no bars.


def tick_label(value: float) -> str:
    return spelt(value).replace("inf", "∞")


def panels(count: int, title: str, height: float = 2.7) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, IN_A_ROW), math.ceil(count / IN_A_ROW)
    figure = Figure((max(5.0, 2.8 * columns + 0.6), height * rows + 0.9))
    made = list(figure.subplots(rows, columns, sharey=True, squeeze=False).ravel())
    for spare in made[count:]:
        spare.remove()
    figure.suptitle(textwrap.fill(title, int(13 * figure.get_figwidth())))
    return figure, made[:count]


def lay_out(axes: Axes, values: Sequence[float], log: bool) -> dict[float, float]:
    """Scale the x axis. Returns each value's place: its own, or for 0, ∞ and `all` one beyond a gap."""
    inside = [value for value in values if value not in (ALL, math.inf) and (value > 0 or not log)] or [1.0]
    forth, back = (np.log, np.exp) if log else (np.asarray, np.asarray)
    low, high = forth(min(inside)), forth(max(inside))
    gap = (high - low) / 5 or 1.0
    places = {v: v if v in inside else float(back(high + gap if v else low - gap)) for v in sorted(values)}
    axes.set_xscale("log" if log else "linear")
    labelled: list[float] = []
    for value in places:
        if not labelled or forth(places[value]) - forth(places[labelled[-1]]) > gap * 0.4:
            labelled.append(value)
    axes.set_xticks([places[value] for value in labelled], [*map(tick_label, labelled)])
    axes.xaxis.set_minor_locator(NullLocator())
    return places


def _draw_lines(axes: Axes, lines: Sequence[Line], places: Mapping[float, float], paired: bool) -> None:
    if not (drawn := [eer for line in lines for eer in line.eers.values()]):
        return
    # A bar is the interval of a point's difference from the panel's mean, which leaves out the error that all share.
    level = over(np.mean, drawn) if paired and len(drawn) > 1 else None
    for number, line in enumerate(lines):
        style: dict[str, Any] = line_style(line.style)
        aside = _APART * (number - (len(lines) - 1) / 2) if level else 0
        shifted = offset_copy(axes.transData, axes.get_figure(root=True), aside, units="points")
        joined = [value for value in sorted(line.eers) if places[value] == value]
        axes.plot(joined, [line.eers[value].value for value in joined], label=line.label, transform=shifted, **style)
        for value in sorted(line.eers.keys() - joined):
            axes.plot(places[value], line.eers[value].value, transform=shifted, **style)
        xs = [places[value] for value in line.eers]
        axes.update_datalim([(x, eer.value) for x, eer in zip(xs, line.eers.values(), strict=True)])
        if level:
            low, high = np.maximum(0, level.value + np.array([(eer - level).interval for eer in line.eers.values()]).T)
            axes.vlines(xs, low, high, color=style["color"], linewidth=0.8, transform=shifted)
            axes.update_datalim([*zip(xs, low, strict=True), *zip(xs, high, strict=True)])
    axes.autoscale_view()


def eer_figure(title: str, setting: str, values: Sequence[float], drawn: Sequence[Panel], log: bool = True) -> Figure:
    figure, made = panels(len(drawn), title, 3.4 if len(drawn) < 3 else 2.7)
    for axes, panel in zip(made, drawn, strict=True):
        for label, style, eer in panel.levels:
            axes.axhline(eer, label=label, **line_style(style, marked=False))
        _draw_lines(axes, panel.lines, lay_out(axes, values, log), panel.paired)
        axes.set(title=panel.title, xlabel=setting)
    entries = {label: handle for axes in made for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if any(axes.collections for axes in made):
        entries["95% interval"] = Line2D([], [], color="0.3", marker="|", markersize=11, linestyle="none")
    room = int(figure.get_figwidth() / (0.75 + 0.062 * max(map(len, entries), default=0)))
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=max(1, room))
    figure.set_figheight(figure.get_figheight() + 0.17 * (math.ceil(len(entries) / max(1, room)) - 2))
    for axes in made[::IN_A_ROW]:
        axes.set_ylabel("EER (%)")
    return figure
