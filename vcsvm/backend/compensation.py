"""The one kernel behind the papers' methods (Karam's eq. 7-15 and section 4).

With x = Uᵀs, y = Vᵀs, w_k = 1 - 1 / (1 + ξ d_k) and g = 1 - 1 / (1 + γ):

    K(i, j) = sᵢᵀsⱼ - xᵢᵀ diag(w) xⱼ - g (sᵢᵀsⱼ - xᵢᵀxⱼ - yᵢᵀyⱼ)
"""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array, row_blocks
from vcsvm.backend.subspace import Subspaces
from vcsvm.errors import UserError


@dataclass(frozen=True)
class Compensation:
    """K = plain * sᵀs + zᵀ diag(weights) z, where z = Zᵀs for orthonormal directions Z.

    `directions` is Z under the same map as the Subspaces that it came from: Z itself, or the z of many vectors.
    """

    plain: float
    weights: Array
    directions: Array

    def apply(self, vectors: Array) -> Array:
        """The rows times the matrix M for which K = sᵀMs. Needs explicit directions."""
        return self.plain * vectors + (vectors @ self.directions * self.weights) @ self.directions.T

    def squared_lengths(self, vectors: Array) -> Array:
        """K of each row with itself. Needs explicit directions."""
        plain = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
        corrections = [(vectors[rows] @ self.directions) ** 2 @ self.weights for rows in row_blocks(vectors)]
        return self.plain * plain + np.concatenate(corrections)

    def root(self) -> Compensation:
        """The square root of M, which is Karam's B⁻¹: it makes K a plain inner product."""
        plain = self.plain**0.5
        return Compensation(plain, (self.plain + self.weights).clip(0) ** 0.5 - plain, self.directions)


def relative(eigenvalues: Array) -> Array:
    """d of eq. 9. The paper leaves the scale of Λ open; at mean 1, ξ is comparable with equal weighting."""
    return eigenvalues / eigenvalues.mean() if len(eigenvalues) else eigenvalues


def penalised(kept: Subspaces, xi_d: Array | float, gamma: float = 0.0) -> Compensation:
    """The kernel of the penalty ξ d_k on each direction of U, and γ on what lies outside U and V."""
    lowest = np.min(np.append(xi_d, gamma))
    if not lowest > -1:
        raise UserError(f"a method gives `penalised` the penalty {lowest:g}; only those above -1 make a kernel")
    w = np.full(len(kept.eigenvalues), 1 - 1 / (1 + xi_d))
    if not gamma:
        return Compensation(1.0, -w, kept.u)
    g, directions = 1 - 1 / (1 + gamma), kept.joint_basis()
    weights = np.full(directions.shape[1], g)
    weights[: len(w)] -= w
    return Compensation(1 - g, weights, directions)
