"""What plot_det.py and plot_calibration.py share: the options that name their curves, and the scores behind those."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from vcsvm.arrays import Array
from vcsvm.backend.points import Point
from vcsvm.errors import UserError
from vcsvm.io.score_options import add_score_options
from vcsvm.io.trials import read_scored_trials
from vcsvm.report import fonts
from vcsvm.report.cost_options import add_cost_options
from vcsvm.report.results import FUSION, Key, Results
from vcsvm.report.style import save_figure


def parse_curves(parser: argparse.ArgumentParser) -> argparse.Namespace:
    curves: dict[str, Any] = {"dest": "curves", "action": "append"}
    parser.add_argument("--curve", nargs=3, metavar=("LABEL", "SCORES", "TRIALS"), **curves)
    parser.add_argument(
        "--labelled", nargs=2, metavar=("LABEL", "SCORES"), help="scores that carry their labels", **curves
    )
    row = "LABEL", "EXP", "SYSTEM", "SET", "METHOD"
    parser.add_argument("--row", nargs=5, metavar=row, help="a tuned method, or a point: nap_corank64", **curves)
    add_score_options(parser)
    add_cost_options(parser)
    parser.add_argument("--title", default="")
    parser.add_argument("output", type=Path, metavar="OUTPUT", help="a .png, .pdf or .svg file")
    options = parser.parse_args()
    if not options.curves or options.output.suffix not in (".png", ".pdf", ".svg"):
        parser.error("at least one curve is needed, and an output that ends in .png, .pdf or .svg")
    return options


def _from_row(exp: Path, system: str, set_name: str, method: str, calibrated: bool) -> tuple[Array, Array]:
    results = Results.of_report(exp / "report")
    if set_name in {s.name for s in results.all_sets if not s.trials.labelled}:
        raise UserError(f"{exp}: {set_name} has no labels, and so no curve")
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
            scores, llrs = results.scored(keys[method], trial_set)
            if not calibrated:
                return scores, trial_set.trials.target
            if llrs is None:
                raise UserError(f"{exp} has no dev set, so its scores are not calibrated")
            return llrs, trial_set.trials.target
    raise UserError(f"{exp} has no row {system} {set_name} {method}; its methods there: {', '.join(tuned) or 'none'}")


def labelled_scores(options: argparse.Namespace, calibrated: bool) -> Iterator[tuple[str, Array, Array]]:
    """Yield each curve's label, its scores, and which of them are targets. A row gives its LLRs if `calibrated`."""
    for label, *words in options.curves:
        if len(words) == 4:  # From --row.
            exp, system, set_name, method = words
            yield label, *_from_row(Path(exp), system, set_name, method, calibrated)
        else:
            trial_list = Path(words[1]) if len(words) == 2 else None
            columns = options.columns, options.trial_columns
            trials, scores = read_scored_trials(Path(words[0]), trial_list, *columns, options.negate)
            yield label, scores, trials.target


def save(figure: Figure, output: Path) -> None:
    if fonts.lacks_letters(figure):
        print(f"{output}: {fonts.CURE}")
    save_figure(figure, output)
