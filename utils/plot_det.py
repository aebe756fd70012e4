#!/usr/bin/env python3
"""Plot DET curves of any score files, or of rows of any experiments, under your own labels.

example: plot_det.py --curve PLDA plda.scores trials --row VCSVM exp/a gsv eval vcsvm-weighted det.pdf
"""

import argparse
from pathlib import Path
from typing import Any

import _environment  # noqa: F401

from vcsvm.backend.points import Point
from vcsvm.errors import UserError, run_program
from vcsvm.evaluation.metrics import Roc
from vcsvm.io.score_options import add_score_options
from vcsvm.io.trials import read_scored_trials
from vcsvm.report import fonts
from vcsvm.report.cost_options import add_cost_options, add_det_limits, given_costs, given_det_limits
from vcsvm.report.det import Curve, det_figure
from vcsvm.report.results import FUSION, Key, Results
from vcsvm.report.style import save_figure


def from_files(options: argparse.Namespace, scores: Path, trial_list: Path | None = None) -> Roc:
    trials, values = read_scored_trials(scores, trial_list, options.columns, options.trial_columns, options.negate)
    return Roc.of(values, trials.target)


def from_row(exp: Path, system: str, set_name: str, method: str) -> Roc:
    results = Results.of_report(exp / "report")
    if set_name in {s.name for s in results.all_sets if not s.trials.labelled}:
        raise UserError(f"{exp}: {set_name} has no labels, and so no DET curve")
    keys = {}
    tuned = {}
    if system in results.tunings:
        keys = {point.name: Key(system, point) for point in results.tunings[system].dev.points}
        tuned = results.tunings[system].selected
    if system == FUSION and len(results.parts) > 1:
        tuned = {"logistic": Point("logistic")}
    keys |= {name: Key(system, point) for name, point in tuned.items()}
    for trial_set in results.sets:
        if trial_set.name == set_name and method in keys:
            return Roc.of(results.scored(keys[method], trial_set)[0], trial_set.trials.target)
    raise UserError(f"{exp} has no row {system} {set_name} {method}; its methods there: {', '.join(tuned) or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    curves: dict[str, Any] = {"dest": "curves", "action": "append"}
    parser.add_argument("--curve", nargs=3, metavar=("LABEL", "SCORES", "TRIALS"), **curves)
    parser.add_argument(
        "--labelled", nargs=2, metavar=("LABEL", "SCORES"), help="scores that carry their labels", **curves
    )
    row = "LABEL", "EXP", "SYSTEM", "SET", "METHOD"
    parser.add_argument("--row", nargs=5, metavar=row, help="a tuned method, or a point: nap_corank64", **curves)
    add_score_options(parser)
    add_cost_options(parser)
    add_det_limits(parser)
    parser.add_argument("--title", default="")
    parser.add_argument("output", type=Path, metavar="OUTPUT", help="a .png, .pdf or .svg file")
    options = parser.parse_args()
    if not options.curves or options.output.suffix not in (".png", ".pdf", ".svg"):
        parser.error("at least one curve is needed, and an output that ends in .png, .pdf or .svg")
    costs, limits = given_costs(options), given_det_limits(options)
    rocs = []
    for label, *words in options.curves:
        if len(words) == 4:  # From --row.
            rocs.append(Curve(label, from_row(Path(words[0]), *words[1:])))
        else:
            rocs.append(Curve(label, from_files(options, *map(Path, words))))
    figure = det_figure(rocs, options.title, costs, limits)
    if fonts.lacks_letters(figure):
        print(f"{options.output}: {fonts.CURE}")
    save_figure(figure, options.output)


if __name__ == "__main__":
    run_program(main)
