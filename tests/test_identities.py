"""What the two papers derive."""

import numpy as np
import oracles
import pytest
from helpers import speaker_vectors
from scipy import linalg, stats
from sklearn.svm import SVC

from vcsvm import Backend
from vcsvm.backend import scatter, subspace
from vcsvm.backend.back_end import BackEnd
from vcsvm.backend.methods import combined
from vcsvm.backend.points import Point
from vcsvm.gmm.model import DiagGmm, Statistics
from vcsvm.gmm.supervector import supervector

RAW, SPEAKERS = speaker_vectors(10, 6, 24)
(S,) = oracles.prepared(RAW)
OPTIONS = {"center": True, "length_norm": True, "criterion": "within-speaker", "speaker_rank": 0}
BACK_END = BackEnd.fit(RAW.astype(float), SPEAKERS, OPTIONS)


def metric(point, weighting="eigenvalue"):
    return BACK_END.metric(point, OPTIONS | {"combined_weighting": weighting}).apply(np.eye(24))


def test_infinite_gamma_is_the_svm_on_speaker_factors():
    tests = speaker_vectors(4, 3, 24, seed=5)[0]
    backend = Backend("vcsvm-speaker", gamma=np.inf).fit(RAW, SPEAKERS)
    y, y_tests = (s @ oracles.subspaces(S, SPEAKERS)[2] for s in oracles.prepared(RAW, tests))
    svc = SVC(C=10, kernel="linear", tol=1e-9).fit(np.vstack([y_tests[:1], y]), [1] + [0] * len(y))
    assert backend.score(backend.enrol(tests[:1]), tests)[0] == pytest.approx(svc.decision_function(y_tests), abs=1e-4)


def test_wccn_is_eq_12_with_an_explicit_inverse():
    within = sum(np.cov(S[k == SPEAKERS].T) for k in range(10))
    within /= np.trace(within) / 24
    assert metric(Point("wccn", alpha=0.7)) == pytest.approx(np.linalg.inv(0.3 * np.eye(24) + 0.7 * within), abs=1e-9)


def test_the_kernel_is_the_covariance_of_the_prior():
    u = oracles.subspaces(S, SPEAKERS)[0][:, :4]
    prior = stats.multivariate_normal(cov=stats.Covariance.from_precision(np.eye(24) + 5 * u @ u.T), seed=0)
    values = prior.rvs(200_000) @ S[:8].T
    kernel = S[:8] @ metric(Point("vcsvm-equal", 4, 5.0)) @ S[:8].T
    assert kernel == pytest.approx(np.cov(values.T), abs=0.01)
    assert kernel == pytest.approx(S[:8] @ prior.cov @ S[:8].T, abs=1e-9)


def test_equal_xi_and_gamma_give_section_3_for_the_orthogonalised_v():
    u, _, v = oracles.subspaces(S, SPEAKERS)
    v = linalg.orth(v - u[:, :4] @ u[:, :4].T @ v)
    expected = np.eye(24) - 2 / 3 * (np.eye(24) - v @ v.T)
    assert metric(Point("vcsvm-combined", 4, 2.0, 2.0), "equal") == pytest.approx(expected, abs=1e-9)


def test_a_direction_of_v_inside_u_is_dropped_not_replaced():
    axes = np.eye(6)
    found = subspace.Subspaces(axes[:, :2], np.ones(2), axes[:, 1:3], axes[:, :2].T @ axes[:, 1:3])
    kernel = combined(found, 2, np.inf, np.inf, 0, "eigenvalue").apply(axes)
    assert kernel == pytest.approx(np.diag([0, 0, 1.0, 0, 0, 0]))


@pytest.mark.parametrize("dual", [False, True])
@pytest.mark.parametrize("criterion", ["speaker-pairs", "channel-pairs"])
def test_nap_criteria_solve_campbells_eq_12(criterion, dual):
    keep = np.flatnonzero(np.arange(60) % 6 <= 1 + SPEAKERS % 5)  # Speakers of different sizes.
    s, speakers, channels = S[keep], SPEAKERS[keep], np.minimum(keep % 4, 2)
    groups = speakers if criterion == "speaker-pairs" else channels
    w = (groups[:, None] == groups) ^ (criterion == "channel-pairs")
    values, vectors = np.linalg.eigh(s.T @ (np.diag(w.sum(axis=1)) - w) @ s)
    found = (
        scatter.from_gram(s @ s.T, speakers, groups, criterion).mapped(s.T)
        if dual
        else scatter.from_vectors(s, speakers, groups, criterion)
    )
    assert found.eigenvalues[:6] * len(s) == pytest.approx(values[::-1][:6])
    assert np.abs(found.u[:, :6].T @ vectors[:, ::-1][:, :6]) == pytest.approx(np.eye(6), abs=1e-7)


def test_session_nap_finds_the_latent_factor_subspace():
    rng = np.random.default_rng(0)
    u, speakers = rng.normal(size=(200, 3)), np.repeat(np.arange(8), 5)
    m = rng.normal(size=(8, 200))[speakers] + rng.normal(size=(40, 3)) @ u.T  # Campbell's eq. 15.
    found = scatter.from_gram(m @ m.T, speakers, speakers, "speaker-pairs").mapped(m.T)
    assert found.u.shape == (200, 3) and found.v.shape == (200, 7)
    assert linalg.subspace_angles(found.u, u).max() < 1e-6


def test_the_supervector_distance_bounds_the_divergence():
    rng = np.random.default_rng(0)
    ubm = DiagGmm(np.array([0.2, 0.3, 0.5]), rng.normal(size=(3, 1)), rng.uniform(0.5, 2, (3, 1)))
    x = np.linspace(-20, 20, 40001)
    for _ in range(20):
        counts, first = rng.uniform(0, 50, (2, 3)), rng.normal(0, 30, (2, 3, 1))
        means = (first + 16 * ubm.means) / (counts + 16)[:, :, None]
        a, b = (supervector(ubm, Statistics(n, f, f[:, :0], 0, 0), 16) for n, f in zip(counts, first, strict=True))
        distance = np.sum(ubm.weights[:, None] * (means[0] - means[1]) ** 2 / ubm.variances) / 2  # Eq. 6.
        p, q = (ubm.weights @ stats.norm.pdf(x, m, np.sqrt(ubm.variances)) for m in means)
        assert np.sum((a - b) ** 2) / 2 == pytest.approx(distance)
        assert 0 <= np.trapezoid(p * np.log(p / q), x) <= distance


@pytest.mark.parametrize(
    ("point", "reason"),
    [
        (Point("nap", 23), None),
        (Point("nap", 24), "not below the dimension"),
        (Point("vcsvm-combined", 14, 1.0, 1.0), None),
        (Point("vcsvm-combined", 15, 1.0, 1.0), "no complement"),
        (Point("plda", lda=10), "LDA size"),
    ],
)
def test_unsupported_points(point, reason):
    found = BACK_END.unsupported(point, OPTIONS)
    assert found is None if reason is None else reason in found
