"""The graded kernel and the impostors' own box, against the primal problem and against libsvm."""

import numpy as np
import oracles
import pytest
from helpers import speaker_vectors
from scipy import optimize
from sklearn.svm import SVC
from test_svm import ENROLMENTS, OTHERS, SPEAKERS, TRAIN, form, ours, plain_kernel  # noqa: F401

from vcsvm import Backend
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.kernel import FactoredKernel
from vcsvm.backend.products import ComputedProducts, StoredProducts
from vcsvm.svm.training import train_svms


def unit_in_kernel(penalty, *parts):
    """Each vector scaled so that sᵀP⁻¹s = 1."""
    return [s / np.sqrt(np.einsum("ij,ji->i", s, np.linalg.solve(penalty, s.T)))[:, None] for s in parts]


@pytest.mark.usefixtures("form")
@pytest.mark.parametrize("impostor_c", [10, 0.2, 0.02])
@pytest.mark.parametrize(("xi", "gamma"), [(np.inf, 0.5), (3, 2), (22, 0)])
def test_graded_equals_its_primal(xi, gamma, impostor_c):
    train, others = oracles.prepared(TRAIN, OTHERS)
    penalty = oracles.graded_penalty(train, SPEAKERS, xi, gamma)
    train, others = unit_in_kernel(penalty, train, others)
    found = ours("vcsvm-graded", 10, xi=xi, gamma=gamma, impostor_c=impostor_c)
    for scores, rows in zip(found, ENROLMENTS, strict=True):
        boxes = np.repeat([10, impostor_c], [len(others[rows]), len(train)])
        w, b = oracles.primal_svm(others[rows], train, boxes, penalty, np.zeros((45, 0)))
        assert scores == pytest.approx(others @ w + b, abs=1e-4)


@pytest.mark.usefixtures("form")
def test_graded_with_more_dimensions_than_utterances():
    (vectors, speakers), tests = speaker_vectors(8, 4, 60), speaker_vectors(3, 3, 60, 1)[0]
    train, others = oracles.prepared(vectors, tests)
    penalty = oracles.graded_penalty(train, speakers, 10, 0.01)
    (others,) = unit_in_kernel(penalty, others)
    backend = Backend("cosine-graded", xi=10, gamma=0.01).fit(vectors, speakers)
    expected = others @ np.linalg.solve(penalty, others.T)
    assert backend.score(backend.enrol(tests), tests) == pytest.approx(expected, abs=1e-5)
    with pytest.raises(ValueError, match="full rank"):
        Backend("vcsvm-graded", xi=np.inf, gamma=1).fit(vectors, speakers)


@pytest.mark.usefixtures("form")
def test_cosine_in_the_combined_kernel_and_corank_all():
    train, others = oracles.prepared(TRAIN, OTHERS)
    for method, axes, problem in (
        ("cosine-combined", {"corank": 5, "xi": 3, "gamma": 1}, ("vcsvm-combined", 5, 3, 1)),
        ("cosine-vcsvm", {"corank": "all", "xi": 3}, ("vcsvm-weighted", 45, 3)),
    ):
        penalty = oracles.penalties(train, SPEAKERS, *problem)[0]
        (s,) = unit_in_kernel(penalty, others)
        assert ours(method, 10, **axes)[0] == pytest.approx(s @ np.linalg.solve(penalty, s[0]), abs=1e-5)
    with pytest.raises(ValueError, match="leaves nothing"):
        ours("nap", 10, corank="all")


