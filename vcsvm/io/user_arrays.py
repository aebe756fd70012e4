"""Arrays as users have saved them: .npy, .npz or text. Pickles are never loaded."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vcsvm.arrays import Array, single_precision
from vcsvm.errors import UserError, first_few
from vcsvm.io.vector_table import read_vector_table

_NUMPY_STARTS = b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06"
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]")


def numbers(given: ArrayLike, name: object) -> Array:
    """A user's array, as finite float32."""
    try:
        values = np.asarray(given)
        if values.dtype.kind not in "fiu":
            raise ValueError(f"holds {values.dtype.name.rstrip('0123456789')} values, not real numbers")
        return single_precision(values if values.dtype == np.float32 else values.astype(np.float64))
    except ValueError as error:
        raise UserError(f"{name}: {error}") from error


def _refuse_pickles(path: Path, start: bytes) -> None:
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            is_pickle = any(name.endswith(".pkl") for name in archive.namelist())
    else:
        is_pickle = bool(_PICKLE_START.match(start))
    if is_pickle:
        is_torch = start.startswith(b"PK") or path.suffix.lower() in (".pt", ".pth")
        kind, load = ("from torch.save", "torch.load(FILE)") if is_torch else ("a pickle", "pickle.load(STREAM)")
        raise UserError(
            f"{path}: is {kind}, and pickles are never loaded, as they can run code. If you trust it, convert it: "
            f"x = {load}; numpy.save('x.npy', x) for one tensor, or numpy.savez('x.npz', **x) for a dict of them"
        )


def is_from_numpy(path: Path) -> bool:
    """Whether it is a .npy or .npz file, by its contents. Raises UserError for a pickle."""
    with path.open("rb") as stream:
        start = stream.read(8)
    _refuse_pickles(path, start)
    return start.startswith(_NUMPY_STARTS)


class Bundle(Mapping[str, Array]):
    """The arrays of a .npz file, each read when it is asked for."""

    def __init__(self, path: Path, arrays: Mapping[str, Array]) -> None:
        self._path, self._arrays = path, arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __getitem__(self, name: str) -> Array:
        try:
            values = self._arrays[name]
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise UserError(
                f"{self._path}: its array '{name}' has the dtype object, as text from pandas has; save it as "
                f"numpy.array({name}, dtype=str), or if it holds vectors as numpy.stack({name})"
            ) from error
        if not isinstance(values, np.ndarray):
            raise UserError(f"{self._path}: is a zip file, but {name} in it is no array; save them with numpy.savez")
        return values


@contextmanager
def reading(path: Path) -> Iterator[Any]:
    """A .npy file as an array, or a .npz file as a Bundle."""
    try:
        with path.open("rb") as stream:
            saved = np.load(stream, allow_pickle=False)
            yield saved if isinstance(saved, np.ndarray) else Bundle(path, saved)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "pickle" in str(error):
            raise UserError(
                f"{path}: has the dtype object, and pickles are never loaded. Save text as numpy.array(x, dtype=str), "
                "a list of vectors as numpy.stack(x), and a dict with numpy.savez(FILE, **x)"
            ) from error
        raise UserError(f"{path}: is truncated or damaged ({error}); copy it again") from error


def read_numbers(path: Path) -> Array:
    """The one array of a .npy, .npz or text file."""
    if not is_from_numpy(path):
        return numbers(read_vector_table(path).vectors, path)
    with reading(path) as saved:
        if isinstance(saved, Bundle):
            arrays = [name for name in saved if saved[name].dtype.kind == "f" and saved[name].size > 1]
            if len(arrays) != 1:
                raise UserError(f"{path}: must hold one array of floats, but has {first_few(saved) or 'none'}")
            return numbers(saved[arrays[0]], path)
        return numbers(saved, path)
