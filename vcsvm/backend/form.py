"""How a back end is stored, and how many directions of U are computed. That depends on its size and on the sweep."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from vcsvm.backend.axes import ALL

if TYPE_CHECKING:
    from vcsvm.backend.points import Point

_SHORT = 1000  # Dimensions, up to which vectors are always handled as they are.
QUICK = 6000  # Up to this size, a full eigenproblem takes under a minute.
_FEWEST = 256  # Directions. More come in powers of two, so that an edit of the sweep seldom retrains the back end.


class Form(NamedTuple):
    long: bool = False  # It is held as its Gram matrix.
    large: bool = False  # No square matrix of it is formed.
    corank: int = ALL  # The most directions of U that are found.
    has_v: bool = True

    @property
    def factored(self) -> bool:
        """Whether a kernel corrects the inner products, and does not transform the vectors."""
        return self.long or self.large


def is_long(count: int, dimension: int) -> bool:
    """Whether `count` background vectors are better handled through their Gram matrix."""
    return dimension > max(count, _SHORT)


def whole_bytes(count: int, dimension: int) -> float:
    """The memory that it takes to find every direction."""
    return (4.0 if is_long(count, dimension) else 8.0) * count * dimension + 48.0 * min(count, dimension) ** 2


def is_small(count: int, memory: float) -> bool:
    """Whether every direction is found, whatever the dimension."""
    return count <= QUICK and whole_bytes(count, count) < memory / 2


def form_of(count: int, dimension: int, points: Collection[Point], memory: float) -> Form:
    """The form of a background that is to score these points, with at most `memory` bytes for a process."""
    coranks = {point.corank_used for point in points}
    fits = whole_bytes(count, dimension) <= memory
    is_quick = min(count, dimension) <= QUICK
    long = is_long(count, dimension)
    if is_small(count, memory) or dimension <= _SHORT or (fits and (is_quick or ALL in coranks)):
        return Form(long)
    needed = max([_FEWEST, *coranks - {ALL}])
    corank = 1 << (needed - 1).bit_length()  # Rounded up to a power of two.
    if fits and long:
        return Form(long=True, corank=corank)
    return Form(long=False, large=True, corank=corank, has_v=any(point.uses_v for point in points))
