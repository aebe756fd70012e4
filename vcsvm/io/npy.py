"""Arrays of our own on disk. Nothing is ever pickled."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vcsvm.arrays import Array
from vcsvm.io.files import writing


def save(folder: Path, **arrays: Array) -> None:
    """Write each array as folder/NAME.npy."""
    for name, values in arrays.items():
        with writing(folder / f"{name}.npy") as stream:
            np.save(stream, values, allow_pickle=False)


def load(folder: str | Path, name: str) -> Array:
    """A read-only view of the file, which jobs on one machine share."""
    return np.asarray(np.load(Path(folder) / f"{name}.npy", mmap_mode="r", allow_pickle=False))


def save_bundle(path: Path, **arrays: Array) -> None:
    """Write several small arrays as one .npz file."""
    with writing(path) as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def load_bundle(path: str | Path) -> dict[str, Array]:
    with np.load(path, allow_pickle=False) as bundle:
        return dict(bundle)


def load_all(folder: Path, files: Iterable[str]) -> dict[str, Array]:
    return {name[:-4]: load(folder, name[:-4]) for name in files if name.endswith(".npy")}
