"""The GMM-UBM baseline's score normalisation, against loops over its definition."""

from functools import cache

import kaldiio
import numpy as np
import pytest
from helpers import call, lines, put, score_file, table
from scipy import special

from vcsvm.features.transforms import add_deltas
from vcsvm.io.dubm import read_dubm


@pytest.mark.parametrize("norm", ["zt", "as"])
def test_normalised_likelihood_ratios(spoken, tmp_path, norm):
    exp, ubm, frames = spoken.exp, read_dubm(spoken.exp / "ubm/final.dubm"), {}
    people = dict([*table(spoken.data / "train/utt2spk").items()][::3][:6])
    for name in ("train", "dev"):
        feats, vad = (kaldiio.load_scp(str(exp / "vad" / name / scp)) for scp in ("feats.scp", "vad.scp"))
        speech = {u: add_deltas(feats[u], 2, 3)[vad[u] > 0].astype(float) for u in feats}
        frames |= {u: x - x.mean(axis=0) for u, x in speech.items()}
    for name in ("feats.scp", "vad.scp", "utt2spk"):
        put(tmp_path / "cohort" / name, (row for row in lines(exp / "vad/train" / name) if row.split()[0] in people))
    every = lines(spoken.data / "dev/trials")
    trials = put(tmp_path / "trials", [row for row in every if row.endswith(" target")][:2] + every[-9::4])
    options = f"--score-norm={norm}", "--cohort-top=3", "--top-gaussians=32", "--cohort", tmp_path / "cohort"
    call("steps/score_gmm.py", *options, exp / "ubm", exp / "vad/dev", trials, tmp_path / "out")

    def densities(means, x):
        return np.log(ubm.weights) - 0.5 * (np.log(ubm.variances) + (x[:, None] - means) ** 2 / ubm.variances).sum(2)

    @cache
    def adapted(model):
        posteriors = special.softmax(densities(ubm.means, frames[model]), axis=1)
        return (posteriors.T @ frames[model] + 16 * ubm.means) / (posteriors.sum(axis=0)[:, None] + 16)

    @cache
    def ratio(model, test):
        return np.subtract(
            *(special.logsumexp(densities(m, frames[test]), 1).mean() for m in (adapted(model), ubm.means))
        )

    def z(value, others):
        others = sorted(others)[-3 * (norm == "as") :]
        return (value - np.mean(others)) / np.std(others)

    def by_model(model, test):
        return z(ratio(model, test), [ratio(model, u) for u in people if people[u] != people.get(model)])

    found = score_file(tmp_path / "out/none/scores")
    for model, test in [*found][::4]:
        if norm == "zt":
            expected = z(by_model(model, test), [by_model(u, test) for u in people])
        else:
            expected = (by_model(model, test) + z(ratio(model, test), [ratio(u, test) for u in people])) / 2
        assert found[model, test] == pytest.approx(expected, abs=1e-3)
