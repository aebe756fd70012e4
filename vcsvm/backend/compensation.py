"""The one kernel behind every method (Karam's eq. 7-15 and section 4).

With x = Uᵀs, y = Vᵀs, w_k = 1 - 1 / (1 + ξ d_k) and g = 1 - 1 / (1 + γ):

    K(i, j) = sᵢᵀsⱼ - xᵢᵀ diag(w) xⱼ - g (sᵢᵀsⱼ - xᵢᵀxⱼ - yᵢᵀyⱼ)
"""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.methods import Point
from vcsvm.backend.subspace import Subspaces

# A direction of V whose part outside U is shorter than this lies inside U.
_INSIDE_U = 1e-4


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

    def root(self) -> "Compensation":
        """The square root of M, which is Karam's B⁻¹: it makes K a plain inner product."""
        plain = np.sqrt(self.plain)
        return Compensation(plain, np.sqrt(np.maximum(self.plain + self.weights, 0)) - plain, self.directions)


def _outside_u(overlap: Array) -> Array:
    """A matrix B for which (V - U UᵀV) B is an orthonormal basis of (I - UUᵀ)V: its SVD, from UᵀV alone."""
    squares, right = np.linalg.eigh(np.eye(overlap.shape[1]) - overlap.T @ overlap)
    keep = squares > _INSIDE_U**2
    return right[:, keep] / np.sqrt(squares[keep])


def ranks_used(point: Point, speaker_rank: int) -> tuple[int | None, int | None]:
    """How many directions of U and of V a point uses; None for all."""
    return None if point.method == "wccn" else point.corank or 0, 0 if point.gamma is None else speaker_rank or None


def compensation(
    point: Point, subspaces: Subspaces, speaker_rank: int = 0, equal_combined: bool = False
) -> Compensation:
    """The kernel of one sweep point."""
    kept = subspaces.cut(*ranks_used(point, speaker_rank))
    equal = point.method in ("nap", "vcsvm-equal") or (point.method == "vcsvm-combined" and equal_combined)
    d = (
        np.ones(len(kept.eigenvalues))
        if equal or not len(kept.eigenvalues)
        else kept.eigenvalues / kept.eigenvalues.mean()
    )
    alpha = point.alpha or 0.0
    xi = np.inf if point.method == "nap" else alpha / (1 - alpha) if point.method == "wccn" else point.xi or 0.0
    w = 1 - 1 / (1 + xi * d)
    if not point.gamma:
        return Compensation(1 / (1 - alpha), -w / (1 - alpha), np.asarray(kept.u))
    g = 1 - 1 / (1 + point.gamma)
    v = (kept.v - kept.u @ kept.overlap) @ _outside_u(kept.overlap)
    return Compensation(1 - g, np.concatenate([g - w, np.full(v.shape[1], g)]), np.hstack([kept.u, v]))


def unsupported(point: Point, subspaces: Subspaces, dimension: int, speaker_rank: int = 0) -> str | None:
    """Why the data cannot support a point, or None if it can."""
    rank = len(subspaces.eigenvalues)
    if point.corank and point.corank >= dimension:
        return f"corank {point.corank} is not below the dimension, {dimension}"
    if (point.corank or 0) > rank:
        return f"corank {point.corank} is above the rank of the scatter, {rank}"
    if not rank and point.method in ("wccn", "plda"):
        return "the within-speaker scatter is zero"
    if (point.lda or 0) > min(rank, subspaces.overlap.shape[1]):
        return f"LDA size {point.lda} is above the rank of the data, {min(rank, subspaces.overlap.shape[1])}"
    if point.gamma:
        overlap = subspaces.cut(*ranks_used(point, speaker_rank)).overlap
        outside = _outside_u(overlap).shape[1]
        if not overlap.shape[1]:
            return "the speaker subspace V is empty"
        if len(overlap) + outside >= dimension:
            used = f"U of corank {point.corank} and V leave" if point.corank else "V leaves"
            return f"{used} no complement for gamma to act on; lower --speaker-rank in subspace.conf"
    return None
