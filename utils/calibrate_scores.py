#!/usr/bin/env python3
"""Turn any score files into log-likelihood ratios, and fuse them if there are several.

The weights are trained on --dev, and applied to --eval, which needs no labels. Files are joined by their ids.
OUTPUT gets `model test llr`, with the label after it where that is known.

A number far outside all other scores is taken for the placeholder of a trial that failed. It is left out of the
training, and then counts as dev's lowest or highest score.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import _environment  # noqa: F401
import numpy as np

from vcsvm.arrays import Array, components
from vcsvm.conf.options import with_dashes
from vcsvm.errors import UserError, first_few, run_program
from vcsvm.evaluation.calibration import Calibration
from vcsvm.evaluation.fusion import fuse
from vcsvm.evaluation.metrics import REJECT, Roc, cllr
from vcsvm.evaluation.score_range import ScoreRange
from vcsvm.evaluation.separation import tendency
from vcsvm.io.score_options import add_score_options
from vcsvm.io.trials import Columns, Trials, read_any_scores, read_scored_trials, read_scores, write_scores
from vcsvm.report.cost_options import add_cost_options, given_costs

# Distances of eval's scores from dev's: from the first on there is a warning, and from the second a refusal.
_UNLIKE, _FOREIGN = 0.2, 0.5
_MOST_OUTSIDE = 0.2


def with_others(trials: Trials, first: Array, files: list[Path], columns: Columns, negate: bool) -> Array:
    """Return the scores of all files as (files, trials). `first` are those of files[0], whose order is used."""
    if len(files) > 1 and not trials.models[0]:
        raise UserError(f"{files[0]}: has no ids, by which its scores could be joined to those of {files[1]}")
    others = [read_scores(path, trials, columns) for path in files[1:]]
    return np.stack([first, *(-scores if negate else scores for scores in others)])


def trained(trials: Trials, scores: Array, prior: float) -> tuple[Calibration, Array]:
    """Return the calibration, and its LLRs on these trials, which for a fusion are cross-validated.

    Models and tests that target trials link count as one speaker.
    """
    if len(scores) == 1:
        calibration = Calibration.fit(scores, trials.target, prior)
        return calibration, calibration(scores)
    sides = np.stack([trials.model, len(trials.models) + trials.test])
    speakers = components(len(trials.models) + len(trials.tests), sides[:, trials.target])
    return fuse(scores, trials.target, prior, *speakers[sides])


def ranges_of(files: list[Path], trials: Trials, scores: Array) -> list[ScoreRange]:
    for path, file_scores in zip(files, scores, strict=True):
        if len(set(trials.target[file_scores > REJECT].tolist())) < 2:
            raise UserError(f"{path}: one class has no score above {REJECT:g}, which stands for no speech; scale them")
    return [ScoreRange.of(file_scores, trials.target) for file_scores in scores]


def note_placeholders(files: list[Path], ranges: list[ScoreRange], trials: Trials, scores: Array) -> None:
    for path, known, file_scores in zip(files, ranges, scores, strict=True):
        if len(rows := np.flatnonzero(known.is_placeholder(file_scores))):
            listed = first_few(f"{trials.pair(row)} {file_scores[row]:g}".strip() for row in rows[:6])
            print(
                f"note: {path}: {len(rows)} scores lie far outside dev's, like placeholders: {listed}", file=sys.stderr
            )


def check_direction(files: list[Path], trials: Trials, scores: Array) -> None:
    """The regression follows the means of the classes, which must agree with their ranks."""
    for path, file_scores in zip(files, scores, strict=True):
        values, target = file_scores[file_scores > REJECT], trials.target[file_scores > REJECT]
        if tendency(values, target) * (values[target].mean() - values[~target].mean()) < 0:
            extreme = values[np.abs(values - np.median(values)).argmax()]
            raise UserError(
                f"{path}: some scores, such as {extreme:g}, turn the means of the classes round; if they stand for "
                f"trials that failed, remove those, or give them the score {REJECT:g}"
            )


def check_like_dev(options: argparse.Namespace, ranges: list[ScoreRange], trials: Trials, scores: Array) -> None:
    """Each file of --eval must be of the same system as its file of --dev, and on the same scale."""
    for path, dev, known, values in zip(options.eval, options.dev, ranges, scores, strict=True):
        distances = [other.compared(values).distance for other in ranges]
        distance, spread, outside = known.compared(values)
        problem = f"its scores lie around {np.median(values):.3g}, far outside the range of those of {dev}"
        cure = "give both on one scale, or --as-is if the difference is real"
        if distance > _UNLIKE > 2 * min(distances):
            cure = f"they are like those of {options.dev[np.argmin(distances)]}, so give --eval in the order of --dev"
        elif trials.labelled and tendency(values, trials.target) * (known.targets.mean() - known.nontargets.mean()) < 0:
            problem = f"its scores run the other way than those of {dev}"
        elif distance <= _FOREIGN and not 0.5 < spread < 2:
            problem = f"its scores spread {spread:.2g} times as widely as those of {dev}"
        elif distance <= _FOREIGN and outside > _MOST_OUTSIDE:
            problem = f"{outside:.0%} of its scores lie outside the range of those of {dev}"
        elif distance <= _FOREIGN:
            problem = ""
        if problem and not options.as_is:
            raise UserError(f"{path}: {problem}; {cure}")
        if problem or distance > _UNLIKE or not 2 / 3 < spread < 1.5:
            print(f"warning: {path}: its scores are unlike those of {dev}, so the LLRs will be off", file=sys.stderr)


def bounded(ranges: list[ScoreRange], scores: Array) -> Array:
    return np.stack([known.bounded(file_scores) for known, file_scores in zip(ranges, scores, strict=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    files: dict[str, Any] = {"type": Path, "action": "append", "metavar": "SCORES"}
    parser.add_argument("--dev", required=True, help="one system's scores; once for each system", **files)
    parser.add_argument("--trials", type=Path, metavar="FILE", help="dev's labels, if its scores do not carry them")
    parser.add_argument("--eval", help="as many, in the same order (default: those of --dev)", **files)
    add_cost_options(parser)
    add_score_options(parser)
    parser.add_argument("--eval-columns", metavar="LIST", help="those of --eval, if they differ from --columns")
    parser.add_argument("--as-is", action="store_true", help="take --eval even if its scores lie far from dev's")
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
    ranges = ranges_of(options.dev, trials, scores)
    note_placeholders(options.dev, ranges, trials, scores)
    # As a trial without speech, one with a placeholder takes no part in the training.
    ordinary = np.stack(
        [np.where(known.is_placeholder(row), REJECT, row) for known, row in zip(ranges, scores, strict=True)]
    )
    check_direction(options.dev, trials, ordinary)
    calibration, dev_llrs = trained(trials, ordinary, given_costs(options).effective_prior)
    scores = bounded(ranges, scores)
    for path, weight, file_scores in zip(options.dev, calibration.weights, scores, strict=True):
        eer = Roc.of(file_scores, trials.target).eer()
        print(f"{path}: weight {-weight if options.negate else weight:.6g}, EER {eer:.2f}%")
    fused = f", cross-validated EER {Roc.of(dev_llrs, trials.target).eer():.2f}%" if len(scores) > 1 else ""
    print(f"offset {calibration.offset:.6g}; on dev, Cllr {cllr(calibration(scores), trials.target):.3f}{fused}")
    if options.eval:
        given = options.eval_columns.split(",") if options.eval_columns else options.columns
        columns = Columns(given, "--eval-columns")
        trials, first = read_any_scores(options.eval[0], columns)
        scores = with_others(trials, -first if options.negate else first, options.eval, columns, options.negate)
        check_like_dev(options, ranges, trials, scores)
        note_placeholders(options.eval, ranges, trials, scores)
        scores = bounded(ranges, scores)
    write_scores(options.output, trials, calibration(scores), labelled=True)


if __name__ == "__main__":
    run_program(main)
