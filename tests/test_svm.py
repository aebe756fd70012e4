"""Scores against the primal problem and against libsvm."""

import numpy as np
import oracles
import pytest
from helpers import speaker_vectors
from sklearn.svm import SVC

from vcsvm import Backend
from vcsvm.backend.back_end import BackEnd
from vcsvm.backend.compensation import Compensation
from vcsvm.backend.form import Form
from vcsvm.backend.kernel import FeatureKernel
from vcsvm.backend.points import Point
from vcsvm.backend.trial_vectors import TrialVectors
from vcsvm.conf.schema import Subspace, Svm, Sweep
from vcsvm.svm import qp, training
from vcsvm.svm.dual import karam_dual
from vcsvm.svm.training import train_svms

INF = np.inf
POINTS = [
    ("none", {}),
    ("nap", {"corank": 5}),
    *(("vcsvm-equal", {"corank": 5, "xi": xi}) for xi in (0, 3, INF)),
    *(("vcsvm-weighted", {"corank": 12, "xi": xi}) for xi in (0, 22, INF)),
    *(("wccn", {"alpha": alpha}) for alpha in (0.2, 0.95)),
    *(("vcsvm-speaker", {"gamma": gamma}) for gamma in (2, INF)),
    *(("vcsvm-combined", {"corank": 5, "xi": xi, "gamma": g}) for xi, g in ((3, 1), (0, 5), (1, INF), (INF, 2))),
]
TRAIN, SPEAKERS = speaker_vectors(25, 6, 45)
OTHERS = speaker_vectors(6, 5, 45, seed=1)[0]
ENROLMENTS = [slice(0, 1), slice(5, 8)]


@pytest.fixture(params=["short", "long"])
def form(request, monkeypatch):
    """The same small problem through both kernels."""
    monkeypatch.setattr("vcsvm.backend.background.is_long", lambda *_: request.param == "long")
    monkeypatch.setattr("vcsvm.api.form_of", lambda *_: Form(request.param == "long"))


def ours(method, c, **axes):
    backend = Backend(method, c=c, **axes).fit(TRAIN, SPEAKERS)
    return backend.score(backend.enrol([OTHERS[rows] for rows in ENROLMENTS]), OTHERS)


def test_the_subspaces_of_this_data_are_far_from_orthogonal():
    u, _, v = oracles.subspaces(oracles.prepared(TRAIN)[0], SPEAKERS)
    assert np.linalg.norm(u[:, :5].T @ v, 2) > 0.9


@pytest.mark.parametrize("c", [10, 0.3], ids=["loose box", "active box"])
@pytest.mark.parametrize(("method", "axes"), POINTS)
def test_scores_equal_the_primal_and_libsvm(form, method, axes, c):
    train, others = oracles.prepared(TRAIN, OTHERS)
    problem = oracles.penalties(train, SPEAKERS, method, **axes)
    metric = oracles.explicit_metric(*problem)
    for scores, rows in zip(ours(method, c, **axes), ENROLMENTS, strict=True):
        w, b = oracles.primal_svm(others[rows], train, c, *problem)
        assert scores == pytest.approx(others @ w + b, abs=1e-4)
        s, y = np.vstack([others[rows], train]), np.r_[np.ones(len(others[rows])), -np.ones(len(train))]
        svc = SVC(C=c, kernel="precomputed", tol=1e-8).fit(s @ metric @ s.T, y)
        assert scores == pytest.approx(svc.decision_function(others @ metric @ s.T), abs=1e-4)
        if c < 1 and method != "wccn":
            assert np.isclose(np.abs(svc.dual_coef_), c).any()


def test_combined_with_equal_weights_and_a_cut_speaker_subspace(form):
    axes = {"corank": 5, "xi": 3, "gamma": 1, "speaker_rank": 6}
    train, others = oracles.prepared(TRAIN, OTHERS)
    w, b = oracles.primal_svm(
        others[:1], train, 10, *oracles.penalties(train, SPEAKERS, "vcsvm-combined", equal=True, **axes)
    )
    assert ours("vcsvm-combined", 10, combined_weighting="equal", **axes)[0] == pytest.approx(others @ w + b, abs=1e-4)


