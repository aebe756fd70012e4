#!/usr/bin/env python3
"""Plot DET curves of any score files, or of rows of any experiments, under your own labels.

example: plot_det.py --curve PLDA plda.scores trials --row VCSVM exp/a gsv eval vcsvm-weighted det.pdf
"""

import argparse

import _environment  # noqa: F401
from _curves import labelled_scores, parse_curves, save

from vcsvm.errors import run_program
from vcsvm.evaluation.metrics import Roc
from vcsvm.report.cost_options import add_det_limits, given_costs, given_det_limits
from vcsvm.report.det import Curve, det_figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_det_limits(parser)
    options = parse_curves(parser)
    costs, limits = given_costs(options), given_det_limits(options)
    curves = []
    for label, scores, target in labelled_scores(options, calibrated=False):
        curves.append(Curve(label, Roc.of(scores, target)))
    save(det_figure(curves, options.title, costs, limits), options.output)


if __name__ == "__main__":
    run_program(main)
