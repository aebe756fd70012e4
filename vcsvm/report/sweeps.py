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
from vcsvm.backend.methods import METHODS, Point
from vcsvm.report.style import line_style

Eers = Mapping[Point, float]
_PANELS_IN_A_ROW = 3
_MAX_TICKS = 8


def _style(method: str, marked: bool = True) -> dict[str, Any]:
    return line_style(list(METHODS).index(method), marked)


def _values(eers: Eers, axis: str, *methods: str) -> list[Any]:
    return sorted({getattr(point, axis) for point in eers if point.method in methods})


def _ticks(axis: Any, values: Sequence[float]) -> None:
    step = math.ceil(len(values) / _MAX_TICKS)
    labels = [f"{value:g}".replace("inf", "∞") for value in values]
    axis.set_ticks(range(len(values))[::-step], labels[::-step])


def _panels(count: int, title: str, height: float = 2.7) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, _PANELS_IN_A_ROW), math.ceil(count / _PANELS_IN_A_ROW)
    figure = Figure((max(5.0, 2.8 * columns + 0.6), height * rows + 0.9))
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).ravel())
    for spare in panels[count:]:
        spare.remove()
    figure.suptitle(textwrap.fill(title, int(13 * figure.get_figwidth())))
    return figure, panels[:count]


def _curve(axes: Axes, values: list[Any], found: Mapping[Any, float], label: str, style: dict[str, Any]) -> None:
    """Swept values are evenly spaced, which gives 0 and ∞ a place."""
    if found:
        axes.plot(
            [values.index(value) for value in sorted(found)], [found[v] for v in sorted(found)], label=label, **style
        )


def _level(axes: Axes, eers: Eers, point: Point, label: str) -> None:
    if point in eers:
        axes.axhline(eers[point], label=label, **_style(point.method, marked=False))


def _finish(figure: Figure, panels: list[Axes]) -> Figure:
    entries = {
        label: handle for axes in panels for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=2 if len(panels) < 3 else 4)
    for axes in panels[::_PANELS_IN_A_ROW]:
        axes.set_ylabel("EER (%)")
    return figure


def xi_figure(eers: Eers, title: str) -> Figure | None:
    """Karam's figures 3 and 4: a panel for each corank, a curve for each weighting."""
    methods = ("vcsvm-equal", "vcsvm-weighted")
    coranks, xis = _values(eers, "corank", *methods), _values(eers, "xi", *methods)
    if not coranks:
        return None
    figure, panels = _panels(len(coranks), title)
    for axes, corank in zip(panels, coranks, strict=True):
        _level(axes, eers, Point("none"), "no compensation")
        _level(axes, eers, Point("nap", corank), "NAP")
        for method in methods:
            found = {point.xi: eer for point, eer in eers.items() if (point.method, point.corank) == (method, corank)}
            _curve(axes, xis, found, method, _style(method))
        _ticks(axes.xaxis, xis)
        axes.set(title=f"corank {corank}", xlabel="ξ")
    return _finish(figure, panels)


def gamma_figure(eers: Eers, selected: Mapping[str, Point], title: str) -> Figure | None:
    gammas = _values(eers, "gamma", "vcsvm-speaker", "vcsvm-combined")
    if not gammas:
        return None
    figure, (axes,) = _panels(1, title, 3.0)
    _level(axes, eers, Point("none"), "no compensation")
    found = {point.gamma: eer for point, eer in eers.items() if point.method == "vcsvm-speaker"}
    _curve(axes, gammas, found, "vcsvm-speaker", _style("vcsvm-speaker"))
    if best := selected.get("vcsvm-combined"):
        found = {point.gamma: eer for point, eer in eers.items() if point._replace(gamma=best.gamma) == best}
        _curve(axes, gammas, found, f"combined (corank {best.corank}, ξ {best.xi:g})", _style("vcsvm-combined"))
        _level(axes, eers, Point("vcsvm-weighted", best.corank, best.xi), "vcsvm-weighted there (γ 0)")
    _ticks(axes.xaxis, gammas)
    axes.set_xlabel("γ")
    return _finish(figure, [axes])


def corank_figure(eers: Eers, selected: Mapping[str, Point], title: str) -> Figure | None:
    """How steady each method is over corank, at its tuned ξ."""
    methods = [method for method in ("nap", "vcsvm-equal", "vcsvm-weighted") if method in selected]
    coranks = _values(eers, "corank", *methods)
    if len(coranks) < 2:
        return None
    figure, (axes,) = _panels(1, title, 3.0)
    _level(axes, eers, Point("none"), "no compensation")
    for best in (selected[method] for method in methods):
        found = {point.corank: eer for point, eer in eers.items() if point._replace(corank=best.corank) == best}
        _curve(
            axes, coranks, found, best.method + ("" if best.xi is None else f" (ξ {best.xi:g})"), _style(best.method)
        )
    _ticks(axes.xaxis, coranks)
    axes.set_xlabel("corank")
    return _finish(figure, [axes])


def heat_map_figure(eers: Eers, title: str) -> Figure | None:
    """vcsvm-combined over ξ and γ, with a panel for each corank."""
    method = "vcsvm-combined"
    coranks, xis, gammas = (_values(eers, axis, method) for axis in ("corank", "xi", "gamma"))
    if not coranks:
        return None
    grids = np.array([[[eers.get(Point(method, c, xi, g), np.nan) for xi in xis] for g in gammas] for c in coranks])
    # One bad corner, usually γ = ∞, must not flatten the rest.
    low, high = np.nanmin(grids), max(np.nanquantile(grids, 0.75), np.nanmin(grids) + 0.01)
    figure, panels = _panels(len(coranks), title, 2.3)
    for axes, corank, grid in zip(panels, coranks, grids, strict=True):
        image = axes.imshow(grid, origin="lower", aspect="auto", cmap="cividis_r", vmin=low, vmax=high)
        if max(grid.shape) <= _MAX_TICKS:
            for row, column in np.argwhere(~np.isnan(grid)):
                eer = grid[row, column]
                colour = "black" if eer < (low + high) / 2 else "white"
                axes.text(column, row, f"{eer:.{1 + (eer < 10)}f}", ha="center", va="center", color=colour, size=7)
        _ticks(axes.xaxis, xis)
        _ticks(axes.yaxis, gammas)
        axes.set(title=f"corank {corank}", xlabel="ξ")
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
