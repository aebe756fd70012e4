"""The sweep points that the settings ask for."""

import math
from collections.abc import Iterable

from vcsvm.backend.methods import AXES, METHODS
from vcsvm.backend.points import Point, grid
from vcsvm.conf.options import parse_value
from vcsvm.conf.schema import Svm, Sweep
from vcsvm.errors import UserError, nearest


def parse_points(texts: Iterable[str], option: str) -> list[Point]:
    """Each text is METHOD:AXIS=VALUE:..."""
    points = []
    for text in texts:
        method, *parts = text.split(":")
        try:
            if method not in METHODS:
                raise ValueError(f"unknown method {method}{nearest(method, METHODS)}")
            given, axes = dict(part.partition("=")[::2] for part in parts), METHODS[method].axes
            if given.keys() != set(axes) or not all(given.values()):
                raise ValueError(f"expected {':'.join([method, *(f'{axis}=VALUE' for axis in axes)])}")
            points.append(Point(method, **{axis: parse_value(Sweep, axis, v)[0] for axis, v in given.items()}))
        except (ValueError, IndexError) as error:
            raise UserError(f"{option}: '{text}': {error}") from error
    return list(dict.fromkeys(points))


def swept_points(sweep: Sweep, system: str, limit: int) -> list[Point]:
    """The grid from which each method's best point is chosen."""
    axes = {axis: getattr(sweep, axis) for axis in AXES}
    sizes = {method: math.prod(len(axes[axis]) for axis in METHODS[method].axes) for method in sweep.methods}
    if sum(sizes.values()) > limit:
        raise UserError(
            f"sweep.conf gives {sum(sizes.values())} points for {system}, above --max-points={limit} in run.conf; "
            "shorten the lists, or raise that"
        )
    if not sizes or not all(sizes.values()):
        empty = [axis for method in sizes for axis in METHODS[method].axes if not axes[axis]] or ["methods"]
        raise UserError(f"sweep.conf: --{empty[0]} is empty, but the sweep of {system} needs it")
    return grid(sweep.methods, axes)


def pinned_points(sweep: Sweep) -> list[Point]:
    """The points that the user wants on eval, whatever dev says of them. Dev scores them too, for their calibration."""
    return parse_points(sweep.eval_points, "sweep.conf: --eval-points")


def score_norm_of(point: Point, options: Svm) -> str:
    own = point.scorer != "svm" and options.baseline_score_norm != "same"
    return options.baseline_score_norm if own else options.score_norm
