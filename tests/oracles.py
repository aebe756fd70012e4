"""The papers' problems, posed directly and with explicit matrices. Nothing here uses vcsvm."""

import numpy as np
from cvxopt import matrix, solvers
from scipy import linalg


def prepared(train, *others):
    mean = train.astype(float).mean(axis=0)
    return [(v - mean) / np.linalg.norm(v - mean, axis=1, keepdims=True) for v in (train, *others)]


def subspaces(s, speakers):
    """U, Λ and V, by SVD."""
    means = np.array([s[speakers == k].mean(axis=0) for k in np.unique(speakers)])
    _, singular, u = np.linalg.svd(s - means[speakers], full_matrices=False)
    _, spread, v = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    return u[singular > 1e-6].T, singular[singular > 1e-6] ** 2, v[spread > 1e-6].T


def penalties(s, speakers, method, corank=0, xi=0.0, gamma=0.0, alpha=0.0, speaker_rank=None, equal=False):
    """P of the objective wᵀPw / 2, and the directions that an infinite penalty forbids."""
    u, eigenvalues, v = subspaces(s, speakers)
    identity, v = np.eye(s.shape[1]), v[:, :speaker_rank]
    if method == "wccn":  # Karam's eq. 12.
        return (1 - alpha) * identity + alpha * (u * eigenvalues / eigenvalues.mean()) @ u.T, u[:, :0]
    u, d = u[:, :corank], eigenvalues[:corank]
    d = np.ones(corank) if equal or method in ("nap", "vcsvm-equal") or not corank else d / d.mean()
    xi = np.inf if method == "nap" else xi
    rest = linalg.null_space(np.hstack([u, v]).T)  # Outside both, whether or not they are orthogonal.
    penalty, forbidden = identity, [u[:, :0]]
    for weight, basis, scale in ((xi, u, d), (gamma, rest, 1)):
        if weight == np.inf:
            forbidden.append(basis)
        else:
            penalty = penalty + weight * (basis * scale) @ basis.T
    return penalty, np.hstack(forbidden)


def primal_svm(positives, negatives, c, penalty, forbidden):
    """Karam's eq. 1 in the variables w, b and ε, with forbiddenᵀw = 0. Returns w and b.

    `c` is one number, or one for each example.
    """
    s, y = np.vstack([positives, negatives]), np.r_[np.ones(len(positives)), -np.ones(len(negatives))]
    n, d = s.shape
    quadratic = linalg.block_diag(penalty, np.zeros((n + 1, n + 1)))
    limits = np.block([[-y[:, None] * s, -y[:, None], -np.eye(n)], [np.zeros((n, d + 1)), -np.eye(n)]])
    equalities = np.hstack([forbidden.T, np.zeros((forbidden.shape[1], n + 1))])
    problem = [quadratic, np.r_[np.zeros(d + 1), np.broadcast_to(c, n)], limits, np.r_[-np.ones(n), np.zeros(n)]]
    problem += [equalities, np.zeros(len(equalities))] if len(equalities) else []
    tight = {"show_progress": False, "abstol": 1e-12, "reltol": 1e-12, "feastol": 1e-10}
    x = np.array(solvers.qp(*map(matrix, problem), options=tight)["x"]).ravel()
    return x[:d], x[d]


def explicit_metric(penalty, forbidden):
    """M of the kernel sᵀMs, by explicit inversion (Karam's eq. 5)."""
    allowed = linalg.null_space(forbidden.T) if forbidden.size else np.eye(len(penalty))
    return allowed @ np.linalg.inv(allowed.T @ penalty @ allowed) @ allowed.T


def graded_penalty(s, speakers, xi, gamma, floor=1e-3):
    """W + γ W Σb⁻¹ W, where Σb is raised until no generalised eigenvalue is below the floor."""
    means = np.array([s[speakers == k].mean(axis=0) for k in np.unique(speakers)])
    within = (s - means[speakers]).T @ (s - means[speakers]) / (len(s) - len(means))
    w = np.eye(s.shape[1]) / xi + within / (np.trace(within) / np.linalg.matrix_rank(within, 1e-10))
    w *= np.trace(within) / np.trace(w)
    root = linalg.sqrtm(w).real
    between = np.cov(means.T) - within * len(means) / len(s)
    psi, rotation = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, between).T))
    return w + gamma * w @ np.linalg.inv(root @ (rotation * np.maximum(psi, floor)) @ rotation.T @ root) @ w
