"""The plain inner products of numbered vectors, which all sweep points share: stored, or computed as they are needed.

Neither form copies the background, so the jobs on one machine share its mapped files.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from vcsvm.arrays import Array, blocks
from vcsvm.backend.parts import submatrix, times_sparse
from vcsvm.backend.preparation import inner_products

Between = Callable[[Array, Array], Array]  # From two sets of rows to their values in a symmetric matrix.
_REMEMBERED_BYTES = 1 << 28


class LastBlock:
    """Square blocks of a symmetric matrix. Of each, only what the one before lacks is computed."""

    def __init__(self) -> None:
        self.rows, self.values = np.zeros(0, np.intp), np.zeros((0, 0))

    def __call__(self, between: Between, whole: Callable[[Array], Array], rows: Array) -> Array:
        places, new = np.zeros(0, np.intp), np.arange(len(rows))
        if len(self.rows):
            order = self.rows.argsort()
            places = order.take(self.rows[order].searchsorted(rows), mode="clip")
            new = np.flatnonzero(self.rows[places] != rows)
        if 2 * len(new) > len(rows):
            values = whole(rows)
        else:
            values = submatrix(self.values, places, places)
            values[:, new] = across = between(rows, rows[new])
            values[new] = across.T
        self.rows, self.values = rows, values
        return values


def numbered(background: Array, others: Array, rows: Array) -> Array:
    """Vectors by number."""
    if not len(background):
        return others[rows]
    vectors, outside = background.take(rows, axis=0, mode="clip"), rows >= len(background)
    vectors[outside] = others[rows[outside] - len(background)]
    return vectors


def weighted_sums(coefficients: Array, vectors: Callable[[Array], Array]) -> Array:
    """(models, n) coefficients times n vectors, of which only those that are used are fetched, a few at a time."""
    used = np.flatnonzero(coefficients.any(axis=0))
    sums = np.zeros((len(coefficients), vectors(used[:0]).shape[1]), coefficients.dtype)
    for rows in (used[part] for part in blocks(len(used), max(256, (1 << 22) // max(1, sums.shape[1])))):
        sums += times_sparse(coefficients[:, rows], vectors(rows))
    return sums


class Products(ABC):
    models_at_once = 256

    def __init__(self, squares: Array, impostors: int, enrollable: int) -> None:
        """`squares` are those of all lengths. The first vectors are the impostors, and the `enrollable` ones."""
        self.squares, self.impostors, self.enrollable = squares, impostors, enrollable
        self._blocks, self._bytes = dict[int, LastBlock](), 0

    @abstractmethod
    def between(self, rows: Array, columns: Array) -> Array:
        """In float64, for vectors that models can be made of."""

    @abstractmethod
    def on_impostors(self, coefficients: Array) -> Array:
        """(models, impostors), for float32 coefficients on the first vectors."""

    @abstractmethod
    def on(self, coefficients: Array, rows: Array) -> Array:
        """(models, rows) in float64."""

    def among(self, rows: Array) -> Array:
        """A model's first row is its own, and its other rows change little from point to point, so they are kept."""
        block = self._blocks.pop(key := int(rows[0]), None) or LastBlock()
        self._bytes += 8 * len(rows) ** 2 - block.values.nbytes
        while self._blocks and self._bytes > _REMEMBERED_BYTES:
            self._bytes -= self._blocks.pop(next(iter(self._blocks))).values.nbytes
        self._blocks[key] = block
        return block(self.between, lambda rows: self.between(rows, rows), rows)


class StoredProducts(Products):
    def __init__(self, gram: Array, cross: Array, enrolment: Array, squares: Array, impostors: int) -> None:
        """Of the background with itself, of it with the other vectors, and of the first of those with them all."""
        super().__init__(squares, impostors, len(gram) + len(enrolment))
        self._gram, self._cross = np.ascontiguousarray(gram), np.ascontiguousarray(cross)
        self._enrolment = np.ascontiguousarray(np.hstack([cross[:, : len(enrolment)].T, enrolment]))

    def between(self, rows: Array, columns: Array) -> Array:
        n, found = len(self._gram), submatrix(self._gram, rows, columns)
        if len(enrolled := (rows >= n).nonzero()[0]):
            found[enrolled] = across = self._enrolment[rows[enrolled, None] - n, columns]
        if len(enrolled := (columns >= n).nonzero()[0]):
            found.T[enrolled] = across if columns is rows else self._enrolment[columns[enrolled, None] - n, rows]
        return found

    @cached_property
    def _single(self) -> Array:
        return np.vstack([part[:, : self.impostors] for part in (self._gram, self._enrolment)], dtype=np.float32)

    def on_impostors(self, coefficients: Array) -> Array:
        return times_sparse(coefficients, self._single[: coefficients.shape[1]])

    def on(self, coefficients: Array, rows: Array) -> Array:
        n, used = len(self._gram), np.flatnonzero(coefficients.any(axis=0))
        (own, enrolled), inside = np.split(used, [used.searchsorted(n)]), rows < n
        found = times_sparse(coefficients.take(enrolled, axis=1), submatrix(self._enrolment, enrolled - n, rows))
        for part, matrix, first in ((inside, self._gram, 0), (~inside, self._cross, n)):
            if len(own) and part.any():
                block = submatrix(matrix, own, rows[part] - first)
                found[:, slice(None) if part.all() else part] += times_sparse(coefficients.take(own, axis=1), block)
        return found


class ComputedProducts(Products):
    models_at_once = 64

    def __init__(self, background: Array, others: Array, impostors: int) -> None:
        squares = np.concatenate([np.vecdot(part, part) for part in (background, others)], dtype=np.float64)
        super().__init__(squares, impostors, len(squares))
        self._vectors, self._impostors = partial(numbered, background, others), background[:impostors]

    def between(self, rows: Array, columns: Array) -> Array:
        left = self._vectors(rows)
        return inner_products(left, left if columns is rows else self._vectors(columns), width=512)

    def on_impostors(self, coefficients: Array) -> Array:
        own, others = np.split(coefficients, [self.impostors], axis=1)
        sums = times_sparse(own, self._impostors)
        sums += weighted_sums(others, lambda rows: self._vectors(self.impostors + rows))
        return sums @ self._impostors.T

    def on(self, coefficients: Array, rows: Array) -> Array:
        sums, found = weighted_sums(coefficients, self._vectors), np.empty((len(coefficients), len(rows)))
        for part in blocks(len(rows), 256):
            found[:, part] = sums @ self._vectors(rows[part]).T
        return found
