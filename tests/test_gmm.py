"""The mixture, its training, and what is built on it, against scikit-learn and scipy."""

import numpy as np
import pytest
from scipy import linalg, special, stats
from sklearn.mixture import GaussianMixture

from vcsvm.features.mapping import FeatureMapping
from vcsvm.gmm import em
from vcsvm.gmm.factor_analysis import Batch, FactorModel
from vcsvm.gmm.likelihood_ratio import AdaptedModels, map_offsets
from vcsvm.gmm.model import DiagGmm
from vcsvm.gmm.supervector import supervector, whitened_statistics


def mixture(gaussians, dimension, frames, spread=2.0):
    rng = np.random.default_rng(0)
    shape = gaussians, dimension
    gmm = DiagGmm(
        rng.dirichlet(np.full(gaussians, 5)), 50 + spread * rng.normal(size=shape), rng.uniform(0.5, 2, shape)
    )
    k = rng.choice(gaussians, frames, p=gmm.weights)
    return gmm, rng.normal(gmm.means[k], np.sqrt(gmm.variances[k])).astype(np.float32)


def log_densities(gmm, frames, means=None):
    means = gmm.means if means is None else means
    return np.log(gmm.weights) + stats.norm.logpdf(frames[:, None], means, np.sqrt(gmm.variances)).sum(axis=2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_em_pass_equals_scikit_learns():
    gmm, frames = mixture(6, 5, 3000)
    start = {"weights_init": gmm.weights, "means_init": gmm.means, "precisions_init": 1 / gmm.variances}
    peer = GaussianMixture(6, covariance_type="diag", max_iter=1, reg_covar=0, **start).fit(frames.astype(float))
    statistics = gmm.statistics(frames[:1700], second_order=True) + gmm.statistics(frames[1700:], second_order=True)
    new = em.maximise(gmm, statistics, np.zeros(5))
    assert statistics.log_likelihood / 3000 == pytest.approx(peer.lower_bound_, abs=1e-5)
    assert new.weights == pytest.approx(peer.weights_, abs=1e-6)
    assert new.means == pytest.approx(peer.means_, abs=1e-4)
    assert new.variances == pytest.approx(peer.covariances_, abs=1e-4)


@pytest.mark.parametrize("gaussians", [13, 2048])
def test_em_never_lowers_the_likelihood_even_with_degenerate_data(gaussians):
    frames = mixture(20, 6, 25000)[1]
    frames[:, 0], frames[:, 1], frames[:5000] = 3, frames[:, 2], frames[0]
    floor = em.variance_floor(frames, 0.001)
    gmm, history = em.grow(frames, gaussians, floor, seed=0), []
    gmm.means[-1, 3] = 90  # Nothing is near this Gaussian.
    for _ in range(6):
        statistics = gmm.statistics(frames, second_order=True)
        history.append(statistics.log_likelihood / len(frames))
        gmm = em.maximise(gmm, statistics, floor)
    assert np.diff(history).min() > 0
    assert len(gmm.weights) == gaussians and np.isfinite([gmm.means, gmm.variances]).all() and gmm.weights.min() > 0


def test_the_order_of_nearly_equal_weights_does_not_change_a_split():
    gmm, names, split = mixture(6, 5, 1)[0], list("abcdef"), []
    for rounding in (1e-9, -1e-9):
        gmm.weights[:] = np.array([2 + rounding, 1, 2, 1, 2 - rounding, 1]) / 9
        split.append(em.split(gmm, names, 3))
    assert split[0][1] == split[1][1] == ["a-", "a+", "b", "c-", "c+", "d", "e-", "e+", "f"]
    assert np.array_equal(split[0][0].means, split[1][0].means)
    assert split[0][0].weights @ split[0][0].means == pytest.approx(gmm.weights @ gmm.means)


def test_map_supervector_and_likelihood_ratio():
    ubm, frames = mixture(8, 4, 900, spread=1)
    enrol, test = frames[:600] + np.float32(0.3), frames[600:]
    posteriors = special.softmax(log_densities(ubm, enrol), axis=1)
    share = posteriors.sum(axis=0)[:, None] / (posteriors.sum(axis=0)[:, None] + 16)
    means = share * (posteriors.T @ enrol) / posteriors.sum(axis=0)[:, None] + (1 - share) * ubm.means
    expected = np.sqrt(ubm.weights[:, None] / ubm.variances) * (means - ubm.means)
    assert supervector(ubm, ubm.statistics(enrol), 16) == pytest.approx(expected.ravel(), abs=1e-5)

    halves = [ubm.statistics(part) for part in (enrol[:250], enrol[250:])]
    counts = np.array([half.counts for half in halves])
    first = whitened_statistics(ubm, np.array([supervector(ubm, half, 16) for half in halves]), counts, 16)
    models = AdaptedModels(ubm, np.stack([map_offsets(counts, first, 16), np.zeros((8, 4))], axis=2))
    background, adapted = log_densities(ubm, test), log_densities(ubm, test, means)
    for top in (1, 3, 8):
        best = np.argsort(-background, axis=1)[:, :top]
        ratio = np.subtract(*(special.logsumexp(np.take_along_axis(d, best, 1), axis=1) for d in (adapted, background)))
        assert models.score([[test]], top)[:, 0] == pytest.approx([ratio.mean(), 0], abs=1e-4)
    far = log_densities(ubm, test, ubm.means + 9 * np.sqrt(ubm.variances))
    ratio = special.logsumexp(far, axis=1) - special.logsumexp(background, axis=1)
    assert ratio.min() < -100 and AdaptedModels(ubm, np.full((8, 4, 1), 9.0)).score([[test]], 8)[:, 0] == pytest.approx(
        ratio.mean()
    )


def test_feature_mapping_detects_and_undoes_a_channel():
    root, frames = mixture(4, 3, 8000, spread=12)
    heard = [frames + np.float32(1.0), (frames - 50) * np.float32(0.9) + 49]
    channels = [em.adapt(root, root.statistics(x, second_order=True), 16, np.zeros(3)) for x in heard]
    mapping = FeatureMapping(root, channels)
    for number, x in enumerate(heard):
        assert mapping.detect([x], len(x)) == number
        assert np.abs(mapping(x, number) - frames).mean() < 0.1 * np.abs(x - frames).mean()


def jfa_statistics(loadings, speaker_rank, speakers, sessions, rng):
    gaussians, dimension, rank = loadings.shape
    y = np.repeat(rng.normal(size=(speakers, speaker_rank)), sessions, axis=0)
    factors = np.hstack([y, rng.normal(size=(len(y), rank - speaker_rank))])
    counts = rng.uniform(2, 20, (len(y), gaussians))
    noise = np.sqrt(counts)[:, :, None] * rng.normal(size=(len(y), gaussians, dimension))
    return Batch(
        counts, counts[:, :, None] * np.einsum("kdr,nr->nkd", loadings, factors) + noise, [sessions] * speakers
    )


def test_jfa_posterior_and_objective_equal_the_dense_gaussian_ones():
    rng = np.random.default_rng(0)
    model = FactorModel(rng.normal(0, 0.3, (4, 3, 5)), 2)
    batch, flat = jfa_statistics(model.loadings, 2, 1, 3, rng), model.loadings.reshape(12, 5)
    joint = np.hstack([np.tile(flat[:, :2], (3, 1)), linalg.block_diag(*[flat[:, 2:]] * 3)])
    noise = 1 / np.repeat(batch.counts.ravel(), 3)
    observed, covariance = batch.first.ravel() * noise, joint @ joint.T + np.diag(noise)
    expected = (
        stats.multivariate_normal(cov=covariance).logpdf(observed) - stats.norm.logpdf(observed, 0, noise**0.5).sum()
    )
    found = model.expect([batch])
    assert found.objective == pytest.approx(expected)
    gain = joint.T @ np.linalg.inv(covariance)
    moment = np.eye(11) - gain @ joint + np.outer(gain @ observed, gain @ observed)
    each = [moment[np.ix_(own, own)] for own in ([0, 1, 2 + 3 * h, 3 + 3 * h, 4 + 3 * h] for h in range(3))]
    assert found.moments[1] == pytest.approx(sum(each)[np.triu_indices(5)])
    alone = flat.T @ np.linalg.solve(flat @ flat.T + np.diag(noise[:12]), observed[:12])
    assert model.extract(batch.counts, batch.first)[0] == pytest.approx(alone[:2])


@pytest.mark.parametrize("speaker_rank", [4, 0], ids=["jfa", "ivector"])
def test_em_recovers_planted_subspaces_and_its_objective_never_falls(speaker_rank):
    rng = np.random.default_rng(1)
    truth = rng.normal(0, 0.3, (8, 5, 7))
    batch = jfa_statistics(truth, speaker_rank, 150, 5, rng)
    batch = batch if speaker_rank else batch._replace(sizes=[1] * 750)
    model, history = FactorModel.random((8, 5), speaker_rank, 7 - speaker_rank, rng), []
    for _ in range(40):
        expected = model.expect([batch])
        history.append(expected.objective)
        model = model.maximise(expected)
    assert np.diff(history).min() > -1e-6 * history[-1]  # The products are in float32.
    for part in filter(len, np.split(np.arange(7), [speaker_rank])):
        angles = linalg.subspace_angles(model.loadings.reshape(40, 7)[:, part], truth.reshape(40, 7)[:, part])
        assert np.degrees(angles.max()) < 10


def test_frames_far_above_or_below_the_usual_density():
    gmm, frames = mixture(6, 30, 200)
    gmm.variances[0] = 0.01
    frames[:20], frames[20:40] = gmm.means[0], 50 + 3 * (frames[20:40] - 50)
    found, densities = gmm.statistics(frames), log_densities(gmm, frames)
    assert found.counts == pytest.approx(special.softmax(densities, axis=1).sum(axis=0), abs=1e-3)
    assert found.log_likelihood == pytest.approx(special.logsumexp(densities, axis=1).sum(), rel=1e-5)


@pytest.mark.parametrize("scale", [1, 0.3])
@pytest.mark.parametrize(("gaussians", "frames"), [(1, 1), (63, 64), (67, 65), (130, 4200)])
@pytest.mark.parametrize("dimension", [5, 38])
def test_statistics_and_best_gaussians_equal_those_from_all_densities(dimension, gaussians, frames, scale):
    gmm, x = mixture(gaussians, dimension, frames, spread=0.7)
    densities, found = log_densities(gmm, x), gmm.statistics(x, second_order=True, scale=scale)
    posteriors = special.softmax(scale * densities, axis=1)
    for ours, values in ((found.counts, np.ones(frames)), (found.first, x), (found.second, x.astype(float) ** 2)):
        assert ours == pytest.approx(posteriors.T @ values, rel=1e-5, abs=1e-5 * float(values.max()))
    assert scale != 1 or found.log_likelihood == pytest.approx(special.logsumexp(densities, axis=1).sum(), rel=1e-6)
    indices, values = gmm.top_gaussians(x, 3)
    assert values == pytest.approx(-np.sort(-densities)[:, :3], abs=1e-4)
    assert values == pytest.approx(np.take_along_axis(densities, indices, 1), abs=1e-4)


def test_equal_gaussians_are_each_among_the_best_and_frames_must_fit():
    gmm = DiagGmm(np.full(5, 0.2), np.zeros((5, 2)), np.ones((5, 2)))
    assert (gmm.top_gaussians(np.ones((70, 2)), 9)[0] == np.arange(5)).all()
    with pytest.raises(ValueError, match=r"\(n, 2\)"):
        gmm.statistics(np.ones((70, 3)))
