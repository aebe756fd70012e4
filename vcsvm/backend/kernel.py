"""A compensated kernel over numbered vectors, of which the first are the impostors.

Long vectors come as inner products, and short ones as themselves. The solver sees only the class Kernel.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array, blocks, row_blocks
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.parts import add_low_rank, submatrix, times_sparse
from vcsvm.backend.preparation import unit_length
from vcsvm.backend.products import LastBlock, Products, weighted_sums
from vcsvm.compiled.algebra import sparse_product

_VALUES_OF_A_MODEL = 150_000  # About so many of K go into training one.
_LARGEST_TABLE = 1 << 28


class Expansion(NamedTuple):
    """The function f(s) = Σ coefficients[i] K(rows[i], s) + bias of Campbell's eq. 1."""

    rows: Array
    coefficients: Array
    bias: float = 0.0
    summed: Array | None = None  # More terms, which a FeatureKernel has added up into one weight vector.


class Kernel(ABC):
    impostors: int
    models_at_once = 256
    terms = 0.0  # If K is a difference, the size of its terms, on which the rounding of `screen` depends.

    @abstractmethod
    def block(self, rows: Array) -> Array:
        """K among `rows`, in float64."""

    def expect(self, models: int) -> None:  # noqa: B027
        """So many are about to be trained."""

    def successive_blocks(self) -> Callable[[Array], Array]:
        """`block`, for sets of rows that each have much in common with the one before."""
        return self.block

    @abstractmethod
    def screen(self, models: Sequence[Expansion]) -> Array:
        """(models, impostors) scores without the bias, in float32."""

    @abstractmethod
    def scores(self, models: Sequence[Expansion], rows: Array) -> Array:
        """(models, rows) scores, in float64."""

    @abstractmethod
    def times(self, coefficients: Array) -> Array:
        """A float32 (models, impostors) matrix times the K of the impostors."""

    def sums(self, members: Array, coefficient: float) -> list[Expansion]:
        """For each row of a boolean (models, impostors) matrix, its impostors with one coefficient."""
        return [Expansion(rows, np.full(len(rows), coefficient)) for rows in map(np.flatnonzero, members)]


def _biases(models: Sequence[Expansion]) -> Array:
    return np.array([model.bias for model in models])[:, None]


def _terms(models: Sequence[Expansion]) -> tuple[Array, Array, Array]:
    """For each term of all models: the model's number, the row and the coefficient."""
    numbers = np.repeat(np.arange(len(models)), [len(model.rows) for model in models])
    return numbers, np.concatenate([m.rows for m in models]), np.concatenate([m.coefficients for m in models])


