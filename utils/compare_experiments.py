#!/usr/bin/env python3
"""Compare finished experiments in one table, with a column for each setting that differs.

Experiments that differ only in --seed of ubm.conf become a mean and a spread. OUT gets comparison.tsv, .md, .tex and
.html, the EER against each numeric setting, and DET curves.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.comparison import figures, tables
from vcsvm.comparison.groups import Comparison
from vcsvm.comparison.runs import Run, short_names
from vcsvm.errors import UserError, nearest, run_program
from vcsvm.io.output import Output, read_stamp
from vcsvm.report.cost_options import add_det_limits, given_det_limits
from vcsvm.report.formats import title_tag
from vcsvm.report.page import Page, write_tsv
from vcsvm.report.saving import save_plots

MAKER = "utils/compare_experiments.py"


def answer(comparison: Comparison) -> str:
    if len(comparison.best) < 2 or not all(run.results.dev for run in comparison.runs):
        return ""
    group, method = min(comparison.best.items(), key=lambda pair: pair[0].dev_eer(pair[1]))
    eers = [f"{tables.eer_cell(rows)} on {n}" for n in comparison.main_sets if (rows := group.rows(method, n))]
    return f"The best on dev is {group.label}, with {' '.join(method)}. Its EER in percent is {', and '.join(eers)}."


def notes(comparison: Comparison) -> Iterator[str]:
    for name in comparison.main_sets:
        if len(set().union(*(comparison.trials(*pair, name) for pair in comparison.best.items()))) > 1:
            yield f"{name}: the experiments differ in their trials, and a difference needs the same on both sides."
    if "experiment" in comparison.settings:
        yield "Some experiments have the same settings, so their names tell them apart."


def write(comparison: Comparison, folder: Path, limits: tuple[float, ...]) -> Page:
    descriptions = dict.fromkeys(run.results.description for run in comparison.runs)
    tag = next(filter(None, map(title_tag, descriptions)), "")
    if not all(map(title_tag, descriptions)):
        tag = tag.replace("(", "(in part ")
    pictures = save_plots([*figures.against_settings(comparison, tag), *figures.dets(comparison, tag, limits)], folder)
    members = [(group.label, " ".join(run.name for run in group.runs)) for group in comparison.groups]
    head = "Comparison of experiments", MAKER, " ".join(descriptions).strip(), answer(comparison)
    page = Page(*head, pictures[:2], list(notes(comparison)), list(tables.tables(comparison)), pictures[2:], members)
    page.write(folder / "comparison.md", folder / "comparison.html")
    write_tsv(folder / "comparison.tsv", tables.frame(comparison))
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="EXP", help="differences are from its settings (default: the first)")
    parser.add_argument("--only", default="", metavar="LIST", help="systems, methods, or both, as in gsv:nap,plda")
    add_det_limits(parser)
    parser.add_argument("experiments", nargs="+", metavar="EXP")
    parser.add_argument("out", metavar="OUT", help="a new directory, or an earlier comparison")
    options = parser.parse_args()
    out, limits = Path(os.path.abspath(options.out)), given_det_limits(options)
    if out.exists() and (not out.is_dir() or any(out.iterdir())) and read_stamp(out).get("about") != {"step": MAKER}:
        raise UserError(f"{out} exists and is no comparison; name a new directory after the experiments")
    given = [Path(folder).resolve() for folder in (options.against, *options.experiments) if folder]
    paths = [path for path in dict.fromkeys(given) if path != out.resolve()]
    runs = list(map(Run, paths, short_names(paths or [out]), strict=False))
    only = [word.strip() for word in options.only.split(",") if word.strip()]
    if not any(run.rows for run in runs):
        raise UserError("no experiment has trials with labels, so there is nothing to compare")
    comparison = Comparison(runs, only)
    known = {word for method in comparison.all_methods for word in (*method, ":".join(method))}
    if unknown := sorted(set(only) - known):
        raise UserError(f"--only: no experiment has {unknown[0]}{nearest(unknown[0], known)}")
    with Output(out, 1, about={"step": MAKER}).building(afresh=True) as folder:
        page = write(comparison, folder, limits)
    first = page.tables[0]
    print(first.caption, "", first.text(), *filter(None, [page.answer, page.description, *page.notes]), sep="\n")
    print(f"All on one page: {out / 'comparison.html'}")


if __name__ == "__main__":
    run_program(main)
