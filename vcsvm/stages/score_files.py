"""A sweep point's scores: as text for the user, and as an array in the order of the trials."""

from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.io import npy
from vcsvm.io.trials import Trials, write_scores
from vcsvm.recipe.output import Output

SCORES = "scores"


def store_scores(output: Output, folder: Path, trials: Trials, scores: Array) -> None:
    """Both hold the same numbers, so any tool gets our figures from the text."""
    if not np.isfinite(scores).all():
        raise ArithmeticError(f"{output.path}: a score is not a number")
    write_scores(folder / SCORES, trials, scores)
    npy.save(folder, scores=scores)
    output.commit(folder)


def load_scores(output: Output) -> Array:
    return np.array(npy.load(output.require(), SCORES))
