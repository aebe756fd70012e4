import gzip
import io

import numpy as np
import pandas as pd
import pytest
from helpers import call, public_data, put
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from vcsvm.evaluation.bootstrap import SpeakerBootstrap, interval
from vcsvm.evaluation.calibration import Calibration
from vcsvm.evaluation.fusion import fuse
from vcsvm.evaluation.metrics import REJECT, Costs, Roc, summarise


def metrics(*arguments):
    return pd.read_csv(io.StringIO(call("utils/compute_metrics.py", *arguments)), sep="\t", keep_default_na=False)


@pytest.mark.parametrize(
    ("prior", "minimum", "actual"), [(0.01, 0.034593062385, 0.035877871755), (0.5, 0.218430246853, 0.230949424666)]
)
def test_evalita_costs_as_published(prior, minimum, actual):
    row = metrics("--p-target", prior, "--c_miss=10", "--c-fa", 1, public_data("scores/evalita2009.tsv.gz")).iloc[0]
    scale = min(10 * prior, 1 - prior)
    assert [float(row[name]) * scale for name in ("min_dcf", "act_dcf")] == pytest.approx([minimum, actual], abs=1e-10)
    assert [float(row.min_cost), float(row.act_cost)] == pytest.approx([minimum, actual], abs=1e-10)


def test_tno_scores_joined_to_shuffled_trials(tmp_path):
    tno = pd.read_csv(public_data("scores/sre08_tno.tsv.gz"), sep="\t")
    scores = put(tmp_path / "scores", (f"{r.model} {r.test}_{r.chan} {r.score}" for r in tno.itertuples()))
    shuffled = tno.sample(frac=1, random_state=0).itertuples()
    with gzip.open(tmp_path / "trials.gz", "wt") as trials:
        trials.writelines(f"{r.model} {r.test}_{r.chan} {'tgt' if r.target else 'IMP'}\n" for r in shuffled)
    row = metrics(scores, tmp_path / "trials.gz").iloc[0]
    assert [row.eer, row.hull_eer, row.cllr, row.min_cllr] == pytest.approx([5.6237, 5.6178, 0.2501, 0.2238], abs=5e-5)
    assert (row.condition, row.n_target, row.n_nontarget) == ("all", 20449, 78327)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_against_llreval_and_scikit_learn_with_ties(decimals):
    rng = np.random.default_rng(decimals)
    target = rng.random(3000) < 0.2
    scores = np.round(rng.normal(2.5 * target - 1, 1.3), decimals)
    found = summarise(scores, scores, target, Costs())
    hull_eer, cllr, min_cllr = scoreslabels_2_eer_cllr_mincllr(scores, target.astype(int))
    assert [found["hull_eer"] / 100, found["cllr"], found["min_cllr"]] == pytest.approx(
        [hull_eer, cllr, min_cllr], abs=1e-6
    )
    p_fa, hits, _ = roc_curve(target, scores)
    assert found["eer"] == pytest.approx(100 * np.interp(0, p_fa - (1 - hits), p_fa))
    assert found["min_dcf"] == pytest.approx(np.min(0.1 * (1 - hits) + 0.99 * p_fa) / 0.1)


@pytest.mark.parametrize(("scores", "eer"), [([1, 1, 0, 0], 0), ([0, 0, 1, 1], 100), ([3, 3, 3, 3], 50)])
def test_extremes(scores, eer):
    assert Roc.of(np.array(scores, float), np.array([1, 1, 0, 0], bool)).eer() == eer


def test_an_empty_condition_is_not_available_and_a_formula_stays_text(tmp_path):
    rows = ["model test score label mic =cmd", "a x 1 target Y Y", "a y 0 nontarget Y N", "b y 2 target N N"]
    table = metrics(put(tmp_path / "scores", rows)).set_index("condition")
    assert table.index.tolist() == ["all", "mic", "'=cmd"] and table.eer.tolist() == ["0", "0", "n/a"]


