"""Arrays on disk. Nothing is ever pickled."""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import as_input_errors
from vcsvm.io.files import StrPath, writing


def write_array(stream: BinaryIO, values: Array) -> None:
    """In the .npy format.

    numpy gets only the stream's `write`. Given the file itself, it would write through C's buffers, and say nothing if
    the disk fills within the last of them.
    """
    np.save(SimpleNamespace(write=stream.write), values, allow_pickle=False)


def save(folder: Path, **arrays: Array) -> None:
    """Write each array as folder/NAME.npy."""
    for name, values in arrays.items():
        with writing(folder / f"{name}.npy") as stream:
            write_array(stream, values)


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


@as_input_errors()
def save_kind(path: StrPath, kind: str, version: int, **arrays: Array) -> None:
    """A bundle that says what it is. It is the user's to keep, so it is synced."""
    with writing(Path(path), sync=True) as stream:
        np.savez(stream, allow_pickle=False, vcsvm_format=np.array(version), kind=np.array(kind), **arrays)


def load_kind(path: StrPath, kind: str, newest: int) -> dict[str, Array]:
    """Raises ValueError for any other file."""
    try:
        bundle = load_bundle(Path(path))
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or is not a saved {kind}") from error
    if str(bundle.pop("kind", "")) != kind:
        raise ValueError(f"{path} is not a saved {kind}")
    version = bundle.pop("vcsvm_format")
    if version > newest:
        raise ValueError(f"{path} has format {version}, but this vcsvm reads up to {newest}")
    return bundle
