"""The back end of an exported system: as small as it can be while it still gives the scores of the experiment."""

import numpy as np

from vcsvm.backend.back_end import BackEnd, Options
from vcsvm.backend.points import Point
from vcsvm.backend.score_norm import Cohort
from vcsvm.backend.tuned import Tuned
from vcsvm.dirs.scores import ScoreDir
from vcsvm.errors import UserError
from vcsvm.evaluation.metrics import REJECT
from vcsvm.io.ark import read_matrix

SMALL_BYTES = 100e6  # A background up to this size is not rounded.
_CHECKED_MODELS, _CHECKED_TRIALS = 10, 50  # The trials are those of each model.
LLR_ERROR = 0.01  # By which rounding may move those trials. Others, which are not checked, may move a little more.
_ERROR_OF_EDITS = 0.05  # In deviations of dev's scores.


def _largest_error(tuned: Tuned, dev: ScoreDir) -> float:
    """By how much it differs from dev's scores on a sample of the trials.

    The errors grow with the scores, so the sample starts at the highest score.
    """
    trial_set, trials, root = dev.trial_set, dev.trial_set.trials, dev.trial_set.data.root
    enrolled, tested = trial_set.enrol_data.vectors.entries, trial_set.data.vectors.entries
    scores = dev.scores(tuned.point)
    scored = np.flatnonzero(scores != REJECT)
    if not len(scored):
        return 0.0
    scored = scored[np.argsort(-scores[scored], kind="stable")]
    models = list(dict.fromkeys(trials.model[scored].tolist()))
    errors = []
    for model in models[:: 1 + len(models) // _CHECKED_MODELS]:
        of_model = scored[trials.model[scored] == model]
        chosen = of_model[:: 1 + len(of_model) // _CHECKED_TRIALS]
        enrolment = read_matrix(enrolled, [u for u in trial_set.enrolments[model] if u in enrolled], root)
        tests = read_matrix(tested, [trials.tests[test] for test in trials.test[chosen]], root)
        errors.append(np.abs(tuned.score(tuned.enrol([enrolment]), tests)[0] - scores[chosen]).max())
    return float(max(errors))


def _check_edited_scorer(tuned: Tuned, dev: ScoreDir) -> None:
    """A system keeps each model as one weight vector. An edit of a scorer may give scores that this cannot express."""
    scores = dev.scores(tuned.point)
    scores = scores[scores != REJECT]
    error = _largest_error(tuned, dev)
    # Scores that are all but constant still differ by the rounding of single precision.
    if error and error > max(_ERROR_OF_EDITS * scores.std(), 1e-5 * np.abs(scores).max()):
        raise UserError(
            f"{tuned.point.name}: as a system it would score up to {error:.2g} otherwise than the experiment did. "
            "If your code reads a file that has changed, run the experiment with --stage 7 --force. "
            "If you have edited a scorer, edit `Tuned.score` in vcsvm/backend/tuned.py alike"
        )


def tuned_for_export(
    back_end: BackEnd, point: Point, options: Options, cohort: Cohort | None, dev: ScoreDir, allowed_error: float
) -> Tuned:
    """Large supervectors get the fewest bits that keep dev's scores within `allowed_error`. At 0 none are rounded."""
    needs_background = point.scorer == "svm" or cohort is not None
    if allowed_error and needs_background and back_end.form.long and back_end.vectors.nbytes > SMALL_BYTES:
        for bits in (10, 16):
            tuned = Tuned.of(back_end, point, options, cohort, small=True, bits=bits)
            if _largest_error(tuned, dev) <= allowed_error:
                return tuned
            del tuned  # Its memory is needed.
    tuned = Tuned.of(back_end, point, options, cohort, small=True)
    if dev.index.get("code"):
        _check_edited_scorer(tuned, dev)
    return tuned
