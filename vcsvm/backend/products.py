"""The plain inner products of numbered vectors, which all sweep points share: stored, or computed as they are needed.

Neither form copies the background, so the jobs on one machine share its files.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from vcsvm.arrays import Array, blocks, in_blocks, single_product, squared_lengths

Between = Callable[[Array, Array], Array]  # From two sets of rows to their values in a symmetric matrix.
_REMEMBERED_BYTES = 1 << 28


class LastBlock:
    """Computes square blocks of a symmetric matrix, and reuses the values that the previous block had."""

    def __init__(self) -> None:
        self.rows, self.values = np.zeros(0, np.intp), np.zeros((0, 0))

    def __call__(self, between: Between, rows: Array) -> Array:
        places, new = np.zeros(0, np.intp), np.arange(len(rows))
        if len(self.rows):
            order = self.rows.argsort()
            places = order.take(self.rows[order].searchsorted(rows), mode="clip")
            new = np.flatnonzero(self.rows[places] != rows)
        if 2 * len(new) > len(rows):
            values = between(rows, rows)
        else:
            values = self.values.take(places, axis=0).take(places, axis=1)
            if len(new):
                new_values = between(rows[new], rows)
                values[new] = new_values
                values[:, new] = new_values.T
        self.rows, self.values = rows, values
        return values


def numbered(background: Array, others: Array, rows: Array) -> Array:
    """Vectors by number: those of the background come first, and then the others."""
    if not len(background):
        return others[rows]
    vectors, outside = background[np.minimum(rows, len(background) - 1)], rows >= len(background)
    vectors[outside] = others[rows[outside] - len(background)]
    return vectors


def sparse_times(coefficients: Array | sparse.csr_array, matrix: Array) -> Array:
    """Their product. Unless most of the coefficients are zero, a dense product is the faster."""
    if sparse.issparse(coefficients) and 16 * coefficients.size > coefficients.shape[0] * coefficients.shape[1]:
        coefficients = sparse.csr_array(coefficients).toarray()
    return coefficients @ matrix


def _used_columns(coefficients: sparse.csr_array) -> tuple[Array, sparse.csr_array]:
    """The columns that hold any coefficient, and the matrix of those alone."""
    used, columns = np.unique(coefficients.indices, return_inverse=True)
    return used, sparse.csr_array((coefficients.data, columns, coefficients.indptr), (coefficients.shape[0], len(used)))


def weighted_sums(coefficients: sparse.csr_array, vectors: Callable[[Array], Array]) -> Array:
    """(models, n) coefficients times n vectors, of which only those that are used are fetched, some at a time."""
    used, coefficients = _used_columns(coefficients)
    sums = np.zeros((coefficients.shape[0], vectors(used[:0]).shape[1]), coefficients.dtype)
    parts = blocks(len(used), max(256, (1 << 22) // max(1, sums.shape[1])))
    for part in parts:
        sums += sparse_times(coefficients[:, part] if len(parts) > 1 else coefficients, vectors(used[part]))
    return sums


class Products(ABC):
    def __init__(self, squares: Array, impostors: int, enrollable: int) -> None:
        """`squares` are the squared lengths of all vectors. Models can be made of the first `enrollable` ones."""
        self.squares, self.impostors, self.enrollable = squares, impostors, enrollable

    @abstractmethod
    def between(self, rows: Array, columns: Array) -> Array:
        """The (rows, columns) inner products of enrollable vectors, in float64."""

    @abstractmethod
    def on_impostors(self, coefficients: Array | sparse.csr_array) -> Array:
        """The (models, impostors) inner products of weighted sums of the first vectors, in float32."""

    @abstractmethod
    def on(self, coefficients: sparse.csr_array, rows: Array) -> Array:
        """The (models, rows) inner products of weighted sums of vectors with the vectors `rows`, in float64."""


class StoredProducts(Products):
    def __init__(self, gram: Array, cross: Array, enrolment: Array, squares: Array, impostors: int) -> None:
        """`gram` is (background, background), `cross` (background, others) and `enrolment` (enrolled, others)."""
        super().__init__(squares, impostors, len(gram) + len(enrolment))
        self._gram, self._cross = np.ascontiguousarray(gram), cross
        self._enrolment = np.hstack([cross[:, : len(enrolment)].T, enrolment])  # (enrolled, all vectors)

    def between(self, rows: Array, columns: Array) -> Array:
        """Here the columns may be any vectors."""
        size = len(self._gram)
        if not size:
            return self._enrolment[np.ix_(rows, columns)]
        last = size - 1  # It stands in for the other vectors, whose values are filled in below.
        products = self._gram.take(np.minimum(rows, last)[:, None] * size + np.minimum(columns, last))
        others = np.flatnonzero(columns >= size)
        if len(others):
            products[:, others] = self._cross[np.minimum(rows, last)[:, None], columns[others] - size]
        enrolled = np.flatnonzero(rows >= size)
        if len(enrolled):
            products[enrolled] = self._enrolment[rows[enrolled, None] - size, columns]
        return products

    @cached_property
    def _with_impostors(self) -> Array:
        return np.vstack([part[:, : self.impostors] for part in (self._gram, self._enrolment)], dtype=np.float32)

    def on_impostors(self, coefficients: Array | sparse.csr_array) -> Array:
        return sparse_times(coefficients, self._with_impostors[: coefficients.shape[1]])

    def on(self, coefficients: sparse.csr_array, rows: Array) -> Array:
        return weighted_sums(coefficients, lambda used: self._with(used, rows))

    def _with(self, used: Array, rows: Array) -> Array:
        """`between`, for many rows on both sides."""
        size = len(self._gram)
        if not len(rows) or rows.min() < size:
            return self.between(used, rows)
        background, enrolled = used[used < size], used[used >= size]  # They are sorted.
        parts = self._cross[background].take(rows - size, axis=1), self._enrolment[enrolled - size].take(rows, axis=1)
        return np.vstack(parts)


class ComputedProducts(Products):
    """For a large background. Its products are computed in float32, the precision of the vectors themselves."""

    def __init__(self, background: Array, others: Array, impostors: int) -> None:
        squares = np.concatenate([squared_lengths(background), squared_lengths(others)], dtype=np.float64)
        super().__init__(squares, impostors, len(squares))
        self._background, self._others = background, others
        self._vectors = partial(numbered, background, others)
        self._last_blocks: dict[int, LastBlock] = {}  # By a model's first row. The oldest comes first.
        self._bytes = 0

    def _computed(self, rows: Array, columns: Array) -> Array:
        left = self._vectors(rows)
        if columns is rows:
            return left @ left.T
        products = np.empty((len(rows), len(columns)), np.float32)
        for part in blocks(len(columns), 64):
            products[:, part] = left @ self._vectors(columns[part]).T
        return products

    def between(self, rows: Array, columns: Array) -> Array:
        """A model's working set changes little from point to point, so its square block is kept."""
        if columns is not rows:
            return self._computed(rows, columns).astype(np.float64)
        block = self._last_blocks.pop(int(rows[0]), None) or LastBlock()
        self._bytes += 4 * len(rows) ** 2 - block.values.nbytes
        while self._last_blocks and self._bytes > _REMEMBERED_BYTES:
            self._bytes -= self._last_blocks.pop(next(iter(self._last_blocks))).values.nbytes
        self._last_blocks[int(rows[0])] = block
        return block(self._computed, rows).astype(np.float64)

    def _sums(self, coefficients: Array | sparse.csr_array) -> Array:
        """The (models, dimension) weighted sums of the first vectors."""
        by_column = sparse.csc_array(coefficients, dtype=np.float32)
        sums = np.zeros((by_column.shape[0], self._others.shape[1]), np.float32)
        size = len(self._background)
        for weights, vectors in ((by_column[:, :size], self._background), (by_column[:, size:], self._others)):
            for rows, block in in_blocks(vectors[: weights.shape[1]]):
                if (part := weights[:, rows]).size:
                    sums += sparse_times(part, block)
        return sums

    def on_impostors(self, coefficients: Array | sparse.csr_array) -> Array:
        return single_product(self._background[: self.impostors], self._sums(coefficients).T).T

    def on(self, coefficients: sparse.csr_array, rows: Array) -> Array:
        sums = weighted_sums(coefficients, self._vectors)
        products = np.empty((coefficients.shape[0], len(rows)))
        for part in blocks(len(rows), 256):
            products[:, part] = sums @ self._vectors(rows[part]).T
        return products
