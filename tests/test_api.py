import numpy as np
import pytest
from helpers import speaker_vectors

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