def test_fusion_equals_scikit_learns_weighted_logistic_regression():
    rng = np.random.default_rng(0)
    target, prior = rng.random(5000) < 0.1, 0.3
    scores = np.stack([rng.normal(2 * target), 40 + 9 * rng.normal(target)])
    weights = 5000 * np.where(target, prior / target.sum(), (1 - prior) / (~target).sum())
    peer = LogisticRegression(alpha=1e-9, solver="newton-cholesky", tol=1e-10).fit(scores.T, target, weights)
    with_silent = np.hstack([scores, [[REJECT], [REJECT]]])
    llrs = Calibration.fit(with_silent, np.append(target, True), prior)(with_silent)
    expected = peer.decision_function(scores.T) - np.log(prior / (1 - prior))
    assert llrs == pytest.approx([*expected, expected.min() - 1], abs=1e-3)


def test_calibration_survives_perfect_and_constant_scores():
    target = np.arange(100) < 10
    llrs = Calibration.fit(target[None] * 1.0, target, 0.1)(target[None] * 1.0)
    assert llrs[[0, -1]] == pytest.approx([np.log(90 + 2), -np.log(10 + 2)], abs=1e-3)  # Laplace's rule.
    assert Calibration.fit(np.ones((2, 100)), target, 0.1)(np.ones((2, 1))) == pytest.approx([0], abs=1e-6)


def known_model(rng, speakers=40):
    """Scores with speaker, pair and trial effects. Both classes are N(±1.3, 1), so the true EER is Φ(-1.3)."""
    model, test = (a.ravel() for a in np.indices((speakers, speakers)))
    repeats = np.where(model == test, 40, 3)
    target, own, lamb, wolf = model == test, *rng.normal(size=(3, speakers))
    shared = np.where(
        target,
        1.3 + 0.6 * own[model],
        -1.3 + 0.3 * (lamb[model] + wolf[test]) + 0.18**0.5 * rng.normal(size=len(model)),
    )
    model, test, target, shared = (np.repeat(a, repeats) for a in (model, test, target, shared))
    return model, test, target, shared + 0.8 * rng.normal(size=len(model))


def test_a_draw_is_the_eer_of_the_trials_repeated_by_their_weights():
    model, test, target, scores = known_model(np.random.default_rng(0), speakers=8)
    bootstrap = SpeakerBootstrap(model, test, target, 5)
    for eer, drawn in zip(bootstrap.eers(scores), bootstrap._drawn.T.astype(int), strict=True):
        weights = drawn[model] * np.where(target, 1, drawn[test])
        assert eer == pytest.approx(Roc.of(np.repeat(scores, weights), np.repeat(target, weights)).eer())


def test_intervals_cover_the_true_eer_in_about_95_percent_of_repeats():
    rng, truth, covered = np.random.default_rng(0), 100 * stats.norm.cdf(-1.3), []
    for seed in range(500):
        model, test, target, scores = known_model(rng)
        low, high = interval(SpeakerBootstrap(model, test, target, 400, seed).eers(scores))
        covered.append(low <= truth <= high)
    print(f"coverage {np.mean(covered):.3f}")
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_fusion_takes_a_part_that_helps_and_resists_those_that_only_fit_devs_speakers():
    rng, prior, gains, harms = np.random.default_rng(0), 0.1, [], []

    def parts(speakers):
        model, test, target, scores = known_model(rng, speakers)
        of_pairs = rng.normal(size=(6, speakers, speakers))[:, model, test]  # Nothing to do with the label.
        return model, test, target, np.vstack([scores, of_pairs, rng.normal(2.6 * target)])

    *_, truth, unseen = parts(150)
    for _ in range(5):
        model, test, target, scores = parts(12)
        useless, helpful = slice(0, 7), [0, 7]
        fused = (
            fuse(scores[useless], target, prior, model, test).calibration,
            Calibration.fit(scores[useless], target, prior),
        )
        harms.append([Roc.of(own(unseen[useless]), truth).eer() for own in fused])
        fusion = fuse(scores[helpful], target, prior, model, test)
        gains.append(Roc.of(fusion.calibration(unseen[helpful]), truth).eer())
        assert Roc.of(fusion.held_out, target).eer() < Roc.of(scores[0], target).eer()
    best, (ours, plain) = Roc.of(unseen[0], truth).eer(), np.mean(harms, axis=0)
    assert ours < 1.03 * best < plain / 1.05
    assert np.mean(gains) == pytest.approx(100 * stats.norm.cdf(-1.3 * 2**0.5), abs=0.5)
