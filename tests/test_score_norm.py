"""Score normalisation and PLDA against loops over their definitions. No score matrix here is square."""

import numpy as np
import oracles
import pytest
from helpers import speaker_vectors
from scipy import stats
from sklearn.svm import SVC

from vcsvm.backend.compensation import Compensation
from vcsvm.backend.kernel import FeatureKernel
from vcsvm.backend.plda import Plda
from vcsvm.backend.score_norm import Cohort, choose_cohort, normalised, raw_scores
from vcsvm.backend.scorers import CosineScorer, SvmScorer

RAW, SPEAKERS = speaker_vectors(12, 4, 40)
S = np.vstack(oracles.prepared(RAW, speaker_vectors(2, 4, 40, seed=3)[0])).astype(np.float32).astype(float)
KERNEL = FeatureKernel([S], Compensation(1.0, np.zeros(0), np.zeros((40, 0))), 48, renorm=False)
COHORT_ROWS, MODELS, TESTS, FOLDS, TOP = np.arange(0, 48, 3), [48, 49, 52], [50, 51, 53, 54, 55], 3, 6


def svm_score(row, tests, without=()):
    impostors = S[:48][~np.isin(SPEAKERS, without)]
    svc = SVC(C=10, kernel="linear", tol=1e-9).fit(np.vstack([S[row], impostors]), [1] + [0] * len(impostors))
    return svc.decision_function(S[tests])


def expected_scores(score, norm):
    def on_cohort(row, own=()):
        folds = [[k for k in range(12) if k % FOLDS == SPEAKERS[c] % FOLDS] for c in COHORT_ROWS]
        pairs = zip(COHORT_ROWS, folds, strict=True)
        return np.array([score(row, [c], [*fold, *own])[0] for c, fold in pairs if SPEAKERS[c] not in own])

    def z(values, cohort):
        cohort = np.sort(cohort)[-TOP:] if norm == "as" else cohort
        return (values - cohort.mean()) / cohort.std()

    raw = np.array([score(model, TESTS) for model in MODELS])
    by_model = np.array([z(row, on_cohort(model)) for row, model in zip(raw, MODELS, strict=True)])
    cohort = np.array([score(c, TESTS, [SPEAKERS[c]]) for c in COHORT_ROWS])
    if norm == "zt":
        cohort = np.array([z(row, on_cohort(c, [SPEAKERS[c]])) for row, c in zip(cohort, COHORT_ROWS, strict=True)])
    by_test = np.array([z(*pair) for pair in zip((by_model if norm == "zt" else raw).T, cohort.T, strict=True)]).T
    return {"none": raw, "z": by_model, "t": by_test, "zt": by_test}.get(norm, (by_model + by_test) / 2)


@pytest.mark.parametrize("norm", ["none", "z", "t", "zt", "s", "as"])
@pytest.mark.parametrize("kind", ["svm", "cosine"])
def test_normalised_scores(kind, norm):
    scorer = SvmScorer(KERNEL, 10, 10) if kind == "svm" else CosineScorer(KERNEL)
    oracle = svm_score if kind == "svm" else lambda row, tests, without=(): S[tests] @ S[row]
    enrolments = [np.array([row]) for row in MODELS]
    model, test = np.divmod(np.random.default_rng(0).permutation(15)[:13], 5)
    cohort = Cohort(COHORT_ROWS, SPEAKERS[COHORT_ROWS], SPEAKERS, FOLDS, TOP)
    trials = scorer.enrol(enrolments), model, np.array(TESTS)[test]
    found = normalised(raw_scores(scorer, *trials), scorer, enrolments, *trials, norm, cohort)
    assert found == pytest.approx(expected_scores(oracle, norm)[model, test], abs=1e-3)


def test_z_norm_is_not_biased_by_a_cohort_of_impostors():
    """With long vectors many impostors sit on the margin, so their own scores vary far less than strangers' do."""
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(200), 2)
    s = (rng.normal(size=(200, 500))[speakers] + rng.normal(size=(400, 500))) / 30
    scorer = SvmScorer(FeatureKernel([s], Compensation(1.0, np.zeros(0), np.zeros((500, 0))), 200, False), 10, 10)
    enrolments, (model, test) = list(np.arange(200, 240, 2)[:, None]), np.divmod(np.arange(20 * 160), 160)
    models, cohort = scorer.enrol(enrolments), Cohort(np.arange(200), speakers[:200], speakers[:200], 20, 0)
    trials = models, model, 240 + test
    strangers = normalised(raw_scores(scorer, *trials), scorer, enrolments, *trials, "z", cohort)
    assert abs(strangers.mean()) < 0.1 and abs(strangers.std() - 1) < 0.1
    own = scorer.score(models, np.arange(200))
    naive = (scorer.score(models, np.arange(240, 400)) - own.mean(axis=1)[:, None]) / own.std(axis=1)[:, None]
    assert naive.std() > 1.2


def test_the_cohort_is_spread_over_speakers():
    speakers = [0] * 50 + [1, 1, 2, 2, 3]
    chosen = choose_cohort([f"u{n}" for n in range(55)], speakers, 7)
    assert sorted(speakers[n] for n in chosen) == [0, 0, 1, 1, 2, 2, 3]


def test_plda_scores_are_the_ratio_of_two_gaussian_densities():
    train, speakers = speaker_vectors(60, 6, 10)
    train, others = oracles.prepared(train, speaker_vectors(2, 4, 10, seed=1)[0])
    plda = Plda.fit(train, speakers, lda=6)

    def latent(vectors):
        unit = vectors @ plda.projection / np.linalg.norm(vectors @ plda.projection, axis=1, keepdims=True)
        x = (unit.mean(axis=0) / np.linalg.norm(unit.mean(axis=0)) - plda.mean) @ plda.transform
        return x * np.sqrt(6 / np.sum(x**2 / (plda.psi + 1 / len(vectors))))

    between, eye = np.diag(plda.psi), np.eye(6)
    for test, found in zip(others[3:], plda.score(plda.enrol(others[:3], np.array([3])), others[3:])[0], strict=True):
        both = np.concatenate([latent(others[:3]), latent(test[None])])
        same, different = (np.block([[between + eye / 3, link], [link, between + eye]]) for link in (between, 0 * eye))
        ratio = stats.multivariate_normal(cov=same).logpdf(both) - stats.multivariate_normal(cov=different).logpdf(both)
        assert found == pytest.approx(ratio, abs=1e-4)
