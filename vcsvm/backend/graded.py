"""The graded speaker penalty, which is ours and not the papers'. docs/method.md derives it."""

import numpy as np

from vcsvm.arrays import Array
from vcsvm.backend.compensation import Compensation, relative
from vcsvm.backend.subspace import Subspaces

PSI_FLOOR = 1e-3  # Where the speaker means spread no more than their noise would, they are taken to spread this much.


def graded_metric(subspaces: Subspaces, xi: float, gamma: float) -> Compensation:
    """M = T diag(1 / (1 + γ / ψ)) Tᵀ, up to a factor that lets γ be infinite.

    It is worked out in the joint basis of U and V, where W is diagonal. Outside that, nothing varies.
    With γ = ½, the weights are proportional to those of the model-times-test term in PLDA's likelihood ratio.
    """
    assert subspaces.speakers
    full = subspaces.cut(None, None)
    speakers = subspaces.speakers()
    t = 1 - 1 / (1 + xi)
    g = 1 - 1 / (1 + gamma)
    outside_u = full.outside_u()

    def grade(psi: Array | float) -> Array:
        floored = np.maximum(psi, PSI_FLOOR)
        return floored / ((1 - g) * floored + g)

    within = np.pad(
        full.eigenvalues * speakers.utterances / (speakers.utterances - speakers.people), (0, outside_u.shape[1])
    )
    v = np.vstack([full.overlap, outside_u.T @ (np.eye(len(outside_u)) - full.overlap.T @ full.overlap)])
    between = (v * speakers.variances) @ v.T - np.diag(within * speakers.people / speakers.utterances)
    scale = within.sum() / ((1 - t) * speakers.dimension + t * len(full.eigenvalues))
    w = scale * (1 - t + t * np.pad(relative(full.eigenvalues), (0, outside_u.shape[1])))
    psi, rotation = np.linalg.eigh(between / np.sqrt(np.outer(w, w)))
    transform = rotation / np.sqrt(w)[:, None]
    plain = float(grade(0.0) / (scale * (1 - t))) if len(w) < speakers.dimension else 0.0
    values, directions = np.linalg.eigh((transform * grade(psi)) @ transform.T)
    return Compensation(plain, values - plain, full.joint_basis() @ directions)
