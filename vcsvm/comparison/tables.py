"""The tables of a comparison."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from vcsvm.comparison.groups import Comparison, Group, as_number
from vcsvm.comparison.runs import Method
from vcsvm.report.formats import Table, number, spreadsheet_text, with_interval
from vcsvm.report.results import ResultRow

_FIGURES = "min_dcf", "act_dcf", "cllr", "min_cllr"


def _spread(rows: list[ResultRow]) -> float:
    return float(np.std([row.eer.value for row in rows], ddof=1)) if len(rows) > 1 else np.nan


def eer_cell(rows: list[ResultRow]) -> str:
    if not rows:
        return "n/a"
    mean = number(float(np.mean([row.eer.value for row in rows])))
    return f"{mean} ± {number(_spread(rows))}" if len(rows) > 1 else mean


def _line(comparison: Comparison, group: Group, method: Method, against: Method | None) -> list[str]:
    sets = comparison.main_sets
    differences = []
    if len(comparison.groups) > 1:
        blank = "reference" if group is comparison.reference else "n/a"
        for name in sets:
            difference = comparison.difference(group, method, name, against)
            differences.append(with_interval(difference.value, *difference.interval, "+") if difference else blank)
    seeds = max(len(group.rows(method, name)) for name in sets)
    return [*method, *group.values.values(), str(seeds), *(eer_cell(group.rows(method, n)) for n in sets), *differences]


def tables(comparison: Comparison) -> Iterator[Table]:
    header = ["system", "method", *comparison.settings, "seeds", *comparison.main_sets]
    texts = 2 + len(comparison.settings)
    caption = "EER in percent; for several seeds, the mean ± the standard deviation."
    if len(comparison.groups) > 1:
        header += [f"{name} difference" for name in comparison.main_sets]
        caption += f" Differences are from {comparison.reference.label}, on the same trials, and below zero is better."
        caption += " Their 95% intervals come from resampling speakers, and from Student's t for the seeds."
    if len(comparison.methods) > 1 and all(run.results.dev for run in comparison.runs):
        against = comparison.best.get(comparison.reference)
        rows = [_line(comparison, group, method, against) for group, method in comparison.best.items()]
        yield Table("best", "Each setting's best method on dev", caption, header, rows, texts)
    rows = [_line(comparison, g, m, m) for m in comparison.methods for g in comparison.groups if m in g.methods]
    yield Table("comparison", "Every method", caption, header, rows, texts)


def frame(comparison: Comparison) -> pd.DataFrame:
    """comparison.tsv: a row for each method, group and set."""
    lines = []
    for method, group, name in product(comparison.methods, comparison.groups, comparison.sets):
        eer = comparison.eer(group, method, name)
        if not eer:
            continue
        rows, difference = group.rows(method, name), comparison.difference(group, method, name, method)
        line: dict[str, object] = {"system": method[0], "method": method[1], "set": name}
        line |= {key: v if as_number(v) is not None else spreadsheet_text(v) for key, v in group.values.items()}
        line |= {"seeds": len(rows), "eer": eer.value, "eer_sd": _spread(rows)}
        line |= dict(zip(("eer_low", "eer_high"), eer.interval, strict=True))
        values = (difference.value, *difference.interval) if difference else [np.nan] * 3
        line |= dict(zip(("eer_difference", "difference_low", "difference_high"), values, strict=True))
        line |= {figure: np.mean([row.figures[figure] for row in rows]) for figure in _FIGURES}
        line["best"] = str(comparison.best[group] == method and group.dev_eer(method) < np.inf).lower()
        lines.append(line | {"experiments": spreadsheet_text(",".join(run.name for run in group.runs))})
    return pd.DataFrame(lines)
