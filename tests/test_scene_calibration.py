"""The conditions of a trial, and the calibration that reads them."""

import numpy as np
import pytest
from scipy import optimize, stats

from vcsvm.evaluation.conditions import BOTH_ODD, QUALITY_SIZE, Profiles, trial_conditions
from vcsvm.evaluation.scene_calibration import Examples, SceneCalibration, loss_and_gradient
from vcsvm.evaluation.sides import BOTH, NEITHER


def test_the_conditions_of_each_trial_are_its_own():
    rng = np.random.default_rng(0)
    vectors, counts = rng.normal(size=(700, 8, 3)).astype("f4"), rng.gamma(2, size=(700, 8))
    weights, quality = rng.dirichlet([5] * 8), rng.normal(size=(700, QUALITY_SIZE)).astype("f4")
    profiles = Profiles.of(quality, vectors.reshape(700, -1), counts, weights)
    model, test = rng.integers(70, size=5000), rng.integers(700, size=5000)
    conditions = trial_conditions(profiles.averaged(list(np.arange(70)[:, None])), profiles, model, test)
    for m, t, row in list(zip(model, test, conditions, strict=True))[::50]:
        cosines = [a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in zip(vectors[m], vectors[t], strict=True)]
        expected = np.mean(cosines), np.std(cosines), max(cosines) - np.mean(cosines)
        assert row[-5:-2] == pytest.approx(expected, abs=1e-5)
        assert row[:2] == pytest.approx(sorted(quality[[m, t], 0]))
        assert row[BOTH_ODD] == pytest.approx(min(stats.entropy(counts[n], weights) for n in (m, t)), abs=1e-5)


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    examples = Examples(rng.normal(size=(40, 3)), rng.normal(size=40), rng.choice([-1.0, 1], 40), *rng.random((2, 40)))
    point = rng.normal(0, 0.4, 4 * 12 + 13 * 4)
    expected = optimize.approx_fprime(point, lambda values: loss_and_gradient(values, examples, 0.1)[0])
    assert loss_and_gradient(point, examples, 0.1)[1] == pytest.approx(expected, abs=1e-4)


@pytest.fixture(scope="module")
def fitted():
    """Scores of unit variance, 4 apart. A scene adds to both classes what its third condition says."""
    rng, count = np.random.default_rng(0), 12000
    scenes, target = rng.integers(400, size=count), rng.random(count) < 0.4
    conditions = rng.normal(size=(count, BOTH_ODD + 1)).astype("f4")
    conditions[:, 2] = np.where(scenes < 100, 0, scenes / 50 - 2)
    scores, sides = 4 * target - 2 + conditions[:, 2] + rng.normal(size=count), np.where(scenes < 100, NEITHER, BOTH)
    return SceneCalibration.fit(4 * scores, conditions, target, sides, scenes, 40)


def llrs(calibration, scores, shared, other=None):
    """Of new trials. `other` replaces a condition that meant nothing in the fit."""
    conditions = np.random.default_rng(1).normal(size=(len(scores), BOTH_ODD + 1)).astype("f4")
    conditions[:, 2] = shared
    if other is not None:
        conditions[:, 3] = other
    return calibration(4 * np.asarray(scores), conditions, np.ones(len(scores), bool))


@pytest.mark.parametrize("shared", [0, 2, 5])
def test_what_a_scene_adds_is_taken_off(fitted, shared):
    """The true LLR, 4 (score - shared), would accept 0.5% of the strangers and 92% of the owners."""
    noise = np.random.default_rng(2).normal(size=5000)
    strangers, owners = (llrs(fitted, shared + mean + noise, shared) for mean in (-2, 2))
    assert np.mean(strangers > 2.29) < 0.02 and np.mean(owners > 2.29) > 0.75 and (owners > strangers).all()


def test_a_recording_beyond_all_that_was_fitted_only_loses(fitted):
    edge, beyond = (llrs(fitted, np.full(100, 3.0), 0, other) for other in (4, 6))
    assert beyond == pytest.approx(edge - 4, abs=0.1)
    assert llrs(fitted, np.full(100, 3.0), 0, 1000) == pytest.approx(llrs(fitted, np.full(100, 3.0), 0, 20))
    stored = SceneCalibration.from_lists(fitted.as_lists())
    assert llrs(stored, [3.0], 1) == pytest.approx(llrs(fitted, [3.0], 1), abs=1e-6)
