"""Results for single utterances that neighbouring score dirs have already. Eval sets often share most of theirs.

They are the columns of a matrix. Beside it, a number for each column stands for all that the column depends on.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array, seed_of
from vcsvm.io import npy

KEYS = "columns"


def column_keys(source: object, utterances: Iterable[str]) -> Array:
    return np.array([seed_of(source, utterance) for utterance in utterances], np.uint64)


def borrow(folders: Sequence[str | Path], name: str, keys: Array, matrix: Array) -> Array:
    """Fill the columns of `matrix` that NAME.npy has in one of the folders. Returns a mask of those that are left."""
    left = np.ones(len(keys), bool)
    for folder in folders:
        with suppress(OSError, ValueError, EOFError):
            theirs, values = np.array(npy.load(folder, KEYS)), npy.load(folder, name)
            # The keys are read twice, as another step may just be replacing the folder.
            if len(values) == len(matrix) and np.array_equal(theirs, npy.load(folder, KEYS)):
                _, mine, places = np.intersect1d(keys, theirs, return_indices=True)
                matrix[:, mine], left[mine] = values[:, places], False
    return left
