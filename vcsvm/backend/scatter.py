"""Estimate the nuisance subspace U and the speaker subspace V from labelled background vectors.

Each scatter is SᵀHᵀHS, where S holds the vectors as rows and H takes deviations. With long vectors
the eigenproblem is solved on H S SᵀHᵀ, so no supervector-sized square is ever formed.
Where only the leading directions are wanted, they come from products with S, or with S Sᵀ.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from vcsvm.arrays import Array, in_blocks, row_blocks, single_product, squared_lengths
from vcsvm.backend.axes import ALL
from vcsvm.backend.lanczos import NOISE, leading_pairs
from vcsvm.backend.subspace import Subspaces

# An eigenvalue counts towards a rank if it is above this share of the largest, and of the mean squared length.
RANK_CUTOFF = 1e-9


def group_means(matrix: Array, groups: Array) -> Array:
    """(groups, columns) means in float64 of the rows with each label."""
    sizes = np.bincount(groups)
    means = np.zeros((len(sizes), matrix.shape[1]))
    for rows in row_blocks(matrix):
        present, places = np.unique(groups[rows], return_inverse=True)
        shares = scipy.sparse.csr_array((1 / sizes[groups[rows]], (places, np.arange(len(places)))))
        means[present] += shares @ np.asarray(matrix[rows])
    return means


class Deviations:
    """H times a matrix, for a symmetric H whose square is the criterion's weight matrix.

    within-speaker: Karam's within-class scatter. The other two are diag(W1) - W of Campbell's eq. 12,
    with W = 1 for pairs of one speaker, or for pairs of different channels.
    """

    def __init__(self, matrix: Array, groups: Array, criterion: str) -> None:
        self.matrix, self.groups = matrix, groups
        sizes = np.bincount(groups)
        self.means = group_means(matrix, groups)
        weights = {"within-speaker": np.ones(len(sizes)), "speaker-pairs": sizes, "channel-pairs": len(groups) - sizes}
        self.within = np.sqrt(weights[criterion])[:, None]
        self.between = None
        if criterion == "channel-pairs":
            self.between = np.sqrt(len(groups)) * (self.means - sizes @ self.means / len(groups))

    def __getitem__(self, rows: slice) -> Array:
        groups = self.groups[rows]
        deviations = self.within[groups] * (self.matrix[rows] - self.means[groups])
        return deviations if self.between is None else deviations + self.between[groups]

    def scatter(self) -> Array:
        total = np.zeros((self.matrix.shape[1],) * 2)
        for rows in row_blocks(self.matrix):
            block = self[rows]
            total += block.T @ block
        return total


def _deviated(matrix: Array, groups: Array, criterion: str) -> Array:
    deviations = Deviations(matrix, groups, criterion)
    result = np.empty(matrix.shape)
    for rows in row_blocks(matrix):
        result[rows] = deviations[rows]
    return result


def leading(symmetric: Array, scale: float) -> tuple[Array, Array]:
    """Eigenvalues above the cutoff, falling, and their eigenvectors."""
    if len(symmetric) < 1000:
        values, vectors = np.linalg.eigh(symmetric)
    else:
        values, vectors = scipy.linalg.eigh(symmetric, driver="evd", overwrite_a=True, check_finite=False)
    keep = np.flatnonzero(values > RANK_CUTOFF * max(values[-1], scale))[::-1]
    return values[keep], vectors[:, keep]


def _some_leading(times: Callable[[Array], Array], size: int, count: int, scale: float) -> tuple[Array, Array]:
    values, vectors = leading_pairs(times, size, count)
    keep = values > NOISE * max(values[0], scale)
    return values[keep], vectors[:, keep]


def _centred_means(matrix: Array, speakers: Array) -> Array:
    means = group_means(matrix, speakers)
    means -= means.mean(axis=0)
    return means


def from_vectors(vectors: Array, speakers: Array, groups: Array, criterion: str) -> Subspaces:
    """U and V as (dimension, rank) matrices. `groups` are the speakers, or the channels for channel-pairs."""
    scale = float(np.mean(np.vecdot(vectors, vectors)))
    eigenvalues, u = leading(Deviations(vectors, groups, criterion).scatter(), scale)
    means = _centred_means(vectors, speakers)
    v = leading(means.T @ means, scale)[1]
    return Subspaces(u, eigenvalues / len(vectors), v, u.T @ v)


def from_many_vectors(vectors: Array, speakers: Array | None, groups: Array, criterion: str, corank: int) -> Subspaces:
    """Like `from_vectors`, but with at most `corank` directions of U. Without `speakers`, V is empty."""
    scale = float(np.mean(squared_lengths(vectors)))
    deviate = partial(_deviated, groups=groups, criterion=criterion)

    def scattered(directions: Array) -> Array:
        weights = deviate(deviate(single_product(vectors, directions))).astype(np.float32)
        product = np.zeros(directions.shape)
        for rows, block in in_blocks(vectors):
            product += (weights[rows].T @ block).T
        return product

    eigenvalues, u = _some_leading(scattered, vectors.shape[1], corank, scale)
    v = u[:, :0]
    if speakers is not None:
        means = _centred_means(vectors, speakers)
        speaker_eigenvalues, coefficients = leading(means @ means.T, scale)
        v = means.T @ (coefficients / np.sqrt(speaker_eigenvalues))
    return Subspaces(u, eigenvalues / len(vectors), v, u.T @ v)


def from_gram(gram: Array, speakers: Array, groups: Array, criterion: str, corank: int = ALL) -> Subspaces:
    """U and V as coefficients on the vectors S whose Gram matrix is given: `.mapped(S.T)` makes them explicit."""
    scale = float(np.mean(np.diag(gram)))
    deviate = partial(_deviated, groups=groups, criterion=criterion)
    if corank < len(gram):
        eigenvalues, u = _some_leading(lambda block: deviate(gram @ deviate(block)), len(gram), corank, scale)
    else:
        eigenvalues, u = leading(deviate(deviate(gram).T).T, scale)
    u = deviate(u)
    u /= np.sqrt(eigenvalues)
    speaker_eigenvalues, v = leading(_centred_means(_centred_means(gram, speakers).T, speakers), scale)
    v = ((v - v.mean(axis=0)) / np.bincount(speakers)[:, None])[speakers] / np.sqrt(speaker_eigenvalues)
    return Subspaces(u, eigenvalues / len(gram), v, u.T @ (gram @ v))
