"""The SVM's dual problem. It is stated only here, and every solver takes it from here."""

from dataclasses import dataclass

import numpy as np

from vcsvm.arrays import Array
from vcsvm.errors import UserError
from vcsvm.svm.kernel import Expansion, Kernel


@dataclass
class Dual:
    """The dual of Karam's eq. 1, where K is his modified kernel of eq. 7:

        maximise    Σᵢ mᵢ αᵢ - ½ Σᵢ Σⱼ αᵢ αⱼ yᵢ yⱼ K(i, j)
        subject to  0 ≤ αᵢ ≤ Cᵢ  and  Σᵢ αᵢ yᵢ = 0

    Each array has one value for each example. The impostors come first, and then the enrolment utterances.
    """

    kernel: Kernel
    rows: Array  # Each example's row in the kernel.
    labels: Array  # y: -1 for an impostor, and 1 for an enrolment utterance.
    costs: Array  # C: the box of its α. An example with the cost 0 takes no part.
    margins: Array  # m: the y f(s) from which it costs nothing.

    def __post_init__(self) -> None:
        for name in ("labels", "costs", "margins"):
            if np.shape(getattr(self, name)) != self.rows.shape:
                raise UserError(
                    f"the dual's {name} have the shape {np.shape(getattr(self, name))}; expected {self.rows.shape}, "
                    f"for {self.kernel.impostors} impostors and then the enrolment"
                )

    def model(self, alpha: Array, bias: float = 0.0) -> Expansion:
        """The scoring function that these α stand for."""
        support = np.flatnonzero(alpha)
        return Expansion(self.rows[support], self.labels[support] * alpha[support], bias)


def karam_dual(kernel: Kernel, enrolment: Array, c: float, impostor_c: float) -> Dual:
    """The problem of one target speaker. `enrolment` has the rows of that speaker's utterances."""
    impostor_costs = np.full(kernel.impostors, impostor_c, dtype=float)
    enrolment_costs = np.full(len(enrolment), c, dtype=float)

    rows = np.concatenate([np.arange(kernel.impostors), enrolment])
    labels = np.concatenate([-np.ones(kernel.impostors), np.ones(len(enrolment))])
    costs = np.concatenate([impostor_costs, enrolment_costs])
    return Dual(kernel, rows, labels, costs, margins=np.ones(len(rows)))
