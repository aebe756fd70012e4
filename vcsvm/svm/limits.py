"""How exactly an SVM is solved, and how large it may be."""

WHOLE_LIMIT = 10_000  # Impostors for --solver=whole. There, one QP takes 4 GB and several minutes.
TOLERANCE = 1e-7  # The most by which an example may break its optimality condition, in units of the score.


def tolerance_for(max_alpha: float) -> float:
    """If no α can reach 1, all scores differ by about as much as it can reach, so the tolerance shrinks with that."""
    return TOLERANCE * min(1.0, max_alpha)


class NotOptimalError(ArithmeticError):
    """No solution passed the optimality check."""
