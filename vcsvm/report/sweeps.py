"""Figures of a sweep: the EER against ξ, γ and corank, ξ-by-γ heat maps, and the eigenvalue spectrum."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from vcsvm.arrays import Array
from vcsvm.backend.axes import spelt
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point
from vcsvm.evaluation.bootstrap import Estimate
from vcsvm.report.formats import AXIS_NAMES, axis_value
from vcsvm.report.panels import IN_A_ROW, Line, Panel, eer_figure, panels, tick_label

_MAX_TICKS = 8


def _values(points: Collection[Point], axis: str) -> list[Any]:
    return sorted({point.coordinates.get(axis) for point in points} - {None})


@dataclass
class SweepFigures:
    points: Collection[Point]
    eer: Callable[[Point], Estimate]
    selected: Mapping[str, Point]
    title: str

    @property
    def _each_method(self) -> list[Point]:
        """At its tuned point, or at any if it has none."""
        return [*({point.method: point for point in self.points} | dict(self.selected)).values()]

    def _panel(self, title: str, axis: str, through: Sequence[Point], unnamed: Sequence[str]) -> Panel:
        """Each method along an axis, or its level if it is a baseline without that. Labels give its other axes."""
        values, lines, levels = _values(self.points, axis), [], []
        for point in through:
            method = METHODS[point.method]
            eers = {v: self.eer(p) for v in values if (p := point.moved(axis, v)) in self.points}
            if axis in point.values and eers:
                setting = ", ".join(axis_value(*pair) for pair in point.values.items() if pair[0] not in unnamed)
                label = f"{method.name} ({setting})" if setting else method.name
                lines.append(Line(label, method.style, eers))
            elif method.baseline and point in self.points:
                levels.append((method.baseline, method.style, self.eer(point).value))
        return Panel(title, lines, levels)

    def against_xi(self) -> partial[Figure] | None:
        """Karam's figures 3 and 4: a panel for each corank, and a curve for each method that has ξ."""
        if not (with_xi := [point for point in self.points if point.xi is not None]):
            return None
        drawn = []
        for corank in _values(with_xi, "corank") or [None]:
            through = [point._replace(corank=point.corank and corank) for point in self._each_method]
            drawn.append(self._panel(f"corank {spelt(corank)}" if corank else "", "xi", through, ("xi", "corank")))
        return partial(eer_figure, self.title, "ξ", _values(with_xi, "xi"), drawn)

    def against(self, axis: str) -> partial[Figure] | None:
        """Each method that has the axis, with its other axes at their tuned values."""
        values = _values(self.points, axis)
        if len(values) < (1 if axis == "gamma" else 2):
            return None
        panel = self._panel("", axis, self._each_method, (axis,))
        return partial(eer_figure, self.title, AXIS_NAMES.get(axis, axis), values, [panel], log=values[0] >= 0)


def _ticks(axis: Any, values: Sequence[float]) -> None:
    step = math.ceil(len(values) / _MAX_TICKS)
    axis.set_ticks(range(len(values))[::-step], [*map(tick_label, values)][::-step])


def heat_map_figure(eers: Mapping[Point, float], tuned: Point, title: str) -> Figure:
    """One method over ξ and γ, with a panel for each corank."""
    coranks, xis, gammas = _values(eers, "corank") or [None], _values(eers, "xi"), _values(eers, "gamma")
    points = [[[tuned._replace(corank=c, xi=xi, gamma=g) for xi in xis] for g in gammas] for c in coranks]
    grids = np.array([[[eers.get(point, np.nan) for point in row] for row in panel] for panel in points])
    # One bad corner, usually γ = ∞, must not flatten the rest.
    low, high = np.nanmin(grids), max(np.nanquantile(grids, 0.75), np.nanmin(grids) + 0.01)
    figure, made = panels(len(coranks), f"{tuned.method}: {title}", 2.3)
    for axes, corank, grid in zip(made, coranks, grids, strict=True):
        image = axes.imshow(grid, origin="lower", aspect="auto", cmap="cividis_r", vmin=low, vmax=high)
        if max(grid.shape) <= _MAX_TICKS:
            for row, column in np.argwhere(~np.isnan(grid)):
                eer = grid[row, column]
                colour = "black" if eer < (low + high) / 2 else "white"
                text = f"{eer:.2f}" if eer < 10 else f"{eer:.1f}"
                axes.text(column, row, text, ha="center", va="center", color=colour, size=7)
        _ticks(axes.xaxis, xis)
        _ticks(axes.yaxis, gammas)
        axes.set(title=f"corank {spelt(corank)}" if corank else "", xlabel="ξ")
        axes.grid(False)
    for axes in made[::IN_A_ROW]:
        axes.set_ylabel("γ")
    figure.colorbar(image, ax=made, label="EER (%)", extend="max")
    return figure


def spectrum_figure(eigenvalues: Array, title: str) -> Figure:
    figure, (axes,) = panels(1, title, 2.4)
    axes.loglog(np.arange(1, len(eigenvalues) + 1), 100 * eigenvalues / eigenvalues.sum(), color="black")
    for axis, subs in ((axes.xaxis, (1.0,)), (axes.yaxis, (1.0, 3.0))):
        axis.get_major_locator().set_params(subs=subs)  # type: ignore[call-arg]
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="direction of U", ylabel="share of the scatter (%)")
    return figure