def test_renorm_and_cosine_use_unit_length_in_the_kernel(form):
    train, others = oracles.prepared(TRAIN, OTHERS)
    values, vectors = np.linalg.eigh(
        oracles.explicit_metric(*oracles.penalties(train, SPEAKERS, "vcsvm-weighted", 12, 3))
    )
    train, others = (v @ vectors * np.sqrt(values) for v in (train, others))
    train, others = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (train, others))
    w, b = oracles.primal_svm(others[5:8], train, 10, np.eye(45), np.zeros((45, 0)))
    assert ours("vcsvm-weighted", 10, corank=12, xi=3, renorm=True)[1] == pytest.approx(others @ w + b, abs=1e-4)
    mean = others[5:8].mean(axis=0)
    assert ours("cosine-vcsvm", 10, corank=12, xi=3)[1] == pytest.approx(others @ mean / np.linalg.norm(mean), abs=1e-5)


def plain_kernel(negatives, positives):
    identity = Compensation(1.0, np.zeros(0), np.zeros((negatives.shape[1], 0)))
    return FeatureKernel([negatives, positives], identity, len(negatives), renorm=False)


def solved(negatives, positives, c):
    """The model, all vectors as the solver saw them, and their scores."""
    negatives, positives = negatives.astype(np.float32), positives.astype(np.float32)
    kernel, s = plain_kernel(negatives, positives), np.vstack([negatives, positives]).astype(float)
    (svm,) = train_svms(kernel, [np.arange(len(negatives), len(s))], c)
    return svm.model, s, kernel.scores([svm.model], np.arange(len(s)))[0]


def test_with_no_free_support_vector_the_bias_is_the_midpoint():
    negatives = np.array([[-1.0, 0], *([-3.0 - n / 50, n % 5 - 2] for n in range(300))])
    model, s, scores = solved(negatives, np.array([[1.0, 0]]), 0.01)
    assert scores == pytest.approx(
        SVC(C=0.01, kernel="linear").fit(s, np.arange(302) == 301).decision_function(s), abs=1e-6
    )
    assert np.abs(model.coefficients) == pytest.approx([0.01, 0.01])


@pytest.mark.parametrize("seed", range(24))
def test_hard_problems(seed):
    """Few dimensions, duplicates, an enrolment among the impostors, and extreme C."""
    rng = np.random.default_rng(seed)
    dimension, c = (2, 3, 8, 20)[seed % 4], (0.001, 1, 100)[seed % 3]
    negatives = rng.normal(size=(250, dimension)) / np.sqrt(dimension)
    negatives[200:] = negatives[:50]
    positives = (
        negatives[:1] if seed % 5 == 0 else rng.normal(size=(1 + seed % 3, dimension)) / np.sqrt(dimension) + seed % 2
    )
    model, s, scores = solved(negatives, positives, c)
    w, b = oracles.primal_svm(s[250:], s[:250], c, np.eye(dimension), np.zeros((dimension, 0)))
    has_free = (np.abs(model.coefficients) < 0.999 * c).any()  # Else any bias in an interval is optimal.
    assert scores == pytest.approx(s @ w + (b if has_free else model.bias), abs=1e-4)


def test_the_interior_point_path_alone_gives_the_same_scores(monkeypatch):
    expected = ours("nap", 10, corank=5)
    monkeypatch.setattr(qp, "_SMO_STEPS", 0)
    assert ours("nap", 10, corank=5) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("impostor_c", [10, 0.02])
def test_every_model_is_what_cvxopt_returned(form, monkeypatch, impostor_c):
    solve, answers = qp.solvers.qp, []
    monkeypatch.setattr(qp.solvers, "qp", lambda **problem: answers.append(solve(**problem)) or answers[-1])
    train, others = (v.astype(np.float32) for v in oracles.prepared(TRAIN, OTHERS))
    for svm in train_svms(plain_kernel(train, others), 150 + np.arange(30)[:, None], 10, impostor_c=impostor_c):
        returned = np.concatenate([np.abs(answer["x"])[:, 0] for answer in answers])
        alpha = np.abs(svm.model.coefficients)
        assert np.isin(alpha[~np.isin(alpha, [10, impostor_c])], returned).all() and len(answers) >= 30


def test_a_wrong_answer_from_cvxopt_is_caught(monkeypatch):
    """The wrong answers keep the sum of α, so only the optimality conditions can show them."""
    solve = qp.solvers.qp

    def wrong(**problem):
        result = solve(**problem)
        x = np.array(result["x"])
        x[[1, 2]] = x[[2, 1]]
        return result | {"x": x}

    monkeypatch.setattr(qp.solvers, "qp", wrong)
    with pytest.raises(qp.NotOptimalError):
        ours("none", 10)


