"""A compensated kernel over numbered vectors, of which the first are the impostors.

Long vectors come as inner products, short ones as themselves; in the second form no
impostor-by-impostor matrix exists. The solver sees only the Kernel protocol.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from vcsvm.arrays import Array, blocks, row_blocks
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.preparation import unit_length


class Expansion(NamedTuple):
    """The function f(s) = Σ coefficients[i] K(rows[i], s) + bias of Campbell's eq. 1."""

    rows: Array
    coefficients: Array
    bias: float = 0.0
    summed: Array | None = None  # More terms, which a FeatureKernel has added up into one weight vector.


class Kernel(Protocol):
    impostors: int

    def block(self, rows: Array) -> Array:
        """K among `rows`, in float64."""

    def screen(self, models: Sequence[Expansion]) -> Array:
        """(models, impostors) scores without the bias, in float32."""

    def scores(self, models: Sequence[Expansion], rows: Array) -> Array:
        """(models, rows) scores, in float64."""

    def times(self, coefficients: Array) -> Array:
        """A float32 (models, impostors) matrix times the K of the impostors."""

    def sums(self, members: Array, coefficient: float) -> list[Expansion]:
        """For each row of a boolean (models, impostors) matrix, its impostors with one coefficient."""


def _stacked(models: Sequence[Expansion], width: int, dtype: type) -> sparse.csr_array:
    starts = np.cumsum([0] + [len(model.rows) for model in models])
    values: Array = np.concatenate([model.coefficients for model in models], dtype=dtype)
    return sparse.csr_array((values, np.concatenate([model.rows for model in models]), starts), (len(models), width))


def times_sparse(stacked: sparse.csr_array, matrix: Array) -> Array:
    """With many support vectors, a dense product is faster."""
    return (
        stacked.toarray() if 24 * stacked.nnz > np.prod(stacked.shape) and stacked.shape[0] > 8 else stacked
    ) @ matrix


def _biases(models: Sequence[Expansion]) -> Array:
    return np.array([model.bias for model in models])[:, None]


class GramKernel:
    """From stored inner products and factors, which all sweep points share (Karam's eq. 8)."""

    def __init__(self, products: Array, squares: Array, factors: Compensation, impostors: int, renorm: bool) -> None:
        """`products` is (n, all): the first n vectors, which models can be made of, against all of them.

        `squares` is (all,), the squared lengths. `factors.directions` is (all, r).
        """
        self.impostors, self._products, self._factors = impostors, products, factors
        z = factors.directions
        diagonal = factors.plain * squares + np.einsum("ir,ir,r->i", z, z, factors.weights)
        self._scale = 1 / np.sqrt(np.maximum(diagonal, 1e-12)) if renorm else np.ones(len(squares))
        self._square: Array | None = None

    def _among(self, rows: Array) -> Array:
        z = self._factors.directions[rows]
        block = self._factors.plain * self._products[np.ix_(rows, rows)] + (z * self._factors.weights) @ z.T
        return block * np.outer(self._scale[rows], self._scale[rows])

    def _tabulate(self) -> Array:
        """K among the first n vectors. Training reads it so often that it pays to form it once."""
        if self._square is None:
            n, factors = len(self._products), self._factors
            z = factors.directions[:n] * self._scale[:n, None]
            square = np.empty((n, n))
            for rows in blocks(n, 256):
                upto = slice(0, rows.stop)
                block = (z[rows] * factors.weights) @ z[upto].T
                block += self._products[rows, upto] * (factors.plain * self._scale[rows, None]) * self._scale[upto]
                square[rows, upto], square[upto, rows] = block, block.T
            self._square = square
        return self._square

    def block(self, rows: Array) -> Array:
        if self._square is None:
            return self._among(rows)
        return self._square.take(rows[:, None] * len(self._square) + rows)

    @cached_property
    def _single(self) -> Array:
        return self._tabulate()[:, : self.impostors].astype(np.float32)

    def screen(self, models: Sequence[Expansion]) -> Array:
        return times_sparse(_stacked(models, len(self._single), np.float32), self._single)

    def times(self, coefficients: Array) -> Array:
        return coefficients @ self._single[: self.impostors]

    def sums(self, members: Array, coefficient: float) -> list[Expansion]:
        return [Expansion(rows, np.full(len(rows), coefficient)) for rows in map(np.flatnonzero, members)]

    def coefficients(self, models: Sequence[Expansion]) -> sparse.csr_array:
        """(models, n): of the vectors as they are before any scaling."""
        stacked = _stacked(models, len(self._products), np.float64)
        stacked.data *= self._scale[stacked.indices]
        return stacked

    def scores(self, models: Sequence[Expansion], rows: Array) -> Array:
        n, z = len(self._products), self._factors.directions
        if self._square is not None and len(models) == 1 and rows.max(initial=0) < n:
            support, coefficients = models[0][:2]
            if 8 * len(support) > n:  # Whole rows are read faster than scattered values.
                return self._square[rows] @ np.bincount(support, coefficients, n) + _biases(models)
            return coefficients @ self._square[np.ix_(support, rows)] + _biases(models)
        stacked = self.coefficients(models)
        plain = times_sparse(stacked, self._products.take(rows, axis=1))
        low_rank = (times_sparse(stacked, np.ascontiguousarray(z[:n])) * self._factors.weights) @ z[rows].T
        return (self._factors.plain * plain + low_rank) * self._scale[rows] + _biases(models)


class FeatureKernel:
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
        summed = (0 if model.summed is None else model.summed for model in models)
        return np.stack(
            [m.coefficients @ self._features[m.rows] + more for m, more in zip(models, summed, strict=True)]
        )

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
