#!/usr/bin/env python3
"""Turn any score files into log-likelihood ratios, and fuse them if there are several.

The weights are trained on --dev, and applied to --eval, which needs no labels. Files are joined by their ids.
OUTPUT gets `model test llr`, with the label after it where that is known.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import _environment  # noqa: F401
import numpy as np

from vcsvm.arrays import Array, components
from vcsvm.conf.options import with_dashes
from vcsvm.errors import UserError, run_program
from vcsvm.evaluation.calibration import Calibration
from vcsvm.evaluation.fusion import fuse
from vcsvm.evaluation.metrics import Roc, cllr
from vcsvm.io.score_options import add_score_options
from vcsvm.io.trials import Columns, Trials, read_any_scores, read_scored_trials, read_scores, write_scores
from vcsvm.report.cost_options import add_cost_options, given_costs


def with_others(trials: Trials, first: Array, files: list[Path], columns: Columns, negate: bool) -> Array:
    """(files, trials), in the order of the first file."""
    if len(files) > 1 and not trials.models[0]:
        raise UserError(f"{files[0]}: has no ids, by which its scores could be joined to those of {files[1]}")
    others = [read_scores(path, trials, columns) for path in files[1:]]
    return np.stack([first, *(-scores if negate else scores for scores in others)])


def trained(trials: Trials, scores: Array, prior: float) -> tuple[Calibration, Array]:
    """With the scores that judge it. A speaker is whatever target trials link."""
    if len(scores) == 1:
        calibration = Calibration.fit(scores, trials.target, prior)
        return calibration, calibration(scores)
    sides = np.stack([trials.model, len(trials.models) + trials.test])
    speakers = components(len(trials.models) + len(trials.tests), sides[:, trials.target])
    return fuse(scores, trials.target, prior, *speakers[sides])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    files: dict[str, Any] = {"type": Path, "action": "append", "metavar": "SCORES"}
    parser.add_argument("--dev", required=True, help="one system's scores; once for each system", **files)
    parser.add_argument("--trials", type=Path, metavar="FILE", help="dev's labels, if its scores do not carry them")
    parser.add_argument("--eval", help="as many, in the same order (default: those of --dev)", **files)
    add_cost_options(parser)
    add_score_options(parser)
    parser.add_argument("--eval-columns", metavar="LIST", help="those of --eval, if they differ from --columns")
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    options = parser.parse_args(with_dashes(sys.argv[1:]))
    if options.eval and len(options.eval) != len(options.dev):
        raise UserError(f"{len(options.dev)} files of --dev need as many of --eval, not {len(options.eval)}")
    inputs = [*options.dev, *(options.eval or ()), options.trials]
    if options.output.exists() and any(path and path.exists() and path.samefile(options.output) for path in inputs):
        raise UserError(f"{options.output} is an input, and is never written to; name a new file")
    layouts = options.columns, options.trial_columns, options.negate
    trials, first = read_scored_trials(options.dev[0], options.trials, *layouts)
    scores = with_others(trials, first, options.dev, Columns(options.columns), options.negate)
    calibration, judged = trained(trials, scores, given_costs(options).effective_prior)
    for path, weight, own in zip(options.dev, calibration.weights, scores, strict=True):
        print(
            f"{path}: weight {-weight if options.negate else weight:.6g}, EER {Roc.of(own, trials.target).eer():.2f}%"
        )
    fused = f", cross-validated EER {Roc.of(judged, trials.target).eer():.2f}%" * (len(scores) > 1)
    print(f"offset {calibration.offset:.6g}; on dev, Cllr {cllr(calibration(scores), trials.target):.3f}{fused}")
    if options.eval:
        given = options.eval_columns.split(",") if options.eval_columns else options.columns
        trials, first = read_any_scores(options.eval[0], columns := Columns(given, "--eval-columns"))
        scores = with_others(trials, -first if options.negate else first, options.eval, columns, options.negate)
    write_scores(options.output, trials, calibration(scores), labelled=True)


if __name__ == "__main__":
    run_program(main)
