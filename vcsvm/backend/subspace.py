"""The nuisance subspace U and the speaker subspace V, as a method's kernel gets them. scatter.py estimates them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vcsvm.arrays import Array

# A direction of V whose part outside U is shorter than this lies inside U.
_INSIDE_U = 1e-4


@lru_cache(maxsize=8)  # All points of one corank ask for the same.
def _outside(values: bytes, shape: tuple[int, ...]) -> Array:
    overlap = np.frombuffer(values).reshape(shape)
    squares, right = np.linalg.eigh(np.eye(shape[1]) - overlap.T @ overlap)
    keep = squares > _INSIDE_U**2
    return right[:, keep] / np.sqrt(squares[keep])


class Speakers(NamedTuple):
    """What U and V were estimated from."""

    variances: Array  # Of the speaker means, along each direction of V.
    people: int
    utterances: int
    dimension: int


@dataclass(frozen=True)
class Subspaces:
    """U and V, or their images under any linear map: S U and S V are the factors x and y of the rows of S."""

    u: Array  # (rows, rank of the scatter)
    eigenvalues: Array  # Λ, falling
    v: Array  # (rows, rank of the speaker means)
    overlap: Array  # UᵀV
    speakers: Callable[[], Speakers] | None = None  # Few kernels ask for it.

    def mapped(self, matrix: Array) -> Subspaces:
        return Subspaces(matrix @ self.u, self.eigenvalues, matrix @ self.v, self.overlap, self.speakers)

    def cut(self, corank: int | None, speaker_rank: int | None) -> Subspaces:
        """The leading directions; None keeps all."""
        parts = self.u[:, :corank], self.eigenvalues[:corank], self.v[:, :speaker_rank]
        return Subspaces(*parts, self.overlap[:corank, :speaker_rank])

    def outside_u(self) -> Array:
        """A matrix B for which (V - U UᵀV) B is an orthonormal basis of (I - UUᵀ)V: its SVD, from UᵀV alone."""
        return _outside(self.overlap.astype(np.float64).tobytes(), self.overlap.shape)

    def joint_basis(self) -> Array:
        """Orthonormal directions that span both: U, then what V adds."""
        return np.hstack([self.u, (self.v - self.u @ self.overlap) @ self.outside_u()])


class StackedSubspaces(Subspaces):
    """The factors x and y of several sets of vectors. Only the directions that a cut keeps are ever joined."""

    def __init__(self, parts: Sequence[tuple[Array, Array]], trained: Subspaces) -> None:
        vars(self).update(
            parts=parts, eigenvalues=trained.eigenvalues, overlap=trained.overlap, speakers=trained.speakers
        )

    def __getattr__(self, name: str) -> Array:
        return getattr(self.cut(None, None), name)

    def cut(self, corank: int | None, speaker_rank: int | None) -> Subspaces:
        parts = [Subspaces(x, self.eigenvalues, y, self.overlap).cut(corank, speaker_rank) for x, y in self.parts]
        return replace(parts[0], u=np.vstack([part.u for part in parts]), v=np.vstack([part.v for part in parts]))
