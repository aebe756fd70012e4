"""A float32 matrix in a .npy file that is never in memory as a whole."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import UserError


@dataclass(frozen=True)
class MatrixFile:
    """It stands in for an array in code that goes through the rows in blocks.

    A slice of rows is a MatrixFile too. `np.asarray` maps its rows into memory, for as long as that array is in use.
    Rows that are picked by their numbers are read into a new array.
    """

    path: Path
    offset: int  # Of the first row, in bytes.
    shape: tuple[int, int]

    @classmethod
    def open(cls, path: Path) -> Any:
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        return cls(path, mapped.offset, mapped.shape)

    @classmethod
    def create(cls, path: Path, shape: tuple[int, int]) -> Any:
        offset = np.lib.format.open_memmap(path, "w+", np.float32, shape).offset
        with path.open("r+b") as stream:  # So that a full disk is noticed at once.
            os.posix_fallocate(stream.fileno(), 0, path.stat().st_size)
        return cls(path, offset, shape)

    def __len__(self) -> int:
        return self.shape[0]

    def _offset_of(self, row: int) -> int:
        return self.offset + 4 * self.shape[1] * row

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if not len(self):
            return np.zeros(self.shape, dtype or np.float32)
        return np.array(np.memmap(self.path, np.float32, "r", self.offset, self.shape), dtype, copy=copy)

    def __getitem__(self, rows: slice | Array) -> Any:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            return replace(self, offset=self._offset_of(start), shape=(stop - start, self.shape[1]))
        vectors = np.empty((len(rows), self.shape[1]), np.float32)
        with self.path.open("rb") as stream:
            for row, vector in zip(rows.tolist(), vectors, strict=True):
                if os.preadv(stream.fileno(), [vector.data], self._offset_of(row)) != vector.nbytes:
                    raise UserError(f"{self.path} is truncated; run the step that made it with --force")
        return vectors

    def __setitem__(self, rows: slice, values: Array) -> None:
        with self.path.open("r+b") as stream:
            stream.seek(self[rows].offset)
            stream.write(np.ascontiguousarray(values, np.float32).data)
