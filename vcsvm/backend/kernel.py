"""A compensated kernel over numbered vectors, of which the first are the impostors.

Long vectors come as inner products, and short ones as themselves.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from vcsvm.arrays import Array, blocks, row_blocks
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.preparation import unit_length
from vcsvm.backend.products import ComputedProducts, LastBlock, Products, sparse_times, weighted_sums
from vcsvm.svm.kernel import Expansion, Kernel

_VALUES_OF_A_MODEL = 150_000  # About so many values of K go into training one.
_LARGEST_TABLE = 1 << 28


def _biases(models: Sequence[Expansion]) -> Array:
    return np.array([model.bias for model in models])[:, None]


def _coefficients(models: Sequence[Expansion], vectors: int) -> sparse.csr_array:
    """The coefficients of all models, as a sparse (models, vectors) matrix."""
    ends = np.cumsum([0, *(len(model.rows) for model in models)])
    values, rows = np.concatenate([m.coefficients for m in models]), np.concatenate([m.rows for m in models])
    return sparse.csr_array((values, rows, ends), shape=(len(models), vectors))


class FactoredKernel(Kernel):
    """The plain inner product, and a correction of low rank (Karam's eq. 8)."""

    def __init__(self, products: Products, factors: Compensation, renorm: bool) -> None:
        """`factors.directions` is (vectors, rank): the factors z of each vector."""
        self._products, self._z = products, np.ascontiguousarray(factors.directions)
        self._plain, self._weights = factors.plain, np.array(factors.weights, np.float64)
        self.impostors, self.is_costly = products.impostors, isinstance(products, ComputedProducts)
        self._scales = np.ones(len(self._z))  # What each vector is multiplied by.
        self._renorm = renorm
        self._correction_table: Array | None = None
        if renorm:
            diagonal = self._plain * products.squares + np.einsum("ir,ir,r->i", self._z, self._z, self._weights)
            self._scales = 1 / np.sqrt(np.maximum(diagonal, 1e-12))
        longest = (products.squares * self._scales**2).max(initial=0)
        self.largest_term = (self._plain + np.abs(self._weights).max(initial=0)) * longest

    def prepare_for(self, models: int) -> None:
        """A correction of nearly full rank, such as WCCN's, is tabulated if the models' blocks would cost more."""
        size = self._products.enrollable
        is_worth_it = 4 * len(self._weights) > size and size**2 < min(models * _VALUES_OF_A_MODEL, _LARGEST_TABLE)
        if is_worth_it and self._correction_table is None:
            self._correction_table = np.zeros((size, size))
            for update, chosen in ((np.add, self._weights > 0), (np.subtract, self._weights < 0)):
                if chosen.any():  # A product with its own transpose takes half the time.
                    root = self._z[:size].compress(chosen, axis=1) * np.sqrt(np.abs(self._weights[chosen]))
                    update(self._correction_table, root @ root.T, out=self._correction_table)

    def _between(self, rows: Array, columns: Array) -> Array:
        block = self._plain * self._products.between(rows, columns)
        table = self._correction_table
        if table is not None and max(rows.max(initial=0), columns.max(initial=0)) < len(table):
            block += table[np.ix_(rows, columns)]
        else:
            block += (self._z[rows] * self._weights) @ self._z[columns].T
        if self._renorm:
            block *= np.outer(self._scales[rows], self._scales[columns])
        return block

    def block(self, rows: Array) -> Array:
        return self._between(rows, rows)

    def successive_blocks(self) -> Callable[[Array], Array]:
        """Computed products remember their own last block, which also serves the next point."""
        return self.block if self.is_costly else partial(LastBlock(), self._between)

    def coefficients(self, models: Sequence[Expansion]) -> sparse.csr_array:
        """The (models, vectors) coefficients that apply to the vectors before their scaling to unit length."""
        coefficients = _coefficients(models, len(self._z))
        coefficients.data *= self._scales[coefficients.indices]
        return coefficients

    @cached_property
    def _z_single(self) -> Array:
        return self._z.astype(np.float32, copy=False)

    def _on_impostors(self, coefficients: Array | sparse.csr_array) -> Array:
        """The (models, impostors) scores without bias, from float32 coefficients on the first vectors."""
        factors = sparse_times(coefficients, self._z_single[: coefficients.shape[1]])
        scores = (factors * self._weights.astype(np.float32)) @ self._z_single[: self.impostors].T
        if self._plain:
            scores += self._products.on_impostors(np.float32(self._plain) * coefficients)
        if self._renorm:
            scores *= self._scales[: self.impostors].astype(np.float32)
        return scores

    def impostor_scores(self, models: Sequence[Expansion]) -> Array:
        return self._on_impostors(self.coefficients(models)[:, : self._products.enrollable].astype(np.float32))

    def times(self, coefficients: Array) -> Array:
        return self._on_impostors(coefficients * self._scales[: self.impostors].astype(np.float32))

    def scores(self, models: Sequence[Expansion], rows: Array) -> Array:
        scores = np.empty((len(models), len(rows)))
        for part in blocks(len(models), 256):
            coefficients = self.coefficients(models[part])
            correction = (weighted_sums(coefficients, self._z.__getitem__) * self._weights) @ self._z[rows].T
            scores[part] = self._plain * self._products.on(coefficients, rows) + correction
        return scores * self._scales[rows] + _biases(models)


class FeatureKernel(Kernel):
    """From the vectors themselves, transformed so that K is their plain inner product (Karam's eq. 5)."""

    def __init__(self, parts: Sequence[Array], explicit: Compensation, impostors: int, renorm: bool) -> None:
        """The vectors are the rows of `parts`, one after another. `explicit.directions` is (dimension, rank)."""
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
        return weighted_sums(_coefficients(models, len(self._features)), self._features.__getitem__)

    def block(self, rows: Array) -> Array:
        features = self._features[rows].astype(np.float64)
        return features @ features.T

    def impostor_scores(self, models: Sequence[Expansion]) -> Array:
        return self.compact(models).astype(np.float32) @ self._features[: self.impostors].T

    def scores(self, models: Sequence[Expansion], rows: Array) -> Array:
        weights, scores = self.compact(models), np.empty((len(models), len(rows)))
        for part in blocks(len(rows), 8192):
            scores[:, part] = weights @ self._features[rows[part]].astype(np.float64).T
        return scores + _biases(models)

    def times(self, coefficients: Array) -> Array:
        features = self._features[: self.impostors]
        return (coefficients @ features) @ features.T
