"""Centring and length normalisation, which make C mean the same for any input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array, blocks, in_blocks, row_blocks


@dataclass(frozen=True)
class Preparation:
    mean: Array  # (dimension,); zero for no centring
    scale: float  # What all vectors are divided by; zero to give each unit length.

    @classmethod
    def fit(cls, vectors: Array, center: bool, length_norm: bool) -> Preparation:
        mean = np.zeros(vectors.shape[1])
        if center:
            for _, block in in_blocks(vectors):
                mean += block.sum(axis=0, dtype=np.float64)
            mean /= len(vectors)
        if length_norm:
            return cls(mean, 0.0)
        squares = sum(float(np.sum((vectors[rows] - mean) ** 2)) for rows in row_blocks(vectors))
        return cls(mean, float(np.sqrt(squares / len(vectors))) or 1.0)

    def apply_in_place(self, vectors: Array) -> Array:
        for rows in row_blocks(vectors):
            centred = vectors[rows] - self.mean
            vectors[rows] = centred / self.scale if self.scale else unit_length(centred)
        return vectors


def unit_length(vectors: Array) -> Array:
    """Rows scaled to length one. A row of zeros stays."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return vectors / np.where(lengths, lengths, 1)[:, None]


def joined(streams: Sequence[Array | None], means: Sequence[Array]) -> Array:
    """One utterance's vectors, each centred and of unit length. A stream in which it is silent has zeros."""
    parts = []
    for vector, mean in zip(streams, means, strict=True):
        centred = 0 * mean if vector is None else vector - mean
        parts.append(unit_length(centred[None])[0])
    return np.concatenate(parts, dtype=np.float32)


def inner_products(left: Array, right: Array, width: int = 1024) -> Array:
    """left @ right.T in float64, for long float32 rows, without a float64 copy of either."""
    products = np.zeros((len(left), len(right)))
    for columns in blocks(left.shape[1], width):
        part = left[:, columns].astype(np.float64)
        products += part @ (part if right is left else right[:, columns].astype(np.float64)).T
    return products
