#!/usr/bin/env python3
"""Print EER, detection costs and Cllr of a score file: a row for all trials, then one for each condition.

EERs are in percent. min_dcf and act_dcf are normalised; min_cost and act_cost are the same before
that. act_dcf and cllr take the scores for log-likelihood ratios.

At a terminal it prints an aligned table with few digits. Into a file or a pipe it writes all digits, with tabs.
"""

import argparse
import math
import sys
from pathlib import Path

import _environment  # noqa: F401

from vcsvm.arrays import Array
from vcsvm.conf.options import with_dashes
from vcsvm.errors import run_program
from vcsvm.evaluation.metrics import summarise
from vcsvm.io.score_options import add_score_options
from vcsvm.io.trials import read_scored_trials
from vcsvm.report.cost_options import add_cost_options, given_costs
from vcsvm.report.formats import Table, number, spreadsheet_text

_DECIMALS = {"eer": 2, "hull_eer": 2, "n_target": 0, "n_nontarget": 0, "min_cost": 4, "act_cost": 4}  # Others have 3.


def print_for_reading(table: dict[str, dict[str, float]]) -> None:
    rows = []
    for name, figures in table.items():
        rows.append([name, *(number(value, _DECIMALS.get(figure, 3)) for figure, value in figures.items())])
    print(Table("", "", "", ["condition", *table["all"]], rows, 1).text(), end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_cost_options(parser)
    add_score_options(parser)
    parser.add_argument("scores", type=Path, metavar="SCORES", help="`model test score`, in any order")
    parser.add_argument("trials", type=Path, metavar="TRIALS", nargs="?", help="not needed if the scores carry labels")
    options = parser.parse_args(with_dashes(sys.argv[1:]))
    costs = given_costs(options)
    trials, scores = read_scored_trials(
        options.scores, options.trials, options.columns, options.trial_columns, options.negate
    )
    for note in trials.notes:
        print(f"note: {note}", file=sys.stderr)
    scale = min(costs.p_target * costs.c_miss, (1 - costs.p_target) * costs.c_fa)
    table = {}
    subsets: dict[str, slice | Array] = {"all": slice(None), **trials.conditions.rows}
    for name, rows in subsets.items():
        figures = summarise(scores[rows], scores[rows], trials.target[rows], costs)
        figures |= {"min_cost": scale * figures["min_dcf"], "act_cost": scale * figures["act_dcf"]}
        table[name] = figures
    if sys.stdout.isatty():
        print_for_reading(table)
    else:
        print("condition", *table["all"], sep="\t")
        for name, figures in table.items():
            cells = ("n/a" if math.isnan(value) else f"{value:.12g}" for value in figures.values())
            print(spreadsheet_text(name), *cells, sep="\t")


if __name__ == "__main__":
    run_program(main)