def check_optimal(kernel, s, n, enrolments, c, impostor_c, excluded=None):
    """Weak duality: libsvm's α bound the optimum from below, and our w and b must reach that bound."""
    for number, svm in enumerate(train_svms(kernel, enrolments, c, excluded, impostor_c=impostor_c)):
        rows = np.r_[np.setdiff1d(np.arange(n), excluded[number] if excluded else []), enrolments[number]]
        y, scores = np.where(rows >= n, 1.0, -1.0), kernel.scores([svm.model], rows)[0]
        svc = SVC(kernel="linear", C=1, class_weight={1: c, -1: impostor_c}, tol=1e-7, max_iter=50000).fit(s[rows], y)
        w = np.linalg.lstsq(s[rows], scores - svm.model.bias, rcond=None)[0]
        primal = w @ w / 2 + np.where(y > 0, c, impostor_c) @ np.maximum(0, 1 - y * scores)
        assert primal == pytest.approx(np.abs(svc.dual_coef_).sum() - (svc.coef_**2).sum() / 2, rel=1e-6)
        assert w == pytest.approx(svc.coef_[0], abs=1e-4)


@pytest.mark.filterwarnings("ignore:Solver terminated early")  # libsvm never settles where w = 0.
@pytest.mark.parametrize("seed", range(30))
def test_many_impostors_at_the_bound(seed):
    """With few dimensions, duplicates, enrolments inside the crowd, exclusions, and the enrolment at its bound too."""
    rng, n = np.random.default_rng(seed), 1500
    dimension, c, impostor_c = (
        (2, 5, 10, 40, 300)[seed % 5],
        (10, 10, 0.5)[seed % 3],
        (0.01, 0.003, 1e-4, 0.0071)[seed % 4],
    )
    s = (rng.normal(size=(n + 8, dimension)) * rng.uniform(0.2, 2, dimension) / np.sqrt(dimension)).astype(np.float32)
    s[n - 200 * (seed % 2) : n] = s[: 200 * (seed % 2)]
    s[n + 1] *= 0.05
    exact, identity = s.astype(float), Compensation(1.0, np.zeros(0), np.zeros((len(s), 0)))
    kernel = plain_kernel(s[:n], s[n:])
    if seed % 7 > 2:
        gram = exact @ exact.T
        stored = StoredProducts(gram[:n, :n].copy(), gram[:n, n:], gram[n:, n:], gram.diagonal(), n)
        products = stored if seed % 7 > 4 else ComputedProducts(s[:n], s[n:], n)
        kernel = FactoredKernel(products, identity, renorm=False)
    enrolments = [np.array([n]), np.array([n + 1]), np.arange(n + 2, n + 8)]
    check_optimal(kernel, exact, n, enrolments, c, impostor_c, [np.arange(k, n, 5) for k in range(3)] * (seed > 15))


def test_tens_of_thousands_at_the_bound_meet_the_optimality_conditions():
    negatives, positives = (v.astype(np.float32) for v in oracles.prepared(speaker_vectors(20000, 3, 45)[0], OTHERS))
    kernel, n, c = plain_kernel(negatives, positives), len(negatives), 1e-4
    for svm, positive in zip(train_svms(kernel, n + np.arange(4)[:, None], 10, impostor_c=c), positives, strict=False):
        scores = kernel.scores([svm.model], np.arange(n))[0]
        w = np.linalg.lstsq(negatives.astype(float), scores - svm.model.bias, rcond=None)[0]
        inside, on = scores > -1 + 1e-6, np.abs(scores + 1) <= 1e-6
        assert inside.sum() > 15000 and positive @ w + svm.model.bias == pytest.approx(1, abs=1e-6)
        towards = positive.astype(float) - negatives
        shares = optimize.lsq_linear(c * towards[on].T, w - c * towards[inside].sum(axis=0), (0, 1), "bvls")
        assert np.abs(shares.fun).max() < 1e-9


@pytest.mark.usefixtures("form")
def test_a_tiny_box_for_the_impostors_gives_the_mean_difference():
    train, others = oracles.prepared(TRAIN, OTHERS)
    expected = (others - others[0]) @ (others[0] - train.mean(axis=0))
    assert (ours("none", 10, impostor_c=1e-10)[0] - 1) / (1e-10 * len(train)) == pytest.approx(expected, abs=1e-4)
