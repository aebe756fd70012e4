#!/usr/bin/env python3
"""Print EER, detection costs and Cllr of a score file: a row for all trials, then one for each condition.

EERs are in percent. min_dcf and act_dcf are normalised; min_cost and act_cost are the same before
that. act_dcf and cllr take the scores for log-likelihood ratios.
"""

import argparse
import math
import sys
from pathlib import Path

import _environment  # noqa: F401
import numpy as np

from vcsvm.conf.options import with_dashes
from vcsvm.errors import run_program
from vcsvm.evaluation.metrics import summarise
from vcsvm.io.score_options import add_score_options
from vcsvm.io.trials import read_scored_trials
from vcsvm.report.cost_options import add_cost_options, given_costs
from vcsvm.report.formats import spreadsheet_text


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
    for number, (name, rows) in enumerate(({"all": np.arange(len(trials))} | trials.conditions.rows).items()):
        figures = summarise(scores[rows], scores[rows], trials.target[rows], costs)
        figures |= {"min_cost": scale * figures["min_dcf"], "act_cost": scale * figures["act_dcf"]}
        if not number:
            print("condition", *figures, sep="\t")
        print(spreadsheet_text(name), *("n/a" if math.isnan(v) else f"{v:.12g}" for v in figures.values()), sep="\t")


if __name__ == "__main__":
    run_program(main)
