import numpy as np
import oracles
import pytest
import sklearn.base
from helpers import score_file, speaker_vectors
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import vcsvm
from vcsvm import Backend, Models

TRAIN, SPEAKERS = speaker_vectors(25, 6, 30)
OTHERS = speaker_vectors(4, 3, 30, seed=1)[0]


def scores(backend, scale=1.0):
    backend.fit(TRAIN * scale, SPEAKERS)
    return backend.score(backend.enrol(OTHERS[:2] * scale), OTHERS * scale)


def test_a_setting_that_is_changed_takes_effect_at_the_next_fit(tmp_path):
    backend = Backend("vcsvm-weighted", corank=4, xi=0.1).fit(TRAIN, SPEAKERS)
    backend.xi = 100
    for use in (lambda: backend.save(tmp_path / "b.npz"), lambda: backend.enrol(OTHERS)):
        with pytest.raises(ValueError, match="xi changed after fit"):
            use()
    assert (scores(backend) == scores(Backend("vcsvm-weighted", corank=4, xi=100))).all()
    backend.xi = -1
    with pytest.raises(ValueError, match="at least 0"):
        backend.fit(TRAIN, SPEAKERS)


def test_models_are_scored_only_by_the_back_end_that_enrolled_them(tmp_path):
    backend = Backend("nap", corank=4).fit(TRAIN, SPEAKERS)
    backend.save(tmp_path / "b.npz"), backend.enrol(OTHERS).save(tmp_path / "m.npz")
    models = Models.load(tmp_path / "m.npz")
    assert (Backend.load(tmp_path / "b.npz").score(models, OTHERS) == backend.score(models, OTHERS)).all()
    for other in (Backend("nap", corank=5).fit(TRAIN, SPEAKERS), Backend("nap", corank=4).fit(TRAIN[6:], SPEAKERS[6:])):
        with pytest.raises(ValueError, match="another back end"):
            other.score(models, OTHERS)


@pytest.mark.parametrize("length_norm", [True, False])
def test_the_scale_of_the_vectors_does_not_matter(length_norm):
    backend = Backend("nap", corank=4, length_norm=length_norm)
    for scale in (1e-35, 1e30):
        assert scores(backend, scale) == pytest.approx(scores(backend), abs=1e-4)
    with pytest.raises(ValueError, match="single precision cannot keep"):
        scores(backend, np.float64(1e-60))


def test_plda_and_score_normalisation_give_the_recipes_scores_after_saving(vectors, tmp_path):
    points = {
        "plda_lda6_score-norm-as": Backend("plda", lda=6, score_norm="as", cohort_top=20),
        "nap_corank4_score-norm-zt": Backend("nap", 4, score_norm="zt"),
        "cosine_score-norm-z": Backend("cosine", score_norm="z"),
    }
    vectors.set(sweep="--methods=plda:lda=6:score-norm=as,nap:score-norm=zt,cosine:score-norm=z", svm="--cohort-top=20")
    vectors.run("--stop-stage", 7)
    train, dev = vectors.vectors["train"], vectors.vectors["dev"]
    for name, backend in points.items():
        backend.fit([*train.values()], [utterance[:7] for utterance in train]).save(tmp_path / "b.npz")
        backend.enrol(dev).save(tmp_path / "m.npz")
        loaded, models = Backend.load(tmp_path / "b.npz"), Models.load(tmp_path / "m.npz")
        expected = dict([*score_file(vectors.exp / "vectors/scores/dev" / name / "scores").items()][::9])
        found = {(model, test): loaded.score(models[model], dev[test]).item() for model, test in expected}
        assert found == pytest.approx(expected, abs=1e-4) and models.names == tuple(dev)


