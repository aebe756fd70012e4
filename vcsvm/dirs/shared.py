"""Results for single utterances that neighbouring score dirs have already. Eval sets often share most of theirs.

They are the columns of a matrix. Each column has a key: a hash of all that the column depends on.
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
    """Fill the columns of `matrix` that NAME.npy has in one of the folders. Returns a mask of those still missing."""
    is_missing = np.ones(len(keys), bool)
    for folder in folders:
        with suppress(OSError, ValueError, EOFError):
            stored_keys, values = np.array(npy.load(folder, KEYS)), npy.load(folder, name)
            # The keys are read twice, as another step may just be replacing the folder.
            if len(values) == len(matrix) and np.array_equal(stored_keys, npy.load(folder, KEYS)):
                _, columns, stored_columns = np.intersect1d(keys, stored_keys, return_indices=True)
                matrix[:, columns] = values[:, stored_columns]
                is_missing[columns] = False
    return is_missing
