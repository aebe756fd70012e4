"""The sweep points that the settings ask for."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from vcsvm.backend.axes import AXES, SCORING_AXES
from vcsvm.backend.methods import METHODS
from vcsvm.backend.points import Point
from vcsvm.conf.options import flag, parse_numbers, parse_value
from vcsvm.conf.schema import LONG_METHODS, PAPERS_METHODS, SHORT_METHODS, Subspace, Svm, Sweep
from vcsvm.errors import UserError, nearest


def _scoring_lists(method: str, svm: Svm) -> dict[str, tuple[Any, ...]]:
    if METHODS[method].scorer == "svm":
        return {axis: getattr(svm, axis) for axis in SCORING_AXES}
    return {"score_norm": svm.score_norm if svm.baseline_score_norm == ("same",) else svm.baseline_score_norm}


def scoring_of(point: Point, svm: Svm) -> dict[str, Any]:
    """The value on each scoring axis that the point's method has."""
    lists = _scoring_lists(point.method, svm)
    values = {axis: getattr(point, axis) or next(iter(listed), None) for axis, listed in lists.items()}
    if "c" in values and not values["impostor_c"]:
        values["impostor_c"] = values["c"]
    return values


def shared_options(svm: Svm, sweep: Sweep, subspace: Subspace) -> dict[str, Any]:
    """The settings of the back end that are the same at all points."""
    single = {name: value for name, value in vars(svm).items() if not isinstance(value, tuple)}
    return single | vars(subspace) | {"combined_weighting": sweep.combined_weighting}


def _form(method: str) -> str:
    return ":".join([method, *(f"{axis}=VALUE" for axis in METHODS[method].axes)])


def _parse_list(axis: str, text: str) -> Any:
    if axis in (*AXES, *SCORING_AXES):
        return parse_value(Sweep if axis in AXES else Svm, axis, text)
    return parse_numbers(text)


def _conf_list(method: str, axis: str, sweep: Sweep) -> tuple[Any, ...]:
    """The values of one of a method's axes in sweep.conf, or else the default of its kernel."""
    if axis in AXES:
        return getattr(sweep, axis)
    default = METHODS[method].extra_axes[axis]
    return sweep.extra.get(axis, () if default is None else (default,))


def _lists(text: str, option: str, svm: Svm) -> tuple[str, dict[str, list[Any]]]:
    """Parse METHOD:AXIS=VALUE/VALUE:... into the method, and the list of values of each axis."""
    method, *parts = text.split(":")
    try:
        if method not in METHODS:
            raise ValueError(f"unknown method {method}{nearest(method, METHODS)}")
        given = {}
        for part in parts:
            axis, _, values = part.partition("=")
            given[axis.replace("-", "_")] = values
        axes = [*METHODS[method].axes, *_scoring_lists(method, svm)]
        if given.keys() - set(axes) or not all(values.strip("/") for values in given.values()):
            scoring = ", ".join(_scoring_lists(method, svm)).replace("_", "-")
            raise ValueError(f"expected {_form(method)}; it may also have {scoring}")
        return method, {axis: _parse_list(axis, values.replace("/", ",")) for axis, values in given.items()}
    except ValueError as error:
        raise UserError(f"{option}: '{text}': {error}") from error


def _grid(method: str, lists: Mapping[str, Sequence[Any]], svm: Svm) -> list[Point]:
    """Return every combination of the lists' values, in an order in which neighbours have similar kernels.

    A list of svm.conf is an axis too, if it has several values.
    """
    lists = {axis: values for axis, values in _scoring_lists(method, svm).items() if len(values) > 1} | dict(lists)
    names = [axis for axis in (*METHODS[method].axes, *SCORING_AXES) if axis in lists]
    combinations = product(*(sorted(lists[axis]) for axis in names))
    return [Point.at(method, dict(zip(names, values, strict=True))) for values in combinations]


def parse_points(texts: Iterable[str], option: str, svm: Svm) -> list[Point]:
    """Each text is METHOD:AXIS=VALUE:..., and may leave the scoring axes to svm.conf."""
    points = []
    for text in texts:
        method, lists = _lists(text, option, svm)
        if set(METHODS[method].axes) - lists.keys():
            raise UserError(f"{option}: '{text}': expected {_form(method)}")
        points += _grid(method, lists, svm)
    return list(dict.fromkeys(points))


def swept_points(sweep: Sweep, svm: Svm, system: str, limit: int, short: bool) -> list[Point]:
    """The grid from which each method's best point is chosen. `short` is true for i-vectors and their like."""
    grids, size = [], 0
    for text in sweep.methods or PAPERS_METHODS + (SHORT_METHODS if short else LONG_METHODS):
        method, given = _lists(text, "sweep.conf: --methods", svm)
        lists = {axis: _conf_list(method, axis, sweep) for axis in METHODS[method].axes} | given
        grids.append((method, lists))
        if empty := [axis for axis, values in lists.items() if not values]:
            raise UserError(f"sweep.conf: {flag(empty[0])} is empty, but {method} in the sweep of {system} needs it")
        size += math.prod(len(values) or 1 for values in (_scoring_lists(method, svm) | lists).values())
    if size > limit:
        raise UserError(
            f"the sweep gives {size} points for {system}, above --max-points={limit} in run.conf; "
            "shorten the lists of sweep.conf and svm.conf, or raise that"
        )
    return list(dict.fromkeys(point for method, lists in grids for point in _grid(method, lists, svm)))


def pinned_points(sweep: Sweep, svm: Svm) -> list[Point]:
    """The points that the user wants on eval, whatever dev says of them. Dev scores them too, for their calibration."""
    return parse_points(sweep.eval_points, "sweep.conf: --eval-points", svm)
