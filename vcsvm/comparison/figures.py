"""The figures of a comparison."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from vcsvm.comparison.groups import Comparison, Group, as_number
from vcsvm.comparison.runs import Method
from vcsvm.report.det import Curve, det_figure
from vcsvm.report.formats import MAX_CONDITIONS
from vcsvm.report.panels import BARS, Line, Panel, eer_figure
from vcsvm.report.saving import Plot

_MAX_METHODS = 5


def _ranked(comparison: Comparison) -> list[Group]:
    """A figure has room for few curves, so the reference and the best on dev come first."""
    best = comparison.best
    return sorted(best, key=lambda group: (group is not comparison.reference, group.dev_eer(best[group])))


def _lines(comparison: Comparison, setting: str) -> dict[str, dict[float, tuple[Group, Method]]]:
    """By label. If no other setting differs there is one for each of the best methods, and else for each of those."""
    groups = {group: x for group in _ranked(comparison) if (x := as_number(group.values[setting])) is not None}
    ranked = sorted(comparison.methods, key=lambda method: min(group.dev_eer(method) for group in groups))
    lines: dict[str, dict[float, tuple[Group, Method]]] = {}
    for method in ranked[: _MAX_METHODS if len(comparison.settings) == 1 else 1]:
        for group, value in groups.items():
            label = ", ".join([" ".join(method), *(f"{k}={v}" for k, v in group.values.items() if k != setting)])
            lines.setdefault(label, {})[value] = group, method
    return dict(list(lines.items())[:MAX_CONDITIONS])


def against_settings(comparison: Comparison, tag: str) -> Iterator[Plot]:
    """One for each setting whose values are numbers."""
    for setting in comparison.settings:
        numbers = {as_number(group.values[setting]) for group in comparison.best if group.values[setting]}
        values = sorted(value for value in numbers if value is not None)
        if len(values) < max(2, len(numbers)):
            continue
        positive = [value for value in values if 0 < value < float("inf")]
        log = values[0] >= 0 and len(positive) > 1 and positive[-1] >= 4 * positive[0]
        drawn = []
        for name in comparison.main_sets:
            lines, trials = [], set[int]()
            for style, (label, points) in enumerate(_lines(comparison, setting).items()):
                eers = {x: eer for x, point in points.items() if (eer := comparison.eer(*point, name))}
                lines.append(Line(label, style, eers))
                trials.update(*(comparison.trials(*point, name) for point in points.values()))
            drawn.append(Panel(name, lines, paired=len(trials) == 1))
        draw = partial(eer_figure, f"EER against {setting}{tag}", setting, values, drawn, log)
        yield Plot(
            "eer_" + re.sub(r"[^\w-]", "_", setting), f"Means over the seeds, for the best rows on dev. {BARS}", draw
        )


def dets(comparison: Comparison, tag: str, limits: Sequence[float]) -> Iterator[Plot]:
    shown = _ranked(comparison)[:MAX_CONDITIONS]
    for name in comparison.main_sets[::-1]:
        curves = [
            Curve(f"{group.label}, {' '.join(method)}", rows[0].roc)
            for group, method in comparison.best.items()
            if group in shown and (rows := group.rows(method, name))
        ]
        if curves:
            draw = partial(det_figure, curves, name + tag, comparison.runs[0].results.costs, limits)
            yield Plot(
                f"det_{name}", f"DET on {name}, of each setting's first seed; the best {MAX_CONDITIONS} at most.", draw
            )