@pytest.mark.parametrize("solver", ["fast", "whole"])
@pytest.mark.parametrize("impostor_c", [10, 0.02], ids=["hard", "soft"])
def test_an_edit_of_the_dual_reaches_every_solver(monkeypatch, solver, impostor_c):
    """Each impostor gets a cost of its own, and the margins double. That doubles the solution at half the costs."""
    weights = np.random.default_rng(0).uniform(0.001, 1, 400) ** 3

    def edited(*arguments):
        dual = karam_dual(*arguments)
        dual.costs[:400] *= weights
        dual.margins *= 2
        return dual

    monkeypatch.setattr(training, "karam_dual", edited)
    train, others = (v.astype(np.float32) for v in oracles.prepared(speaker_vectors(80, 5, 45)[0], OTHERS))
    kernel = plain_kernel(train, others)
    (svm,) = train_svms(kernel, [np.array([400, 401])], 10, solver=solver, impostor_c=impostor_c)
    s, costs = np.vstack([train, others[:2]]).astype(float), np.append(impostor_c * weights, [10, 10])
    svc = SVC(C=0.5, kernel="linear", tol=1e-9).fit(s, np.arange(402) >= 400, sample_weight=costs)
    scores = kernel.scores([svm.model], np.arange(400, 430))[0]
    assert scores == pytest.approx(2 * svc.decision_function(others), abs=1e-4)


def test_warm_starts_and_exclusions_do_not_change_the_optimum():
    negatives, positives = (v.astype(np.float32) for v in oracles.prepared(speaker_vectors(300, 5, 45)[0], OTHERS))
    kernel, rows = plain_kernel(negatives, positives), [np.array([1500 + n]) for n in range(5)]
    starts = train_svms(kernel, rows, 10)
    excluded = [svm.model.rows[1:4] for svm in starts]
    for svm, gone, positive in zip(train_svms(kernel, rows, 10, excluded, starts), excluded, positives, strict=False):
        s = np.vstack([np.delete(negatives, gone, axis=0), positive]).astype(float)
        svc = SVC(C=10, kernel="linear", tol=1e-9).fit(s, np.arange(len(s)) == len(s) - 1)
        assert kernel.scores([svm.model], np.arange(1500, 1530))[0] == pytest.approx(
            svc.decision_function(positives), abs=1e-4
        )


@pytest.mark.parametrize("c", [1e-4, 1e-7, 1e-11])
def test_scores_stay_exact_under_a_tiny_box(form, c):
    """With the whole enrolment at the bound, the distance of a score from -1 is proportional to C."""
    train, others = oracles.prepared(TRAIN, OTHERS)
    for scores, rows in zip(ours("none", c), ENROLMENTS, strict=True):
        w, b = oracles.primal_svm(others[rows], train, 0.01, np.eye(45), np.zeros((45, 0)))
        assert (scores + 1) / c == pytest.approx((others @ w + b + 1) / 0.01, abs=1e-4)


@pytest.mark.parametrize("c", [10, 0.3, 0.001])
@pytest.mark.parametrize("point", [Point("none"), Point("vcsvm-combined", 5, 3.0, 1.0)], ids=str)
def test_the_whole_dual_is_one_boxed_qp_and_equals_the_fast_solver(form, monkeypatch, point, c):
    options = vars(Svm()) | vars(Subspace()) | vars(Sweep()) | {"c": c, "impostor_c": c}
    back_end = BackEnd.fit(TRAIN.copy(), SPEAKERS, options)
    if back_end.info["long"]:
        back_end.arrays |= back_end.factors(back_end.gram)
    together = TrialVectors(back_end, back_end.products(back_end.preparation.apply_in_place(OTHERS.copy()), 30))
    rows, excluded, scores, calls = np.arange(150, 180), [np.arange(6), np.arange(0)], [], []
    solve = qp.solvers.qp
    for solver in ("fast", "whole"):
        scorer = together.scorer(point, options | {"solver": solver})
        scores.append(scorer.score(scorer.enrol([rows[part] for part in ENROLMENTS], excluded), rows))
        monkeypatch.setattr(qp.solvers, "qp", lambda **problem: calls.append(problem["G"].size) or solve(**problem))
    assert scores[1] == pytest.approx(scores[0], abs=1e-5 * min(1, c)) and calls == [(290, 145), (306, 153)]
