"""The jobs of score_gmm.py."""

from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.score_norm import on_others
from vcsvm.dirs.frames import StoredStatistics, read_frames
from vcsvm.gmm.likelihood_ratio import AdaptedModels, map_offsets
from vcsvm.io import npy
from vcsvm.io.dubm import read_dubm
from vcsvm.io.output import scratch


def adapt(folder: Path, _: str, statistics: list[Any], models: list[tuple[int, list[str]]]) -> None:
    """Each model is some utterances in one of the `statistics`."""
    opened = [StoredStatistics(**part) for part in statistics]
    offsets = np.zeros((*opened[0].gmm.means.shape, len(models)), np.float32)
    for column, (n, utterances) in enumerate(models):
        if utterances:
            offsets[:, :, column] = map_offsets(*opened[n].read(utterances), opened[0].relevance)
    npy.save(scratch(folder), offsets=offsets)


def _ratios(folder: Path, ubm: str, top: int, frames: Any, models: Array) -> Array:
    """(models, utterances), for those columns of the offsets."""
    adapted = AdaptedModels(read_dubm(Path(ubm)), npy.load(scratch(folder), "offsets").take(models, axis=2))
    rows: list[Any] = [
        sum(adapted.score(piece, top) * (len(piece) / count) for piece in speech)
        for _, count, speech in read_frames(**frames)
    ]
    return np.stack(rows, axis=1)


def score_tests(folder: Path, name: str, ubm: str, top: int, frames: Any, cohort: int, models: list[list[int]]) -> None:
    """For each test, the ratios of its `models`, and of the first `cohort` ones."""
    needed = np.unique(np.concatenate([np.arange(cohort), *models]).astype(np.intp))
    ratios = _ratios(folder, ubm, top, frames, needed)
    own = np.concatenate([row[np.searchsorted(needed, wanted)] for row, wanted in zip(ratios.T, models, strict=True)])
    npy.save_bundle(scratch(folder) / f"{name}.npz", own=own, cohort=ratios[:cohort])


def score_cohort(
    folder: Path, name: str, ubm: str, top: int, frames: Any, models: list[int], speakers: list[int], own: list[int]
) -> None:
    """The ratios of a range of `models` on some of the cohort, whose speakers are `own`.

    It starts with one model for each of the `speakers`. Of those, only sums over the other speakers are kept.
    """
    among, ratios = np.split(_ratios(folder, ubm, top, frames, np.arange(*models)), [len(speakers)])
    sums = on_others(among, np.array(speakers), np.array(own))
    npy.save_bundle(scratch(folder) / f"{name}.npz", ratios=ratios, sums=sums)