class FactoredKernel(Kernel):
    """The plain inner product, and a correction of low rank (Karam's eq. 8)."""

    def __init__(self, products: Products, factors: Compensation, renorm: bool) -> None:
        """`factors.directions` is (all, r)."""
        self._products, self._z = products, np.ascontiguousarray(factors.directions)
        self._plain, self._weights = factors.plain, np.array(factors.weights, np.float64)
        self.impostors, self.models_at_once, self._scale = products.impostors, products.models_at_once, None
        self._table: Array | None = None
        squares = products.squares
        if renorm:
            diagonal = self._plain * squares + np.einsum("ir,ir,r->i", self._z, self._z, self._weights)
            self._scale = 1 / np.sqrt(np.maximum(diagonal, 1e-12))
            squares = squares * self._scale**2
        self.terms = (self._plain + np.abs(self._weights).max(initial=0)) * squares.max(initial=0)

    def _add_correction(self, block: Array, rows: Array, columns: Array) -> Array:
        if self._table is not None and max(rows.max(initial=0), columns.max(initial=0)) < len(self._table):
            block += submatrix(self._table, rows, columns)
        else:
            add_low_rank(block, self._z, self._weights, rows, columns)
        return block

    def expect(self, models: int) -> None:
        """A correction of nearly full rank is tabulated, if their blocks would cost more."""
        rows, values = np.arange(self._products.enrollable), min(models * _VALUES_OF_A_MODEL, _LARGEST_TABLE)
        if self._table is None and 4 * len(self._weights) > len(rows) and len(rows) ** 2 < values:
            self._table = np.zeros((len(rows),) * 2)
            for update, part in ((np.add, self._weights > 0), (np.subtract, self._weights < 0)):
                if part.any():  # A product with its own transpose takes half the time.
                    own = self._z[: len(rows)].compress(part, axis=1) * np.sqrt(np.abs(self._weights[part]))
                    update(self._table, own @ own.T, out=self._table)

    def _corrected(self, plain: Array, rows: Array, columns: Array) -> Array:
        block = self._add_correction(self._plain * plain, rows, columns)
        return block if self._scale is None else block * np.outer(self._scale[rows], self._scale[columns])

    def _between(self, rows: Array, columns: Array) -> Array:
        return self._corrected(self._products.between(rows, columns), rows, columns)

    def block(self, rows: Array) -> Array:
        return self._between(rows, rows)

    def successive_blocks(self) -> Callable[[Array], Array]:
        def first(rows: Array) -> Array:
            return self._corrected(self._products.among(rows), rows, rows)

        return partial(LastBlock(), self._between, first)

    def coefficients(self, models: Sequence[Expansion], dtype: type = np.float64) -> Array:
        """(models, all): of the vectors as they are before any scaling."""
        found: Array = np.zeros((len(models), len(self._z)), dtype)
        model, rows, values = _terms(models)
        values = values if self._scale is None else values * self._scale[rows]
        np.add.at(found.ravel(), model * len(self._z) + rows, values.astype(dtype))
        return found

    @cached_property
    def _single(self) -> Array:
        return self._z.astype(np.float32, copy=False)

    def _on_impostors(self, coefficients: Array) -> Array:
        coefficients = coefficients[:, : self._products.enrollable]
        sums = times_sparse(coefficients, self._single[: coefficients.shape[1]]) * self._weights.astype(np.float32)
        scores = sums @ self._single[: self.impostors].T
        if self._plain:
            scores += self._products.on_impostors(np.float32(self._plain) * coefficients)
        return scores if self._scale is None else scores * self._scale[: self.impostors].astype(np.float32)

    def screen(self, models: Sequence[Expansion]) -> Array:
        return self._on_impostors(self.coefficients(models, np.float32))

    def times(self, coefficients: Array) -> Array:
        scale = 1 if self._scale is None else self._scale[: self.impostors].astype(np.float32)
        return self._on_impostors(coefficients * scale)

    def scores(self, models: Sequence[Expansion], rows: Array) -> Array:
        scores = np.empty((len(models), len(rows)))
        for part in blocks(len(models), 256):
            coefficients = self.coefficients(models[part])
            low_rank = (weighted_sums(coefficients, self._z.__getitem__) * self._weights) @ self._z[rows].T
            scores[part] = self._plain * self._products.on(coefficients, rows) + low_rank
        return (scores if self._scale is None else scores * self._scale[rows]) + _biases(models)


class FeatureKernel(Kernel):
    """From the vectors themselves, transformed so that K is their plain inner product (Karam's eq. 5)."""

    def __init__(self, parts: Sequence[Array], explicit: Compensation, impostors: int, renorm: bool) -> None:
        """The vectors are the rows of `parts`, one after another. `explicit.directions` is (dimension, r)."""
        self.impostors = impostors
        self._features = np.empty((sum(map(len, parts)), parts[0].shape[1]), np.float32)
        root, start = explicit.root(), 0
        for part in parts:
            for rows in row_blocks(part):
                features = root.apply(part[rows].astype(np.float64))
                self._features[start + rows.start : start + rows.stop] = unit_length(features) if renorm else features
            start += len(part)

    def compact(self, models: Sequence[Expansion]) -> Array:
        """One weight vector for each model (Campbell's eq. 9)."""
        weights = np.empty((len(models), self._features.shape[1]))
        for part in blocks(len(models), 64):
            model, rows, values = _terms(models[part])
            weights[part] = sparse_product(
                len(weights[part]), model, np.arange(len(rows)), values, self._features[rows]
            )
        for n in (n for n, model in enumerate(models) if model.summed is not None):
            weights[n] += models[n].summed
        return weights

    def block(self, rows: Array) -> Array:
        features = self._features[rows].astype(np.float64)
        return features @ features.T

    def screen(self, models: Sequence[Expansion]) -> Array:
        return self.compact(models).astype(np.float32) @ self._features[: self.impostors].T

    def scores(self, models: Sequence[Expansion], rows: Array) -> Array:
        weights, scores = self.compact(models), np.empty((len(models), len(rows)))
        for part in blocks(len(rows), 8192):
            scores[:, part] = weights @ self._features[rows[part]].astype(np.float64).T
        return scores + _biases(models)

    def times(self, coefficients: Array) -> Array:
        features = self._features[: self.impostors]
        return (coefficients @ features) @ features.T

    def sums(self, members: Array, coefficient: float) -> list[Expansion]:
        totals = np.zeros((len(members), self._features.shape[1]))
        for part in blocks(self.impostors, 2048):
            totals += members[:, part].astype(np.float64) @ self._features[part].astype(np.float64)
        return [Expansion(np.zeros(0, np.intp), np.zeros(0), 0.0, coefficient * total) for total in totals]
