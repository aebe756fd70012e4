"""Array types and seeded randomness, shared by the numerical modules."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def seed_of(*names: object) -> int:
    """A 64-bit number that depends on `names` alone, on every machine."""
    text = "\0".join(str(name) for name in names)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little")


def seeded(*names: object) -> np.random.Generator:
    """A generator seeded by, say, a purpose and an utterance id, so that job order cannot matter."""
    return np.random.default_rng(seed_of(*names))


def blocks(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover range(total)."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def row_blocks(matrix: Array) -> list[slice]:
    """Slices of rows that are small enough to be copied in float64."""
    return blocks(len(matrix), max(1, (1 << 21) // max(1, matrix.shape[1])))


def in_blocks(matrix: Array) -> Iterator[tuple[slice, Array]]:
    """Yield each block of rows with its slice, in sizes that suit a matrix product.

    Loops over a large background use this, since that background is a MatrixFile, which may not fit into memory.
    """
    for rows in blocks(len(matrix), max(1, (1 << 24) // max(1, matrix.shape[1]))):
        yield rows, np.asarray(matrix[rows])


def single_product(matrix: Array, right: Array) -> Array:
    """matrix @ right in float32, for a matrix with any number of rows."""
    product, right = np.empty((len(matrix), right.shape[1]), np.float32), right.astype(np.float32, copy=False)
    for rows, block in in_blocks(matrix):
        np.matmul(block, right, out=product[rows])
    return product


def squared_lengths(matrix: Array) -> Array:
    """Of each row."""
    squares = np.empty(len(matrix), np.float32)
    for rows, block in in_blocks(matrix):
        squares[rows] = np.vecdot(block, block)
    return squares


def encode(labels: Sequence[object]) -> Array:
    """Labels as integers from 0, in the order of their first appearance."""
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(label, len(codes)) for label in labels], np.intp)


def components(count: int, links: Array) -> Array:
    """Return the connected component of each of `count` nodes, in the graph whose edges are the (2, n) `links`."""
    graph = scipy.sparse.coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


def single_precision(values: Array) -> Array:
    """Convert to float32. Raises ValueError for values that it cannot hold; the caller adds the message's subject."""
    if not np.isfinite(values).all():
        raise ValueError("holds NaN or infinity; extract it again, or remove the utterance")
    if values.dtype == np.float32:
        return values
    largest, limits = np.abs(values).max(initial=0), np.finfo(np.float32)
    if largest > limits.max or 0 < largest < limits.tiny:
        raise ValueError(f"holds values up to {largest:.0e}, which single precision cannot keep; scale them all alike")
    return values.astype(np.float32)


def as_rows(vectors: ArrayLike, dimension: int | None = None) -> Array:
    """A float32 copy of what a caller gave, with one vector in each row. Raises ValueError."""
    rows = np.array(vectors, ndmin=2)
    if rows.dtype != np.float32:
        rows = rows.astype(np.float64)
    if rows.ndim != 2 or not rows.size or rows.shape[1] != (dimension or rows.shape[1]):
        raise ValueError(f"expected vectors of shape (n, {dimension or 'dimension'}), got {rows.shape}")
    try:
        if rows.dtype == np.float32:
            return single_precision(rows)
        return np.stack([single_precision(row) for row in rows])
    except ValueError as error:
        raise ValueError(f"a vector {error}") from None


def runs[T](items: Iterable[T], size: Callable[[T], int], least: int) -> Iterator[list[T]]:
    """Group consecutive items into lists whose sizes add up to at least `least`. The last list may be smaller."""
    waiting, count = [], 0
    for item in items:
        waiting.append(item)
        count += size(item)
        if count >= least:
            yield waiting
            waiting, count = [], 0
    if waiting:
        yield waiting
