#!/usr/bin/env python3
"""Draw the Tippett plot, or the normalised Bayes error, of any score files or of rows of any experiments.

The scores are taken for natural log-likelihood ratios; calibrate_scores.py makes such scores.

example: plot_calibration.py tippett --curve PLDA plda.llrs trials --row VCSVM exp/a gsv eval vcsvm-weighted out.pdf
"""

import argparse

import _environment  # noqa: F401
from _curves import labelled_scores, parse_curves, save

from vcsvm.errors import UserError, run_program
from vcsvm.evaluation.calibration_curves import CalibrationCurves
from vcsvm.report.calibration_figures import bayes_error_figure, tippett_figure
from vcsvm.report.cost_options import given_costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plot", choices=("tippett", "bayes-error"))
    options = parse_curves(parser)
    costs, curves = given_costs(options), {}
    for label, llrs, target in labelled_scores(options, calibrated=True):
        if label in curves:
            raise UserError(f"two curves have the label {label}; give each its own")
        curves[label] = CalibrationCurves.of(llrs, target)
    if options.plot == "tippett":
        save(tippett_figure(curves, options.title), options.output)
    else:
        save(bayes_error_figure(curves, options.title, costs), options.output)


if __name__ == "__main__":
    run_program(main)
