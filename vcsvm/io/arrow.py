"""Convert to and from pyarrow arrays through their buffers. pyarrow's usual conversions would load pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from vcsvm.arrays import Array

Cells = Any  # A pyarrow array; the package has no type annotations.


def of_texts(texts: Sequence[str]) -> Cells:
    encoded = [text.encode() for text in texts]
    buffers = np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded)
    return pa.LargeStringArray.from_buffers(len(texts), *map(pa.py_buffer, buffers))


def of_numbers(values: Array, missing: Array | None = None) -> Cells:
    valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    buffers = [valid, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def text(value: str) -> Any:
    return of_texts([value])[0]


def numbers(cells: Cells) -> Array:
    return np.concatenate([np.from_dlpack(chunk) for chunk in getattr(cells, "chunks", [cells])])


def joined(cells: Cells) -> bytes:
    """Return all texts as one string of bytes. `cells` must be the fresh result of a computation, not a slice."""
    return cells.buffers()[2][: int(np.frombuffer(cells.buffers()[1], np.int64)[len(cells)])].to_pybytes()
