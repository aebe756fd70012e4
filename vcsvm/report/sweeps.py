"""Figures of a sweep: the EER against ξ, γ and corank, ξ-by-γ heat maps, and the eigenvalue spectrum."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from vcsvm.arrays import Array
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point, spelt
from vcsvm.report.formats import AXIS_NAMES, axis_value
from vcsvm.report.style import line_style

Eers = Mapping[Point, float]
_PANELS_IN_A_ROW = 3
_MAX_TICKS = 8


def _style(method: str, marked: bool = True) -> dict[str, Any]:
    return line_style(METHODS[method].style, marked)


def _values(eers: Eers, axis: str) -> list[Any]:
    return sorted({getattr(point, axis) for point in eers} - {None})


def _ticks(axis: Any, values: Sequence[float]) -> None:
    step = math.ceil(len(values) / _MAX_TICKS)
    labels = [spelt(value).replace("inf", "∞") for value in values]
    axis.set_ticks(range(len(values))[::-step], labels[::-step])


def _panels(count: int, title: str, height: float = 2.7) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, _PANELS_IN_A_ROW), math.ceil(count / _PANELS_IN_A_ROW)
    figure = Figure((max(5.0, 2.8 * columns + 0.6), height * rows + 0.9))
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).ravel())
    for spare in panels[count:]:
        spare.remove()
    figure.suptitle(textwrap.fill(title, int(13 * figure.get_figwidth())))
    return figure, panels[:count]


def _draw(axes: Axes, axis: str, eers: Eers, through: Point, named: Sequence[str]) -> None:
    """A method's EER along an axis, or its level if it is a baseline without that. The label gives the axes `named`.

    Swept values are evenly spaced, which gives 0 and ∞ a place.
    """
    method, values = METHODS[through.method], _values(eers, axis)
    if axis in through.values:
        found = {n: eers[p] for n, value in enumerate(values) if (p := through._replace(**{axis: value})) in eers}
        setting = ", ".join(axis_value(name, value) for name, value in through.values.items() if name in named)
        if found:
            axes.plot(
                [*found], [*found.values()], label=method.name + f" ({setting})" * bool(setting), **_style(method.name)
            )
    elif method.baseline and through in eers:
        axes.axhline(eers[through], label=method.baseline, **_style(method.name, marked=False))


def _each_method(eers: Eers, selected: Mapping[str, Point]) -> list[Point]:
    """At its tuned point, or at any if it has none."""
    return [*({point.method: point for point in eers} | dict(selected)).values()]


def _finish(figure: Figure, panels: list[Axes]) -> Figure:
    entries = {
        label: handle for axes in panels for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=2 if len(panels) < 3 else 4)
    for axes in panels[::_PANELS_IN_A_ROW]:
        axes.set_ylabel("EER (%)")
    return figure


def xi_figure(eers: Eers, selected: Mapping[str, Point], title: str) -> Figure | None:
    """Karam's figures 3 and 4: a panel for each corank, and a curve for each method that has ξ."""
    if not (xis := _values(eers, "xi")):
        return None
    coranks = _values({point: eer for point, eer in eers.items() if point.xi is not None}, "corank") or [None]
    figure, panels = _panels(len(coranks), title)
    for axes, corank in zip(panels, coranks, strict=True):
        for point in _each_method(eers, selected):
            through = point._replace(corank=point.corank and corank)
            _draw(axes, "xi", eers, through, [axis for axis in point.values if axis not in ("xi", "corank")])
        _ticks(axes.xaxis, xis)
        axes.set(title=f"corank {spelt(corank)}" if corank else "", xlabel="ξ")
    return _finish(figure, panels)


def axis_figure(axis: str, eers: Eers, selected: Mapping[str, Point], title: str) -> Figure | None:
    """Each method that has the axis, with its other axes at their tuned values."""
    if len(values := _values(eers, axis)) < 1 + (axis != "gamma"):
        return None
    figure, (axes,) = _panels(1, title, 3.4)
    for point in _each_method(eers, selected):
        _draw(axes, axis, eers, point, [other for other in point.values if other != axis])
    _ticks(axes.xaxis, values)
    axes.set_xlabel(AXIS_NAMES.get(axis, axis))
    return _finish(figure, [axes])


def heat_map_figure(eers: Eers, tuned: Point, title: str) -> Figure:
    """One method over ξ and γ, with a panel for each corank."""
    eers = {point: eer for point, eer in eers.items() if point.method == tuned.method}
    coranks, xis, gammas = _values(eers, "corank") or [None], _values(eers, "xi"), _values(eers, "gamma")
    points = [[[tuned._replace(corank=c, xi=xi, gamma=g) for xi in xis] for g in gammas] for c in coranks]
    grids = np.array([[[eers.get(point, np.nan) for point in row] for row in panel] for panel in points])
    # One bad corner, usually γ = ∞, must not flatten the rest.
    low, high = np.nanmin(grids), max(np.nanquantile(grids, 0.75), np.nanmin(grids) + 0.01)
    figure, panels = _panels(len(coranks), f"{tuned.method}: {title}", 2.3)
    for axes, corank, grid in zip(panels, coranks, grids, strict=True):
        image = axes.imshow(grid, origin="lower", aspect="auto", cmap="cividis_r", vmin=low, vmax=high)
        if max(grid.shape) <= _MAX_TICKS:
            for row, column in np.argwhere(~np.isnan(grid)):
                eer = grid[row, column]
                colour = "black" if eer < (low + high) / 2 else "white"
                axes.text(column, row, f"{eer:.{1 + (eer < 10)}f}", ha="center", va="center", color=colour, size=7)
        _ticks(axes.xaxis, xis)
        _ticks(axes.yaxis, gammas)
        axes.set(title=f"corank {spelt(corank)}" if corank else "", xlabel="ξ")
        axes.grid(False)
    for axes in panels[::_PANELS_IN_A_ROW]:
        axes.set_ylabel("γ")
    figure.colorbar(image, ax=panels, label="EER (%)", extend="max")
    return figure


def spectrum_figure(eigenvalues: Array, title: str) -> Figure | None:
    if len(eigenvalues) < 2:
        return None
    figure, (axes,) = _panels(1, title, 2.4)
    axes.loglog(np.arange(1, len(eigenvalues) + 1), 100 * eigenvalues / eigenvalues.sum(), color="black")
    for axis, subs in ((axes.xaxis, (1.0,)), (axes.yaxis, (1.0, 3.0))):
        axis.get_major_locator().set_params(subs=subs)  # type: ignore[call-arg]
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="direction of U", ylabel="share of the scatter (%)")
    return figure