@pytest.mark.parametrize("dimension", [30, 1100])
def test_transform_gives_naps_projection(dimension):
    train, others = speaker_vectors(25, 6, dimension)[0], speaker_vectors(2, 2, dimension, 1)[0]
    prepared, tests = oracles.prepared(train, others)
    u = oracles.subspaces(prepared, SPEAKERS)[0][:, :4]
    assert Backend("nap", 4).fit(train, SPEAKERS).transform(others) == pytest.approx(tests - tests @ u @ u.T, abs=1e-5)


@pytest.mark.parametrize(("speakers", "method"), [(10, "vcsvm-weighted"), (200, "vcsvm-graded")])
def test_the_defaults_suit_the_data(speakers, method):
    (train, labels), (others, people) = speaker_vectors(speakers, 6, 30), speaker_vectors(30, 4, 30, 1)
    train[:, 0] = others[:, 0] = 0  # A dead dimension.
    backend, eers = Backend(), []
    for own in (backend, Backend("cosine")):
        models = own.fit(train, labels).enrol(others[::2])
        eers.append(vcsvm.eer(own.score(models, others[1::2]), people[::2, None] == people[1::2]))
    assert eers[0] < 0.8 * eers[1] and backend.params_["method"] == method and backend.method == "auto"


def test_parameters_follow_scikit_learn():
    backend = Backend("vcsvm-weighted", corank=np.int64(4), xi=3).fit(TRAIN, SPEAKERS)
    for copy in (sklearn.base.clone(backend), backend.clone()):
        assert copy.get_params() == backend.get_params() and copy.set_params(method="nap", xi=None) is copy
        with pytest.raises(ValueError, match="call fit"):
            copy.enrol(OTHERS)
    for wrong, words in (({"ksi": 1}, "no parameter ksi"), ({"xi": 1, "gamma": 1}, "takes")):
        with pytest.raises(ValueError, match=words):
            backend.set_params(**wrong)
    assert backend.xi == 3 and len(backend.enrol(OTHERS)) == len(OTHERS)


def test_the_metrics():
    labels = np.arange(2000) % 5 == 0
    llrs = np.random.default_rng(0).normal(4 * labels - 2, 2)
    assert [vcsvm.cllr(llrs, labels), vcsvm.min_cllr(list(llrs), 2 * labels - 1)] == pytest.approx(
        scoreslabels_2_eer_cllr_mincllr(llrs, 1 * labels)[1:], abs=1e-6
    )
    costs = [np.mean(llrs[labels] < t) + np.mean(llrs[~labels] >= t) for t in (0, *llrs)]
    assert [f(llrs, labels, 0.5, 1) for f in (vcsvm.act_dcf, vcsvm.min_dcf)] == pytest.approx([costs[0], min(costs)])
    assert min(sum(vcsvm.det_curve(llrs, labels))) == pytest.approx(min(costs))
    with pytest.raises(ValueError, match="expected the labels"):
        vcsvm.eer(llrs, np.where(labels, "target", "nontarget"))


def test_scikit_learn_drives_it():
    vectors, speakers = speaker_vectors(30, 5, 40)

    def minus_eer(backend, held_out, labels):
        scores = backend.score(backend.enrol(held_out[::5]), held_out)
        return -vcsvm.eer(scores, labels[::5, None] == labels)

    with pytest.raises(NotFittedError):
        check_is_fitted(Backend())
    search = GridSearchCV(Backend("nap"), {"corank": [1, 4]}, scoring=minus_eer, cv=GroupKFold(2), error_score="raise")
    search.fit(vectors, speakers, groups=speakers)
    check_is_fitted(search.best_estimator_)
    assert search.best_params_ == {"corank": 4}  # The data has four channel directions.

    pipeline = make_pipeline(StandardScaler(), Backend("nap", corank=4)).fit(vectors, speakers)
    scaled = StandardScaler().fit_transform(vectors)
    assert pipeline.transform(vectors) == pytest.approx(Backend("nap", corank=4).fit_transform(scaled, y=speakers))
    with pytest.raises(ValueError, match="one speaker label for each vector"):
        Backend().fit(vectors)
