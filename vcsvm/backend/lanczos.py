"""The leading eigenvectors of a matrix that is known only by its products, by the block Lanczos method.

scipy's solvers multiply one vector at a time, and so read all the data a thousand times, or converge slowly.
"""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from vcsvm.arrays import Array, seeded

_WIDTH = 64  # A narrower block converges on fewer vectors, and a wider one multiplies faster.
_TOLERANCE = 1e-6  # Of each residual, over its eigenvalue.
NOISE = 1e-6  # Below this share of the largest, an eigenvalue may be no more than the rounding of single precision.


def _next_block(rest: Array, basis: Sequence[Array], rng: np.random.Generator) -> Array:
    """An orthonormal basis of `rest`, orthogonal to the earlier blocks. Noise fills in if `rest` lacks rank."""
    block = rest + rng.standard_normal(rest.shape) * (1e-12 * np.abs(rest).max() or 1.0)
    block = np.linalg.qr(block)[0]
    for earlier in basis:
        block -= earlier @ (earlier.T @ block)
    return np.linalg.qr(block)[0]


def leading_pairs(times: Callable[[Array], Array], size: int, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues, falling, and their vectors. `times` multiplies by a semidefinite matrix."""
    rng = seeded("lanczos")
    count = min(count, size)
    basis: list[Array] = []
    rest = np.zeros((size, _WIDTH))  # The part of the last product that lies outside the basis.
    projected = np.zeros((0, 0))  # The lower triangle of the matrix in that basis.
    next_check = 2.0 * count
    while True:
        basis.append(_next_block(rest[:, : size - len(projected)], basis, rng))
        rest, width = times(basis[-1]), basis[-1].shape[1]
        parts = [block.T @ rest for block in basis]
        for block, part in zip(basis, parts, strict=True):
            rest -= block @ part
        projected = np.pad(projected, (0, width))
        projected[-width:] = np.vstack(parts).T
        basis_size = len(projected)
        if basis_size >= min(next_check, size):
            largest = (basis_size - count, basis_size - 1)
            values, coordinates = scipy.linalg.eigh(projected, lower=True, subset_by_index=largest)
            residuals = np.linalg.norm(rest @ coordinates[-width:], axis=0)
            next_check = 1.15 * basis_size
            if basis_size == size or (residuals <= _TOLERANCE * np.maximum(values, NOISE * values[-1])).all():
                parts = np.split(coordinates[:, ::-1], range(_WIDTH, basis_size, _WIDTH))
                return values[::-1], sum(map(np.matmul, basis, parts, strict=True), np.zeros((size, count)))
