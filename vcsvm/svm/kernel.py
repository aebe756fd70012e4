"""What the SVM needs of a kernel. vcsvm/backend/kernel.py has those of the methods."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vcsvm.arrays import Array


class Expansion(NamedTuple):
    """The function f(s) = Σ coefficients[i] K(rows[i], s) + bias of Campbell's eq. 1."""

    rows: Array
    coefficients: Array
    bias: float = 0.0


class Kernel(ABC):
    """K over numbered vectors, which are called rows. The first rows are the impostors."""

    impostors: int
    is_costly = False  # Whether its values are computed from long vectors when they are needed.
    largest_term = 0.0  # If K is computed as a difference, the size of its terms. It decides the rounding error.

    @abstractmethod
    def block(self, rows: Array) -> Array:
        """The (rows, rows) matrix of K, in float64."""

    def successive_blocks(self) -> Callable[[Array], Array]:
        """A function like `block`, for sets of rows that each have much in common with the one before."""
        return self.block

    def prepare_for(self, models: int) -> None:  # noqa: B027
        """Called before so many models are trained."""

    @abstractmethod
    def impostor_scores(self, models: Sequence[Expansion]) -> Array:
        """The (models, impostors) scores without the bias, in float32."""

    @abstractmethod
    def scores(self, models: Sequence[Expansion], rows: Array) -> Array:
        """The (models, rows) scores, in float64."""

    @abstractmethod
    def times(self, coefficients: Array) -> Array:
        """A float32 (models, impostors) matrix times the K of the impostors."""
