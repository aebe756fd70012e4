"""The sweep points that the settings ask for."""

import math

from vcsvm.arrays import Array
from vcsvm.backend.methods import AXES, METHODS, Point, grid
from vcsvm.conf.options import parse_value
from vcsvm.conf.schema import SYSTEMS, Report, Run, Sweep
from vcsvm.errors import UserError, nearest
from vcsvm.recipe.experiment import Experiment

GMM_POINT = Point("none")


def parse_point(text: str) -> Point:
    """A point from METHOD:AXIS=VALUE:... Raises ValueError with the reason."""
    method, *parts = text.split(":")
    if method not in METHODS:
        raise ValueError(f"unknown method {method}{nearest(method, METHODS)}")
    given, axes = dict(part.partition("=")[::2] for part in parts), METHODS[method].axes
    if given.keys() != set(axes) or not all(given.values()):
        raise ValueError(f"expected {':'.join([method, *(f'{axis}=VALUE' for axis in axes)])}")
    return Point(method, **{axis: parse_value(Sweep, axis, value)[0] for axis, value in given.items()})


def swept_points(experiment: Experiment, system: str) -> list[Point]:
    """The grid from which each method's best point is chosen."""
    if system == "gmm":
        return [GMM_POINT]
    sweep, limit = experiment.settings.get(Sweep, system), experiment.settings.get(Run).max_points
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


def pinned_points(experiment: Experiment, system: str) -> list[Point]:
    """The points that the user wants on eval, whatever dev says of them."""
    points = []
    for text in () if system == "gmm" else experiment.settings.get(Sweep, system).eval_points:
        try:
            points.append(parse_point(text))
        except (ValueError, IndexError) as error:
            raise UserError(f"sweep.conf: --eval-points: '{text}': {error}") from error
    return points


def requested_points(experiment: Experiment, system: str) -> list[Point]:
    """All points for dev. Pinned ones are scored there too, since their calibration is trained on it."""
    return list(dict.fromkeys(swept_points(experiment, system) + pinned_points(experiment, system)))


def selection_mask(experiment: Experiment, system: str) -> Array:
    """The dev trials that choose the best points."""
    name, dev = experiment.settings.get(Sweep, system).select_condition, experiment.roles.dev
    if name not in dev.conditions:
        raise UserError(f"sweep.conf: --select-condition={name} is not one of {', '.join(dev.conditions)}")
    if len(set(dev.trials.target[dev.conditions[name]].tolist())) < 2:
        raise UserError(f"sweep.conf: --select-condition={name} lacks target or non-target trials in {dev.name}")
    return dev.conditions[name]


def fused_parts(experiment: Experiment) -> list[tuple[str, str]]:
    """(system, method) of each part of the fusion. There is none unless all parts are in this run."""
    parts = [(system, method) for system, _, method in (p.partition(":") for p in experiment.settings.get(Report).fuse)]
    for system, method in parts:
        if system not in experiment.systems or method not in {p.method for p in swept_points(experiment, system)}:
            return []
    return parts


def check_fusion(experiment: Experiment) -> None:
    for part in experiment.settings.get(Report).fuse:
        system, _, method = part.partition(":")
        if system not in SYSTEMS or method not in METHODS:
            raise UserError(f"report.conf: --fuse: '{part}' is not SYSTEM:METHOD, such as gsv:nap")
